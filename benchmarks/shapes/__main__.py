"""What awkward shapes of data cost, and whether that cost grows faster than the data."""

import argparse

from benchmarks.shapes import SHAPES, rows
from benchmarks.shapes.timing import SMALLER
from benchmarks.support.stores import ENGINES
from benchmarks.support.table import print_table

HEADER = ("Step", f"CPU s at 1/{SMALLER}", "CPU s", "Growth", "Wall s", "Peak MB so far")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=ENGINES, default="embedded")
    parser.add_argument("--only", choices=SHAPES, nargs="+", default=list(SHAPES), help="only these shapes")
    parser.add_argument("--skip", metavar="STEP", nargs="+", default=[], help="leave out these steps, such as train")
    options = parser.parse_args()
    for name in options.only:
        found = rows(options.engine, [name], options.skip)
        lines = [(row.step, row.small.cpu, row.full.cpu, row.growth, row.full.wall, row.full.peak_mb) for row in found]
        print_table(f"{name}: {SHAPES[name].size:,} {SHAPES[name].unit}, on {options.engine}", HEADER, lines)


if __name__ == "__main__":
    main()
