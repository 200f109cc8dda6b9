"""Where the per-machine and per-cluster steps run."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from graphsvc.model.errors import UsageError

CONNECT_SECONDS = 10


@contextmanager
def workers(address: str | None) -> Iterator[Executor]:
    """This machine's cores, or the Dask cluster whose scheduler is at `address`."""
    if address is None:
        # PyTorch releases the interpreter lock, and a process would spend longer importing it than working.
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
        return
    with _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise UsageError(f"the Dask cluster at {address} has no workers") from None
        yield client.get_executor(pure=False)


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise UsageError("training on a cluster needs Dask: pip install 'dask[distributed]'") from None
    client: Any = distributed.Client
    try:
        return client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"can't reach a Dask scheduler at {address}: {error}") from None
