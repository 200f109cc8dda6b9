"""One store under test, and the three doors to it."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import psutil

import graphsvc
from benchmarks.doors.inputs import Inputs
from benchmarks.support.stores import scratch_folder, server_process
from tests.live.intake_support import TOKEN, Service

POLL_SECONDS = 0.02
SETTLE_SECONDS, SETTLE_STEPS, IDLE_SHARE = 0.25, 240, 0.1


class Site(ExitStack):
    def __init__(self, location: str, inputs: Inputs) -> None:
        super().__init__()
        self.location, self.inputs = location, inputs
        self.done: set[str] = set()  # the features that have run here
        self._database = server_process(location)

    def __enter__(self) -> Self:
        self.folder: Path = self.enter_context(scratch_folder())
        self.graph = self.enter_context(graphsvc.open(self.location))
        return self

    def cli(self, *arguments: object) -> str:
        command = [sys.executable, "-m", "graphsvc", *map(str, arguments), "--store", self.location]
        finished = subprocess.run(command, capture_output=True, text=True)
        if finished.returncode:
            raise SystemExit(f"graphsvc {arguments[0]} failed: {finished.stderr}")
        return finished.stdout

    @cached_property
    def service(self) -> Service:
        return self.enter_context(Service(self.location, self.folder))

    def ask(self, method: str, path: str, **request: Any) -> Any:
        reply = self.service.http.request(method, path, headers={"authorization": f"Bearer {TOKEN}"}, **request)
        return reply.raise_for_status()

    def send(self, requests: list[tuple[str, bytes]]) -> None:
        """A reply means that the data is durable. This also waits until it is in the store."""
        for path, body in requests:
            self.service.http.post(path, content=body, headers={"content-type": "application/json"}).raise_for_status()
        while any(Path(self.location).glob("inbox/*.entry")) or any(self.folder.glob("state/**/*.entry")):
            time.sleep(POLL_SECONDS)

    def job(self, path: str, **request: Any) -> Any:
        address = self.ask("POST", path, **request).headers["location"]
        while (job := self.ask("GET", address).json())["state"] == "running":
            time.sleep(10 * POLL_SECONDS)
        return job

    def settle(self) -> None:
        """Wait for work in the background, such as the SPARQL view's move into memory, which no row should pay for."""
        for _ in range(SETTLE_STEPS):
            before = self.cpu_times()[0]
            time.sleep(SETTLE_SECONDS)
            if self.cpu_times()[0] - before < IDLE_SHARE * SETTLE_SECONDS:
                return

    def cpu_times(self) -> tuple[float, float]:
        """Of all that works for us and still runs, so that `measure` can take a site for a server."""
        total = 0.0
        for process in {*psutil.Process(os.getpid()).children(recursive=True), *filter(None, [self._database])}:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total, 0.0
