"""The Cypher query that shows an incident."""

from graphsvc.model.diagnosis import Cause
from graphsvc.model.subgraph import Subgraph
from graphsvc.model.window import Window, format_time

_SPANS = """MATCH (callee:Span)-[:WAS_INFORMED_BY]->(caller:Span)
WHERE {during}
  AND caller.service <> callee.service AND caller.service IN {names} AND callee.service IN {names}
RETURN caller.service AS caller, callee.service AS callee, callee.operation AS operation, count(*) AS calls,
       sum(CASE WHEN callee.status = 'error' THEN 1 ELSE 0 END) AS errors,
       avg(callee.duration_ns) / 1000000.0 AS mean_ms
ORDER BY mean_ms DESC, caller, callee, operation"""
_ENTRIES = """MATCH (callee:Span)
WHERE {during} AND callee.service IN {names}
RETURN callee.service AS service, callee.operation AS operation, count(*) AS spans,
       sum(CASE WHEN callee.status = 'error' THEN 1 ELSE 0 END) AS errors,
       avg(callee.duration_ns) / 1000000.0 AS mean_ms
ORDER BY mean_ms DESC, service, operation"""
_FUNCTIONS = """MATCH (f:Function {{run: {run}}})-[c:WAS_INFORMED_BY]->()
WHERE c.time >= datetime({start}) AND c.time < datetime({end})
RETURN f.name AS name, sum(c.cpu) AS cpu_seconds, sum(c.memory) / 1000000.0 AS kept_mb
ORDER BY {measure} DESC, name"""
_SOURCES = """MATCH (diagnosis:Diagnosis {{id: {id}}})-[relation]->(source)
RETURN diagnosis, relation, source"""


def query(subgraph: Subgraph, causes: list[Cause], services: list[str], diagnosis_id: str) -> str:
    """The calls along a path of services, or else their spans. For a run, what each of its functions took.

    With none of these, it is what the diagnosis rests on.
    """
    if subgraph.episode and causes and causes[0].kind == "function":
        run, window = subgraph.episode.anomaly.run, subgraph.episode.anomaly.window
        start, end = (_text(format_time(time)) for time in (window.start, window.end))
        measure = "kept_mb" if causes[0].evidence[0].signal == "memory" else "cpu_seconds"
        return _FUNCTIONS.format(run=_text(run), start=start, end=end, measure=measure)
    if not (present := set(services) & set(subgraph.forest.service.names)):
        return _SOURCES.format(id=_text(diagnosis_id))
    names = f"[{', '.join(map(_text, services))}]"
    template = _SPANS if len(present) == len(services) > 1 else _ENTRIES
    return template.format(during=_during(subgraph.window), names=names)


def _during(window: Window) -> str:
    return f"callee.start_ns < {window.end_ns} AND callee.end_ns >= {window.start_ns}"


def _text(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
