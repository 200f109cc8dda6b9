"""The service in whose logs a change starts."""

from collections import defaultdict
from dataclasses import dataclass

from graphsvc.detect.logs import STRONG
from graphsvc.detect.normal import Normal
from graphsvc.model.diagnosis import Cause, Evidence
from graphsvc.model.logs import LogChange
from graphsvc.model.subgraph import Subgraph
from graphsvc.rca.blame import MOST_CAUSES

MOST_EVIDENCE = 3


@dataclass(frozen=True)
class StrayChange(LogChange):
    """In a service that only a log file's name gave, such as `app`. The file may be any other service's."""


def rank(subgraph: Subgraph, normal: Normal) -> list[Cause]:
    """A service counts by its strongest change, since one fault changes many steps. Weak changes score low."""
    suspects = defaultdict(list)
    for change in sorted(subgraph.log_changes, key=lambda change: (-change.strength, change.service)):
        suspects[change.service].append(change)
    total = STRONG + sum(changes[0].strength for changes in suspects.values())
    return [
        Cause(service, "service", changes[0].strength / total, [evidence(each) for each in changes[:MOST_EVIDENCE]])
        for service, changes in list(suspects.items())[:MOST_CAUSES]
    ]


def evidence(change: LogChange) -> Evidence:
    return Evidence("logs", change.description, 100 * change.observed, 100 * change.normal, "%", list(change.trace_ids))
