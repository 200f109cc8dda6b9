"""From a live fault's start to its announced incident: the demo shop exports to a real `graphsvc serve`."""

import argparse
import os
import random
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from benchmarks.support.stores import scratch_folder
from benchmarks.support.table import note, print_table
from graphsvc import demo
from graphsvc.demo.faults import KINDS, random_faults
from graphsvc.model.window import SECOND, to_ns
from tests.live.resilience_support import receiving

POLL_SECONDS = 0.5


@contextmanager
def serving(folder: Path, token: str, webhook: str) -> Iterator[str]:
    """The address of a service with its default settings."""
    settings = {"GRAPHSVC_TOKEN": token, "GRAPHSVC_TOKEN_FILE": str(folder / "token"), "GRAPHSVC_WEBHOOK_URL": webhook}
    command = [sys.executable, "-m", "graphsvc", "serve", "--port", "0", "--store", str(folder / "store")]
    with (log := folder / "serve.log").open("w") as output:
        service = subprocess.Popen(command, env=os.environ | settings, stdout=output, stderr=output)
    try:
        while not (found := re.search(r"Serving on (http://\S+)\s", log.read_text())):
            if service.poll() is not None:
                raise SystemExit("the service didn't start")
            time.sleep(POLL_SECONDS)
        requests.get(f"{found[1]}/health", timeout=60)
        yield found[1]
    finally:
        service.terminate()
        service.wait()
        note(log.read_text())


def measure(kind: str, seed: int, healthy: float, faulty: float, visits: float) -> list[object]:
    faults = random_faults(kind, random.Random(seed), healthy, healthy + faulty)
    token = secrets.token_hex(16)
    with (
        scratch_folder() as folder,
        receiving() as receiver,
        serving(folder, token, receiver.url) as address,
    ):
        run = demo.run_shop(
            folder / "shop",
            seconds=healthy + faulty,
            faults=faults,
            seed=seed,
            visits_per_second=visits,
            endpoint=address,
            headers={"Authorization": f"Bearer {token}"},
        )
    began, guilty = run.injections[0].window.start_ns, {fault.service for fault in faults}
    delays = [((at - began) / SECOND, incident) for at, incident in receiver.announced]
    for delay, incident in delays:
        note(f"{delay:+.1f} s: {incident['summary']}")
    right = [
        (delay, (to_ns(incident["end"]) - began) / SECOND)
        for delay, incident in delays
        if delay > 0 and incident["causes"][0]["name"] in guilty
    ]
    return [kind, ", ".join(sorted(guilty)), *(right[0] if right else ("missed", None)), len(delays) - bool(right)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=["slowdown", "bad-version", "silence"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--healthy", type=float, default=120, help="seconds before the fault")
    parser.add_argument("--faulty", type=float, default=60, help="seconds of the fault")
    parser.add_argument("--visits", type=float, default=10, help="a second")
    options = parser.parse_args()
    rows = [
        measure(kind, seed, options.healthy, options.faulty, options.visits)
        for kind in options.kinds
        for seed in range(options.seeds)
    ]
    header = ["Fault", "Service", "Seconds to the right announcement", "Of which evidence", "Other announcements"]
    print_table("From a live fault to its incident, untrained", header, rows)


if __name__ == "__main__":
    main()
