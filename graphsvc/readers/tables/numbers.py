"""Numbers as people write them: decimal commas, thousands separators and words for a gap."""

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.readers.tables.arrays import anywhere, integer, matches, null_where, refuse, string

GAP = r"nan|nat|na|n/a|#n/a|null|none|nil|undefined|-|\\N"
_SPACES = r" '’\x{a0}\x{202f}"  # noqa: RUF001
_MINUS = "\N{MINUS SIGN}"
_SIGN = f"[-+{_MINUS}]"
_EITHER = rf"{_SIGN}?[1-9]\d{{0,2}}[.,]\d{{3}}"  # 1,234 and 1.234 can each be read in two ways
LOOKALIKES = r"\d{1,3}(\.\d{3}){3}|\+[\d ]+"  # IP addresses and phone numbers
_OTHER = {".": ",", ",": "."}
_WIDE = pa.decimal256(40, 9)


def written_with(mark: str) -> str:
    """The pattern of a number whose decimal mark is `mark`."""
    whole = rf"\d+|[1-9]\d{{0,2}}([{_OTHER[mark]}{_SPACES}]\d{{3}})+"
    return rf"{_SIGN}?(({whole})([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?"


def decimal_marks(cells: pa.Array) -> set[str]:
    """The decimal marks that some cell proves, by being a number with one mark and not with the other."""
    cells = null_where(matches(cells, LOOKALIKES), cells)
    point, comma = (matches(cells, written_with(mark)) for mark in ".,")
    proofs = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return {mark for mark, proof in proofs.items() if anywhere(proof)}


def with_point(cells: pa.Array, mark: str) -> pa.Array:
    bare = pc.replace_substring_regex(pc.replace_substring(cells, _MINUS, "-"), rf"^\+|[{_OTHER[mark]}{_SPACES}]", "")
    return pc.if_else(matches(cells, written_with(mark)), pc.replace_substring(bare, mark, "."), cells)


def plain_numbers(cells: pa.Array, mark: str | None) -> pa.Array:
    """The cells as Arrow parses them. `mark` is the table's decimal mark, or None where nothing shows it."""
    if mark is None:
        refuse(matches(cells, _EITHER), "could have decimals or thousands; save it without thousands separators")
    cells = null_where(matches(cells, GAP), cells)
    readable = matches(cells, written_with(mark or ".") + "|[+-]?inf(inity)?")
    refuse(pc.invert(readable), "is not a number" + (" with a decimal comma, as others are" if mark == "," else ""))
    return with_point(cells, mark or ".")


def scaled(numbers: pa.Array, unit: int) -> pa.Array:
    """Integers or plain number text times `unit`, as int64. Exact, where floats would round nanosecond times."""
    size = pc.abs(numbers.cast(pa.float64(), safe=False))
    limit = string(str(9e18 / unit)).cast(pa.float64())
    refuse(pc.greater(size, limit), "is too large for a time")
    if pa.types.is_integer(numbers.type):
        return pc.multiply(numbers.cast(pa.int64()), integer(unit))
    numbers = pc.if_else(pc.less(size, string("1e-10").cast(pa.float64())), string("0"), numbers)
    product = pc.multiply(numbers.cast(_WIDE, safe=False), integer(unit).cast(pa.decimal256(19, 0)))
    return pc.round(product).cast(pa.int64())
