"""The other processes of a recording: the monitor, and workers that the user's code starts."""

import faulthandler
import importlib.util
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from graphsvc.capture.files import open_private

PACKAGE_HOME = Path(__file__).parents[2]
BOOT_FOLDER = str(Path(__file__).parent / "boot")
INVITATION = "GRAPHSVC_RECORDING"  # read by boot/sitecustomize.py
MONITOR_CODE = "import sys; sys.path += sys.argv[3:]; from graphsvc.capture.monitor import main; main()"


class Monitor:
    """It has a session of its own, so that it outlives a signal to the kernel's group long enough to note the end."""

    def __init__(self, run: Path) -> None:
        psutil = importlib.util.find_spec("psutil")
        homes = [PACKAGE_HOME, *([Path(psutil.origin).parents[1]] if psutil and psutil.origin else [])]
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", MONITOR_CODE, run, str(os.getpid()), *homes],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.pid = self._process.pid

    def stop(self) -> None:
        try:
            self._process.communicate(b"stop", timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def disown(self) -> None:
        """In a forked child: the monitor must see its pipe close when the parent ends."""
        if self._process.stdin:
            self._process.stdin.close()
        self._process.returncode = 0


def invite_workers(run: Path, exact: bool) -> None:
    stop_inviting()
    os.environ[INVITATION] = f"{int(exact)}{run}"
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [BOOT_FOLDER, os.environ.get("PYTHONPATH")]))


def stop_inviting() -> None:
    os.environ.pop(INVITATION, None)
    others = [entry for entry in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if entry != BOOT_FOLDER]
    if any(others):
        os.environ["PYTHONPATH"] = os.pathsep.join(others)


def watch_exit(run: Path, finish: Callable[[], None]) -> None:
    """Tell a worker's ordinary ends from a kill. Pools use `os._exit` or SIGTERM, and neither runs `atexit`."""
    leave = os._exit

    def finish_and_leave(status: int) -> NoReturn:
        try:
            finish()
        finally:
            leave(status)

    os._exit = finish_and_leave
    # This handler is in C and passes the signal on, so the worker ends as promptly as without it.
    mark = open_private(run / f"{os.getpid()}.terminated", os.O_WRONLY)
    faulthandler.register(signal.SIGTERM, mark, all_threads=False, chain=True)
