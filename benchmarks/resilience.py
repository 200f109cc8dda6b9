"""Whether real services lose or double anything: two on one Neo4j, on a full disk, or killed before announcing."""

import argparse
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.support.stores import disposable_store, scratch_folder
from benchmarks.support.table import note, print_table
from graphsvc.model.window import SECOND
from tests.live.intake_support import Service, wait_for
from tests.live.resilience_support import (
    encoded,
    figures,
    full_disk,
    post,
    receiving,
    size_limit,
    two_services,
)
from tests.span_samples import Fault, shop_spans

DISK_MIB = 256
ROOM_KIB = (0, 16, 128, 1024, 4096)  # that is left, so that the write fails at different points


def pair(options: argparse.Namespace) -> None:
    load = {"seconds": options.seconds, "traces_per_second": options.traces, "fault_start": options.seconds / 2}
    rows = {}
    for name, is_shared in (("separate", False), ("shared", True)):
        with disposable_store("neo4j") as store, scratch_folder() as folder:
            rows[name] = two_services(store, folder, is_shared=is_shared, **load)
    _print("Two services on one Neo4j", "state folders", rows)


def disk(options: argparse.Namespace) -> None:
    with scratch_folder() as folder, small_disk(folder / "disk") as is_mounted:
        if is_mounted:
            fillers = [partial(filled, folder / "disk", room << 10) for room in ROOM_KIB]
        else:
            note("mounting a tmpfs was refused, so a limit on the size of files stands in for the full disk")
            fillers = [partial(size_limit, size=max(room << 10, 1000)) for room in ROOM_KIB]
        found = full_disk(folder / "disk" / "store", folder, fillers, requests=20, traces=40, seconds=options.full)
    name = f"{'tmpfs' if is_mounted else 'size limit'}, {len(fillers)} times"
    _print("A full disk during the embedded store's write", "disk", {name: found})


def kill(options: argparse.Namespace) -> None:
    spans = shop_spans(start_ns=time.time_ns() - 120 * SECOND, faults=[Fault("payment", 100, 120)])
    with (
        scratch_folder() as folder,
        receiving() as receiver,
        Service(folder / "store", folder, watch=True, webhook_url=receiver.url) as service,
    ):
        receiver.status = 503
        post(service, encoded(spans)).raise_for_status()
        wait_for(lambda: receiver.refused)
        rows = {}
        for name in ("before delivery", "after delivery"):
            service.kill()
            receiver.status, before = 204, len(receiver.announced)
            service.start()
            wait_for(lambda: figures(service)["graphsvc_watcher_rounds_total"] >= 2)
            same = all(incident == receiver.refused[0][1] for _, incident in receiver.announced)
            rows[name] = {"announcements after the restart": len(receiver.announced) - before, "same body": str(same)}
    _print("An announcement and kill -9", "killed", rows)


@contextmanager
def small_disk(folder: Path) -> Iterator[bool]:
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={DISK_MIB}m", "tmpfs", folder]
    is_mounted = subprocess.run(command, capture_output=True).returncode == 0
    try:
        yield is_mounted
    finally:
        if is_mounted:
            subprocess.run(["umount", folder], check=True)


@contextmanager
def filled(folder: Path, room: int, service: Service) -> Iterator[None]:
    with (folder / "filler").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(folder).free - room)
    yield
    (folder / "filler").unlink()


def _print(title: str, first: str, rows: dict[str, dict[str, object]]) -> None:
    header = [name.replace("_", " ").capitalize() for name in (first, *next(iter(rows.values())))]
    print_table(title, header, [[name, *row.values()] for name, row in rows.items()])


def main() -> None:
    cases = {case.__name__: case for case in (pair, disk, kill)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--seconds", type=int, default=60, help="of load on the two services")
    parser.add_argument("--traces", type=int, default=20, help="a second, of 13 spans each")
    parser.add_argument("--full", type=float, default=5, help="seconds for which the disk stays full each time")
    options = parser.parse_args()
    for name in options.cases:
        cases[name](options)


if __name__ == "__main__":
    main()
