"""Keeping a server alive: it runs in a child process, which is replaced if it crashes and ends if we do."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

log = logging.getLogger("graphsvc")

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0  # seconds before a restart, doubling while crashes follow one another
STEADY_SECONDS = 10  # a child that lasted this long was in no crash loop
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# Serves until it is signalled, and calls its argument once it is up. It must be picklable; sockets are.
Server = Callable[[Callable[[], None]], None]


class Supervisor:
    def __init__(self, server: Server, announce: Callable[[], None]) -> None:
        self._server = server
        self._announce = announce
        self._child: BaseProcess | None = None
        self._has_served = False
        self._stopping = False

    def run(self) -> int:
        """Return the exit status. A server that can't start the first time isn't tried again."""
        previous = {number: signal.signal(number, self._stop) for number in STOP_SIGNALS}
        try:
            return self._keep_alive()
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _keep_alive(self) -> int:
        pause = FIRST_PAUSE
        while not self._stopping:
            began = time.monotonic()
            status = self._run_child()
            if self._stopping or status == 0:
                break
            cause = f"status {status}" if status > 0 else f"signal {-status} ({signal.strsignal(-status)})"
            if not self._has_served:
                if status < 0:  # otherwise it has said why
                    log.error("the server ended with %s while starting", cause)
                return 1
            log.warning("the server ended with %s; starting it again", cause)
            if time.monotonic() - began > STEADY_SECONDS:
                pause = FIRST_PAUSE
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
        return 0

    def _run_child(self) -> int:
        os.environ.setdefault("MALLOC_ARENA_MAX", "3")  # glibc makes eight for each core, and each keeps up to 64 MB
        context = multiprocessing.get_context("spawn")
        heard, told = context.Pipe(duplex=False)
        child = context.Process(target=_child_main, args=(self._server, told))
        with told:
            child.start()
        self._child = child
        if self._stopping:  # the signal came while it was starting
            child.terminate()
        with heard, suppress(EOFError):
            heard.recv_bytes()
            if not self._has_served:
                self._has_served = True
                self._announce()
        child.join()
        return child.exitcode or 0

    def _stop(self, number: int, frame: object) -> None:
        """Let requests finish, unless Ctrl-C is pressed again."""
        impatient, self._stopping = self._stopping and number == signal.SIGINT, True
        if self._child:
            (self._child.kill if impatient else self._child.terminate)()


def exit_after(wait: Callable[[], object]) -> None:
    """End this process on the spot when `wait` returns. Writes are atomic, so that damages nothing."""

    def watch() -> None:
        wait()
        os._exit(1)

    threading.Thread(target=watch, name="lifeline", daemon=True).start()


def exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    exit_after(parent.join)


def _child_main(server: Server, told: Connection) -> None:
    exit_with_parent()
    with suppress(KeyboardInterrupt):
        server(lambda: told.send_bytes(b"up"))
