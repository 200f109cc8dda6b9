"""How much memory the engine's pool gets. It fills whatever it is given with cached pages."""

from dataclasses import dataclass

import psutil
import pyarrow as pa

MEMORY_SHARE = 0.25  # the engine's default is most of the machine
FRUGAL_BYTES = 256 << 20
FILE_SHARE = 0.2  # a checkpoint holds all the relationships of a service at once
# It also unpacks the last block of nodes, a column at a time, into buffers that grow by doubling.
UNPACKED_TIMES, UNSAVED_TIMES = 6, 2
CHANGES_PER_CHECKPOINT = 8


def most_bytes() -> int:
    return int(psutil.virtual_memory().total * MEMORY_SHARE)


def saving_bytes(nodes: pa.Table) -> int:
    """What a checkpoint needs of the pool for these unsaved rows."""
    return int(UNSAVED_TIMES * nodes.nbytes + UNPACKED_TIMES * max(column.nbytes for column in nodes.columns))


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
