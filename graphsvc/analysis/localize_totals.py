"""Rows of totals and subtotals in a KPI table, which would count each leaf again."""

import logging
from functools import reduce

import numpy as np

from graphsvc.analysis.localize_table import KpiTable
from graphsvc.model.forest import Mask
from graphsvc.readers.tables.furniture import TOTAL

log = logging.getLogger("graphsvc")

# A value of a dimension may be called so too, as in `all` or `orders total`. Such rows must add up to be left out.
_MAYBE_TOTAL = rf"\(?all\)?|overall|sum|.+ {TOTAL}|{TOTAL} .+"
_ROUNDING = 1e-3


def drop_totals(kpi: KpiTable, measure: str, time: str | None) -> None:
    if time is not None and (untimed := kpi.labelled(time, TOTAL)).any() and not untimed.all():
        kpi.keep(~untimed)
    maybe = _labelled(kpi, f"{TOTAL}|{_MAYBE_TOTAL}")
    if not maybe.any() and not (maybe := _unlabelled(kpi)).any():
        return
    sure = _labelled(kpi, TOTAL)
    values = np.nan_to_num(kpi.numbers(measure), posinf=0, neginf=0)

    def share(rows: Mask) -> float:
        """1 for a total, and 1 more for each level of subtotals."""
        rest = values[~rows].sum()
        return float(values[rows].sum() / rest) if rest else 0

    levels = round(share(maybe))
    if levels > 0 and abs(share(maybe) - levels) < _ROUNDING * levels and (sure.any() or (~maybe).sum() > maybe.sum()):
        totals = maybe
    elif share(sure) > 1 - _ROUNDING or not values[sure].any():  # above 1 where only the largest leaves are listed
        totals = sure
    else:
        log.warning("%s, row %d: kept as a leaf, being too small for a total of the others", kpi.name, kpi.row(sure))
        return
    if totals.any() and not totals.all():
        log.warning("%s: left out %d row(s) of totals, from row %d on", kpi.name, totals.sum(), kpi.row(totals))
        kpi.keep(~totals)


def _labelled(kpi: KpiTable, pattern: str) -> Mask:
    """A word that fills its column, like `all` where nothing is filtered, marks no row."""
    marks = (kpi.labelled(column, pattern) for column in kpi.columns)
    return reduce(np.logical_or, (rows for rows in marks if not rows.all()), np.zeros(len(kpi), bool))


def _unlabelled(kpi: KpiTable) -> Mask:
    """The rows that are empty in every column in which any row is."""
    blanks = [rows for rows in map(kpi.blank, kpi.columns) if rows.any()]
    return np.logical_and.reduce(blanks) if blanks else np.zeros(len(kpi), bool)
