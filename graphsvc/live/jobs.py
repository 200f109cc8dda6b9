"""Training in the background. Each job has a process of its own, so it takes no time or memory from the server's."""

import json
import os
import re
import subprocess
import sys
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from graphsvc.model.errors import GraphsvcError, StoreError
from graphsvc.private_file import write_private

FORMAT_VERSION = 1
JOBS_KEPT = 100
INTERRUPTED = "the service stopped before the job ended; start it again"
_ID = re.compile(r"[0-9a-f]{32}")


class BusyError(GraphsvcError):
    """A job is already running."""


@dataclass(frozen=True)
class Job:
    id: str
    started: datetime
    state: Literal["running", "succeeded", "failed"] = "running"
    ended: datetime | None = None
    task: str = "Starting"
    share: float | None = None  # of the task that is done, if known
    models: list[dict[str, Any]] = field(default_factory=list)
    error: str | None = None


_JOB = TypeAdapter(Job)


class Jobs:
    """Runs one job at a time. Each has a file in `folder`, and while it runs its server holds a lock beside that."""

    def __init__(self, location: str, folder: Path) -> None:
        self._location, self._folder = location, folder
        self._mutex = threading.Lock()
        self._jobs: dict[str, Job] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._follower: threading.Thread | None = None
        self._is_closed = False

    def get(self, id: str) -> Job | None:
        """Also a job from before a restart, or of another service that shares the folder."""
        if (job := self._jobs.get(id)) or not _ID.fullmatch(id):
            return job
        if (job := self._read(id)) and job.state == "running":
            with suppress(Timeout), self._lock(id):
                if (job := self._read(id)) and job.state == "running":  # it may have ended meanwhile
                    return replace(job, state="failed", error=INTERRUPTED)
        return job

    def running(self) -> Job | None:
        return next((job for job in list(self._jobs.values()) if job.state == "running"), None)

    def train(self, arguments: Mapping[str, Any]) -> Job:
        """Start `Graph.train` with these arguments."""
        with self._mutex:
            if other := self.running():
                raise BusyError(f"the training job {other.id} is still running; ask again when it has ended")
            job = Job(uuid.uuid4().hex, datetime.now(UTC))
            lock = self._lock(job.id)
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._forget_oldest()
                lock.acquire()
                self._write(job)
            except OSError as error:
                raise StoreError(f"can't record the job in {self._folder}: {error.strerror}") from None
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "graphsvc.live.jobs_process"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,  # Ctrl-C is the server's to handle
            )
            self._jobs = dict([*self._jobs.items(), (job.id, job)][-JOBS_KEPT:])
            self._follower = threading.Thread(
                target=self._follow, args=(job, self._process, arguments, lock), daemon=True
            )
            self._follower.start()
        return job

    def close(self) -> None:
        """Models are stored in one write, so a job that is cut short leaves the earlier ones."""
        self._is_closed = True
        if self._process and self._follower:
            self._process.kill()
            self._follower.join()

    def _follow(self, job: Job, process: subprocess.Popen[bytes], arguments: Mapping[str, Any], lock: FileLock) -> None:
        assert process.stdin and process.stdout
        try:
            with suppress(BrokenPipeError), process:
                process.stdin.write(json.dumps([self._location, arguments]).encode() + b"\n")
                process.stdin.flush()
                for line in process.stdout:
                    job = self._update(replace(job, **json.loads(line)))
                process.wait()  # closing its input first would end it
        finally:
            ending = INTERRUPTED if self._is_closed else f"the training process ended with status {process.wait()}"
            error = None if job.models else job.error or ending
            self._update(replace(job, state="failed" if error else "succeeded", ended=datetime.now(UTC), error=error))
            lock.release()

    def _update(self, job: Job) -> Job:
        """The share changes too often to be written down."""
        earlier = self._jobs[job.id]
        if (job.task, job.state) != (earlier.task, earlier.state):
            with suppress(OSError):  # this process can still answer
                self._write(job)
        self._jobs[job.id] = job
        return job

    def _write(self, job: Job) -> None:
        document = {"version": FORMAT_VERSION, "job": _JOB.dump_python(job, mode="json")}
        write_private(self._folder / f"{job.id}.json", json.dumps(document))

    def _read(self, id: str) -> Job | None:
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            document = json.loads((self._folder / f"{id}.json").read_bytes())
            if document["version"] > FORMAT_VERSION:
                raise StoreError(f"a newer graphsvc recorded the job {id}; ask that one")
            return _JOB.validate_python(document["job"])
        return None

    def _lock(self, id: str) -> FileLock:
        return FileLock(self._folder / f"{id}.lock", timeout=0, mode=0o600, thread_local=False)

    def _forget_oldest(self) -> None:
        for file in sorted(self._folder.glob("*.json"), key=os.path.getmtime, reverse=True)[JOBS_KEPT - 1 :]:
            file.unlink(missing_ok=True)
            file.with_suffix(".lock").unlink(missing_ok=True)
