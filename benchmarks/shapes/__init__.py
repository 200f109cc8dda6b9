"""What awkward shapes of data cost, and whether that cost grows faster than the data."""

from benchmarks.shapes.inputs import SHAPES as SHAPES
from benchmarks.shapes.timing import Row as Row
from benchmarks.shapes.timing import rows as rows
