"""Generated files of one size, and the same records as OTLP requests."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.support.spans import TRACES_PER_SECOND, generate, write_parquet
from graphsvc.model.window import SECOND, format_time, to_datetime
from tests.log_samples import shop_logs
from tests.prov_samples import workflow
from tests.span_samples import SHOP, SPANS_PER_TRACE, START_NS, Fault

FAULTY_SERVICE, FAULTY_SLICE = "payment", {"region": "r1"}
FAULT_SHARES = (0.7, 0.85)  # of the time that the spans cover
METRICS = ("cpu", "memory", "queue")
LOGS_PER_SECOND = 12  # of the sample that `shop_logs` makes
RECORDS_PER_REQUEST = 2000


class Inputs:
    """`count` spans, metric samples and KPI leaves, and a fifth as many log records and PROV records."""

    def __init__(self, folder: Path, count: int) -> None:
        folder.mkdir()
        self.folder, self.count = folder, count
        self._seconds = count / (SPANS_PER_TRACE * TRACES_PER_SECOND)
        self._random = np.random.default_rng(count)

    def time_at(self, share: float) -> str:
        return format_time(to_datetime(START_NS + int(share * self._seconds * SECOND)))

    @cached_property
    def spans(self) -> Path:
        start, end = (share * self._seconds for share in FAULT_SHARES)
        return write_parquet(generate(self.count, (Fault(FAULTY_SERVICE, start, end),)), self.folder / "spans.parquet")

    @cached_property
    def metrics(self) -> Path:
        times = np.linspace(0, self._seconds, self.count // (len(SHOP) * len(METRICS)), endpoint=False)
        table = pd.DataFrame(product(times, SHOP, METRICS), columns=["time", "service", "metric"])
        table["time"] = pd.to_datetime(START_NS // 10**6 + (table["time"] * 1000).astype(int), unit="ms", utc=True)
        table["value"] = self._random.normal(50, 2, len(table)).round(3)
        table.to_csv(file := self.folder / "metrics.csv", index=False, date_format="%Y-%m-%dT%H:%M:%S.%fZ")
        return file

    @cached_property
    def logs(self) -> Path:
        seconds = max(self.count // 5 // LOGS_PER_SECOND, 1)
        table = shop_logs(windows=(), seconds=seconds, traced=False).to_pandas()
        times = np.linspace(0, self._seconds * 1000, len(table), endpoint=False).astype(int)
        table["time"] = pd.to_datetime(START_NS // 10**6 + times, unit="ms", utc=True)
        columns = table[["time", "service", "severity", "message"]]
        columns.to_json(file := self.folder / "logs.jsonl", orient="records", lines=True, date_format="iso")
        return file

    @cached_property
    def prov(self) -> Path:
        workflow(self.count // 5).serialize(file := self.folder / "workflow.json", format="json")
        return file

    @cached_property
    def leaves(self) -> Path:
        side = round((self.count / 5) ** (1 / 3))
        sizes = {"region": 5, "product": side, "channel": side, "device": side}
        values = ([f"{name[0]}{n}" for n in range(size)] for name, size in sizes.items())
        table = pd.DataFrame(product(*values), columns=list(sizes))
        table["predict"] = self._random.lognormal(5, 1, len(table)).round(1)
        drop = np.where(table["region"] == FAULTY_SLICE["region"], 0.5, 1)
        table["real"] = (table["predict"] * drop * self._random.normal(1, 0.03, len(table))).round(1)
        table.to_csv(file := self.folder / "leaves.csv", index=False)
        return file

    def requests(self, kind: str) -> list[tuple[str, bytes]]:
        """The paths and JSON bodies that send what the file of this kind holds."""
        if kind == "prov":
            return [("/prov", self.prov.read_bytes())]
        if kind == "spans":
            return _otlp("/v1/traces", "Spans", "spans", map(_span, pd.read_parquet(self.spans).to_dict("records")))
        if kind == "logs":
            rows = pd.read_json(self.logs, lines=True).to_dict("records")
            return _otlp("/v1/logs", "Logs", "logRecords", map(_log, rows))
        return _otlp("/v1/metrics", "Metrics", "metrics", map(_sample, pd.read_csv(self.metrics).to_dict("records")))


Record = tuple[str, dict[str, Any]]  # a service, and OTLP JSON


def _span(row: Any) -> Record:
    ids = {"traceId": row["trace_id"], "spanId": row["span_id"]}
    ids["parentSpanId"] = "" if pd.isna(row["parent_id"]) else row["parent_id"]
    times = {"startTimeUnixNano": str(row["start_ns"]), "endTimeUnixNano": str(row["end_ns"])}
    return row["service"], {**ids, **times, "name": row["operation"], "kind": f"SPAN_KIND_{row['kind'].upper()}"}


def _log(row: Any) -> Record:
    said = {"severityText": row["severity"], "body": {"stringValue": row["message"]}}
    return row["service"], {"timeUnixNano": str(pd.Timestamp(row["time"]).value), **said}


def _sample(row: Any) -> Record:
    point = {"timeUnixNano": str(pd.Timestamp(row["time"]).value), "asDouble": row["value"]}
    return row["service"], {"name": row["metric"], "gauge": {"dataPoints": [point]}}


def _otlp(path: str, signal: str, member: str, records: Iterable[Record]) -> list[tuple[str, bytes]]:
    requests: defaultdict[int, defaultdict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for number, (service, record) in enumerate(records):
        requests[number // RECORDS_PER_REQUEST][service].append(record)

    def resource(service: str, own: list[Any]) -> dict[str, Any]:
        name = {"key": "service.name", "value": {"stringValue": service}}
        return {"resource": {"attributes": [name]}, f"scope{signal}": [{member: own}]}

    bodies = ({f"resource{signal}": [resource(*each) for each in request.items()]} for request in requests.values())
    return [(path, json.dumps(body).encode()) for body in bodies]
