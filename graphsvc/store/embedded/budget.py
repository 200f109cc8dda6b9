"""How much memory the engine's pool gets. It fills whatever it is given with cached pages."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import psutil
import pyarrow as pa

from graphsvc.store.change import Action, Step

MEMORY_SHARE = 0.25  # the engine's default is most of the machine
FRUGAL_BYTES = 256 << 20
FILE_SHARE = 0.2  # a checkpoint holds all the relationships of a service at once
# It also unpacks the last block of nodes, a column at a time, into buffers that grow by doubling.
UNPACKED_TIMES, UNSAVED_TIMES = 6, 2
WORKING_BYTES = 64 << 20  # of one COPY, however small
STEP_BYTES = 128 << 10  # an update keeps the old values of whole vectors of rows
ROW_BYTES = 300  # besides its values: a relationship in both directions, or a node's versions
CHANGES_PER_CHECKPOINT = 8


@cache
def most_bytes() -> int:
    return int(psutil.virtual_memory().total * MEMORY_SHARE)


def checkpoint_bytes(block_bytes: Iterable[int]) -> int:
    """What a checkpoint needs of the pool for stored blocks of these sizes, however little is new."""
    return max(WORKING_BYTES, UNPACKED_TIMES * max(block_bytes, default=0))


def saving_bytes(step: Step, rows: pa.Table) -> int:
    """What these unsaved rows, and then their checkpoint, need of the pool."""
    is_link = step.action == Action.LINK  # its ends become numbers
    columns = rows.columns[2:] if is_link else rows.columns
    sizes = [column.nbytes for column in columns if column.null_count < len(rows)] or [0]
    fixed = STEP_BYTES + (0 if step.action == Action.CREATE else ROW_BYTES * len(rows))
    return int(fixed + UNSAVED_TIMES * sum(sizes) + UNPACKED_TIMES * max(sizes))


@dataclass
class Budget:
    """A command takes what is fastest. A service is frugal, as it runs for days."""

    is_frugal: bool = False
    least_bytes: int = FRUGAL_BYTES

    def pool_bytes(self, file_bytes: int, block_bytes: int, change_bytes: int) -> int:
        """The last two are what a checkpoint needs for the widest stored block, and for a usual change."""
        needs = (int(file_bytes * FILE_SHARE), 2 * block_bytes, block_bytes + CHANGES_PER_CHECKPOINT * change_bytes)
        return min(max(self.least_bytes, *needs), most_bytes()) if self.is_frugal else most_bytes()

    def ran_out(self, pool_bytes: int) -> None:
        self.least_bytes = max(self.least_bytes, 2 * pool_bytes)
