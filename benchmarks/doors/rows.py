"""A timed row, and the table that ranks rows by their distance from what they are held against."""

from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks.support.table import print_table
from benchmarks.support.timing import Cost


@dataclass(frozen=True)
class Row:
    feature: str
    door: str
    engine: str
    size: str
    cost: Cost
    against: str = ""
    reference: Cost | None = None
    growth: float | None = None  # CPU time over that on a tenth of the input

    @property
    def distance(self) -> float | None:
        """Our CPU time over the reference's. Twice as fast as a peer is 0.5."""
        return self.cost.cpu / self.reference.cpu if self.reference and self.reference.cpu else None


def print_ranked(rows: Iterable[Row]) -> None:
    header = ["Feature", "Door", "Store", "Size", "Wall s", "CPU s", "Against", "Its CPU s", "Distance", "Growth"]
    ranked = sorted(rows, key=lambda row: row.distance or 0, reverse=True)
    print_table("Farthest first. Distance is a ratio of CPU times, and so is growth", header, map(_cells, ranked))


def _cells(row: Row) -> list[object]:
    figures = [row.cost.wall, row.cost.cpu, row.against, row.reference and row.reference.cpu, row.distance, row.growth]
    return [row.feature, row.door, row.engine, row.size, *figures]
