"""The graph model. Both engines' DDL and docs/graph-model.md follow from it."""

from collections.abc import Mapping
from itertools import product

import pyarrow as pa

from graphsvc.model import series
from graphsvc.model.logs import LOGS
from graphsvc.model.prov import RELATIONS
from graphsvc.model.recording import RECORDED_CALLS
from graphsvc.model.spans import SPANS
from graphsvc.store.types import BYTES, FLOAT, INTEGER, TEXT, TEXTS, TIME, EdgeType, NodeType

FORMAT_VERSION = 1
STORE_ID = "urn:graphsvc:store"

_INTERVAL = {"start_time": TIME, "end_time": TIME, "start_ns": INTEGER, "end_ns": INTEGER}

SPAN = NodeType(
    "Span",
    "One operation of one service.",
    ("Activity",),
    {field.name: field.type for field in SPANS} | _INTERVAL | {"duration_ns": INTEGER},
    indexed=("trace_id", "start_time"),
)
TRACE = NodeType(
    "Trace",
    "The spans that share a `trace_id`. `untimed` counts those that state no time. "
    "`source` is its first file and `copies` the later ones.",
    ("Entity",),
    {"trace_id": TEXT, **_INTERVAL, "spans": INTEGER, "untimed": INTEGER, "source": TEXT, "copies": TEXTS},
    indexed=("start_ns",),
)
LOG = NodeType(
    "Log",
    "One log record or span event. Its `template` is its `message` with the variable parts masked. "
    "`source` is its first file and `copies` the later ones.",
    ("Entity",),
    {"time": TIME, **{field.name: field.type for field in LOGS}, "template": TEXT, "source": TEXT, "copies": TEXTS},
    indexed=("trace_id", "time_ns"),
)
SERVICE = NodeType("Service", "A service that spans or series name.", ("Agent",), {"name": TEXT})
PROCESS = NodeType(
    "Process",
    "A pod, machine or process that series measure. Only those of a recorded `run` have more than a `name`.",
    ("Agent",),
    {"name": TEXT, "run": TEXT, "pid": INTEGER, "role": TEXT, **_INTERVAL, "death": TEXT}
    | {"memory": INTEGER, "last_growth": INTEGER, "last_function": TEXT, "last_line": INTEGER},
    indexed=("run",),
)
RUN = NodeType(
    "Run",
    "One recording of a kernel or script. Its `state` is `running`, `finished` or `died`.",
    ("Activity",),
    {"name": TEXT, "kind": TEXT, "state": TEXT, "host": TEXT, "cpus": INTEGER, "pid": INTEGER, **_INTERVAL}
    | {"fingerprint": TEXT},
)
CELL = NodeType(
    "Cell",
    "One execution of a notebook's cell, with the bytes that IPython held after it and its slowest `hook`.",
    ("Activity",),
    {"run": TEXT, "name": TEXT, "number": INTEGER, "source": TEXT, **_INTERVAL, "error": TEXT}
    | {"cache_bytes": INTEGER, "traceback_bytes": INTEGER, "hook": TEXT, "hook_seconds": FLOAT},
    indexed=("run",),
)
FUNCTION = NodeType(
    "Function",
    "A user's function in one run, or the top level of a cell or module. Its `source` starts at `line`.",
    ("Activity",),
    {"run": TEXT, "name": TEXT, "module": TEXT, "file": TEXT, "cell": INTEGER, "line": INTEGER, "source": TEXT},
    indexed=("run",),
)
VARIABLE = NodeType(
    "Variable",
    "What one `cell` bound to a name: its type and size, never its value.",
    ("Entity",),
    {"run": TEXT, "name": TEXT, "type": TEXT, "bytes": INTEGER, "cell": INTEGER},
    indexed=("run",),
)
SERIES = NodeType(
    "Series",
    "One metric, identified by its `name` and `labels`. Its samples are in the `Feed` of its `service` and `instance`.",
    ("Entity",),
    {field.name: field.type for field in series.SERIES},
)
FEED = NodeType(
    "Feed",
    "The index of the samples that measure one `service` and `instance`. `loose` names its small chunks.",
    (),
    {"service": TEXT, "instance": TEXT, **_INTERVAL, "samples": INTEGER}
    | {"longest_ns": INTEGER, "chunks_made": INTEGER, "loose": TEXTS},
)
CHUNK = NodeType(
    "Chunk",
    "A stretch of one `feed`'s samples, as compressed columns, with the values that later `sources` have `replaced`.",
    (),
    {"feed": TEXT, "start_ns": INTEGER, "end_ns": INTEGER, "samples": INTEGER}
    | {"sources": TEXTS, "replaced": INTEGER, "format_version": INTEGER, "data": BYTES},
    indexed=("start_ns",),
)
CALL_LIST = NodeType(
    "CallList",
    "The dependencies that one `source` states, as pairs of `callers` and `callees`.",
    (),
    {"source": TEXT, "callers": TEXTS, "callees": TEXTS},
)
MINUTE_INDEX = NodeType(
    "Minute",
    "The time index: how many spans the traces that start in a minute have, and the times that bound them.",
    (),
    {"start_ns": INTEGER, "spans": INTEGER, "first_start_ns": INTEGER, "last_start_ns": INTEGER, "end_ns": INTEGER},
)
LOG_MINUTE = NodeType(
    "LogMinute",
    "The time index of logs: how many records a minute has, the times of its first and last, and a sum of their ids.",
    (),
    {"records": INTEGER, "first_ns": INTEGER, "last_ns": INTEGER, "checksum": INTEGER},
)
ANOMALY = NodeType(
    "Anomaly",
    "A window in which a detector saw something unusual.",
    ("Entity",),
    _INTERVAL | {"detector": TEXT, "score": FLOAT, "description": TEXT, "run": TEXT},
)
DIAGNOSIS = NodeType(
    "Diagnosis",
    "A window's causes, best first. `incident` is the JSON that `diagnose --json` gives for it.",
    ("Entity",),
    _INTERVAL | {"method": TEXT, "version": TEXT, "summary": TEXT, "causes": TEXTS, "incident": TEXT, "run": TEXT},
)
VERDICT = NodeType(
    "Verdict",
    "A window that an operator marked as `confirmed` or as a `false-alarm`. `about` is the id that was marked.",
    ("Entity",),
    _INTERVAL | {"verdict": TEXT, "about": TEXT},
)
MODEL = NodeType(
    "Model",
    "What `train` learned. `settings` and `trained_on` are JSON; `checksum` is the SHA-256 of its `size` bytes.",
    ("Entity",),
    {"name": TEXT, "method": TEXT, "format_version": INTEGER, "version": TEXT, "seed": INTEGER, "settings": TEXT}
    | {"trained_on": TEXT, "trained_from": TIME, "trained_to": TIME, "size": INTEGER, "checksum": TEXT},
)
WEIGHTS = NodeType(
    "Weights",
    "One `part` of the bytes of the model with this `name` and `checksum`.",
    ("Entity",),
    {"name": TEXT, "checksum": TEXT, "part": INTEGER, "data": BYTES},
)
STORE = NodeType("Store", "The one node that holds the store's format version.", (), {"format_version": INTEGER})

_DESCRIBED = {"label": TEXT, **_INTERVAL, "attributes": TEXTS, "attribute_types": TEXT}

ACTIVITY = NodeType("Activity", "A PROV activity.", ("Activity",), _DESCRIBED, indexed=("start_ns",))
AGENT = NodeType("Agent", "A PROV agent that is no activity.", ("Agent",), _DESCRIBED)
ENTITY = NodeType("Entity", "A PROV entity that is no agent or activity.", ("Entity",), _DESCRIBED)
RESOURCE = NodeType("Resource", "A subject that no document gives a PROV class.", ("Resource",), _DESCRIBED)
DOCUMENT = NodeType(
    "Document",
    "A PROV document. `source` is its first file and `copies` the later ones. Its times span all that it states.",
    ("Bundle", "Entity"),
    {"source": TEXT, "copies": TEXTS, "format": TEXT, "prefixes": TEXT, "bundles": TEXTS, **_INTERVAL}
    | {"size": INTEGER, "relations": TEXTS, "statements": TEXT},
)
BUNDLE = NodeType("Bundle", "The bundle named `iri` in one document.", ("Bundle", "Entity"), {"iri": TEXT})

# What documents describe. A node with several PROV classes has the first label that fits.
ELEMENTS = (ACTIVITY, AGENT, ENTITY, RESOURCE)
# Our own nodes that a document can link to. Their ids start with `urn:graphsvc:` and the label in lower case.
LINKABLE = (SPAN, TRACE, SERVICE, ANOMALY, DIAGNOSIS, MODEL, SERIES, PROCESS)

# What a relationship from a document has. `document` is null on those that graphsvc derives itself.
STATED = {
    "document": TEXT,
    "bundle": TEXT,
    "relation_id": TEXT,
    "attributes": TEXTS,
    "attribute_types": TEXT,
    "position": INTEGER,
    "written": TEXT,
}


def _labels(kind: str | None) -> tuple[NodeType, ...]:
    """The labels that a node of this PROV class can have."""
    last = [element.label for element in ELEMENTS].index(kind or RESOURCE.label)
    return (*ELEMENTS[: last + 1], *(own for own in LINKABLE if kind is None or kind in own.kinds))


def _relation(
    name: str, properties: Mapping[str, pa.DataType] = {}, also: tuple[tuple[NodeType, NodeType], ...] = ()
) -> EdgeType:
    ends = product(_labels(RELATIONS[name].source), _labels(RELATIONS[name].target))
    return EdgeType(name, (*ends, *also), {**properties, **STATED})


WAS_GENERATED_BY = _relation("WAS_GENERATED_BY", also=((VARIABLE, CELL), (LOG, SPAN)))
USED = _relation("USED", also=((CELL, VARIABLE),))
WAS_INFORMED_BY = _relation(
    "WAS_INFORMED_BY",
    {field.name: field.type for field in RECORDED_CALLS if field.name not in ("callee", "caller", "time_ns")},
    also=((FUNCTION, FUNCTION), (FUNCTION, RUN), (CELL, RUN)),
)
WAS_STARTED_BY = _relation("WAS_STARTED_BY")
WAS_ENDED_BY = _relation("WAS_ENDED_BY")
WAS_INVALIDATED_BY = _relation("WAS_INVALIDATED_BY")
WAS_DERIVED_FROM = _relation("WAS_DERIVED_FROM")
WAS_ATTRIBUTED_TO = _relation("WAS_ATTRIBUTED_TO")
WAS_ASSOCIATED_WITH = _relation("WAS_ASSOCIATED_WITH", also=((RUN, PROCESS),))
ACTED_ON_BEHALF_OF = _relation("ACTED_ON_BEHALF_OF")
WAS_INFLUENCED_BY = _relation("WAS_INFLUENCED_BY", {"rank": INTEGER, "score": FLOAT}, also=((DIAGNOSIS, FUNCTION),))
SPECIALIZATION_OF = _relation("SPECIALIZATION_OF")
ALTERNATE_OF = _relation("ALTERNATE_OF")
HAD_MEMBER = _relation("HAD_MEMBER", also=((MODEL, WEIGHTS),))
MENTION_OF = _relation("MENTION_OF")
DESCRIBED_IN = EdgeType(
    "DESCRIBED_IN",
    tuple((node_type, DOCUMENT) for node_type in (*ELEMENTS, *LINKABLE, BUNDLE)),
    {"classes": TEXT, "statements": TEXT},
)

NODE_TYPES = {value.label: value for value in list(globals().values()) if isinstance(value, NodeType)}
EDGE_TYPES = {value.name: value for value in list(globals().values()) if isinstance(value, EdgeType)}
