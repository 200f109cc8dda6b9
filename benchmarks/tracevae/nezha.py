"""The Nezha traces: those to train on, and normal ones that are kept out of training."""

import csv
from functools import cache
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.support.data import data_path
from graphsvc.model.forest import SpanForest
from graphsvc.readers import read

SYSTEMS = ("online-boutique", "train-ticket")


def spans(system: str, part: str) -> pa.Table:
    return pa.concat_tables(batch.table for batch in read(data_path(f"traces/nezha/{system}/{part}.csv.gz")))


@cache
def given_split(system: str) -> tuple[SpanForest, SpanForest]:
    """The training file, and the test traces labelled normal. Most of Train Ticket's ran beside a fault."""
    return _forest(spans(system, "train")), _forest(_normal_test_spans(system, beside_a_fault=True))


@cache
def fault_free_split(system: str) -> tuple[SpanForest, SpanForest]:
    """Every trace recorded while no fault was active. The extra file is split as the others are: 60% for training."""
    extra = spans(system, "train_extra")
    trains = np.array([crc32(trace.encode()) % 10 < 6 for trace in extra["trace_id"].to_pylist()])
    held_out = (spans(system, "val"), _normal_test_spans(system, beside_a_fault=False), extra.filter(~trains))
    return _forest(spans(system, "train"), extra.filter(trains)), _forest(*held_out)


def _normal_test_spans(system: str, *, beside_a_fault: bool) -> pa.Table:
    with data_path(f"traces/nezha/{system}/test_labels.csv").open() as file:
        normal = [row for row in csv.DictReader(file) if row["label"] == "normal"]
    chosen, test = [row["TraceID"] for row in normal if beside_a_fault or not row["case_id"]], spans(system, "test")
    return test.filter(pc.is_in(test["trace_id"], pa.array(chosen)))


def _forest(*tables: pa.Table) -> SpanForest:
    return SpanForest.from_table(pa.concat_tables(tables))
