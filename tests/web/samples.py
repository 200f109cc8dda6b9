import io
import json

import pyarrow as pa

from graphsvc.model.spans import SPANS
from graphsvc.model.window import SECOND
from tests.span_samples import MILLISECOND, START_NS

MARKUP = "</textarea></title>\"'><img src=x><script>x=1</script>{{ 1 }}"
EX = "http://example.org/"


def trace(trace_id, spans, start_ns=START_NS):
    """From rows of (parent's row, service, start in ms, duration in ms, status)."""
    rows = [
        {
            "trace_id": trace_id,
            "span_id": f"s{row}",
            "parent_id": None if parent is None else f"s{parent}",
            "service": service,
            "operation": "work",
            "kind": "server",
            "start_ns": start_ns + start * MILLISECOND,
            "end_ns": start_ns + (start + duration) * MILLISECOND,
            "status": status,
        }
        for row, (parent, service, start, duration, status) in enumerate(spans)
    ]
    return pa.Table.from_pylist(rows, schema=SPANS)


def pipeline(readers=30):
    """A report that comes from a cleaned table, which comes from a raw one that many others copy."""
    derived = [("report", "clean"), ("clean", "raw"), *((f"copy{n:02}", "raw") for n in range(readers))]
    labels = {"report": "Monthly report", "clean": MARKUP, "raw": "Raw sales"}
    document = {
        "prefix": {"ex": EX},
        "entity": {f"ex:{name}": {"prov:label": label} for name, label in labels.items()},
        "activity": {"ex:wash": {"prov:label": "Wash"}},
        "wasGeneratedBy": {"_:g": {"prov:entity": "ex:clean", "prov:activity": "ex:wash"}},
        "wasDerivedFrom": {
            f"_:{new}": {"prov:generatedEntity": f"ex:{new}", "prov:usedEntity": f"ex:{old}"} for new, old in derived
        },
    }
    return io.BytesIO(json.dumps(document).encode())


def wide_system(services=2000, seconds=12):
    """A gateway calls 40 teams, which call the other services. One of those is slow in the last third of the time."""
    teams = range(1, 41)
    tables = []
    for second in range(seconds):
        late = 500 * (3 * second >= 2 * seconds)
        spans = [(None, "gateway", 0, 30 + late, "ok")]
        spans += [(0, f"team-{n}", 1, 20 + late * (n == 35), "ok") for n in teams]
        spans += [(n % 40 + 1, f"service-{n}", 2, 10 + late * (n == 1234), "ok") for n in range(41, services)]
        tables.append(trace(f"wide-{second}", spans, START_NS + second * SECOND))
    return pa.concat_tables(tables)
