"""The names under which spans are compared. A name that holds part of its request would make each span a kind alone."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping

Operation = tuple[str, str]  # a service, and an operation's name with its identifiers masked
# Given how many spans each operation has, those that count as their service's `OTHER`.
Pooling = Callable[[Mapping[Operation, int]], Container[Operation]]

OTHER = "{other}"
FEW_SPANS = 50  # too few to show what is normal, and then a fault that lasts
MOST_RARE = 250  # names with few spans. A service with more makes its names up, from a search term or a user's name.
MOST_NAMES = 500  # of a service. Among more, a fault is spread too thinly to show in any.

_IDENTIFIER = re.compile(r"(?<![^/=:\s])(?=[a-f-]*\d)[\da-f-]+(?![^/?&\s])", re.IGNORECASE)


def mask_identifiers(name: str) -> str:
    """Numbers, UUIDs and hashes."""
    return _IDENTIFIER.sub("{id}", name)


def pool_rare(spans: Mapping[Operation, int]) -> set[Operation]:
    """For learning: the rare operations of the services that have very many."""
    by_service, pooled = defaultdict(list), set[Operation]()
    for operation in spans:
        by_service[operation[0]].append(operation)
    for own in by_service.values():
        if len(rare := [operation for operation in own if spans[operation] < FEW_SPANS]) > MOST_RARE:
            pooled.update(rare)
        if len(own) > MOST_NAMES:
            pooled.update(sorted(own, key=lambda operation: (-spans[operation], operation))[MOST_NAMES:])
    return pooled


def pool_unknown(knows: Callable[[Operation], bool]) -> Pooling:
    """For judging: the operations that a model lacks, in the services whose `OTHER` it learned."""

    def pooling(spans: Mapping[Operation, int]) -> set[Operation]:
        unknown = [operation for operation in spans if not knows(operation)]
        services = {service for service in {service for service, _ in unknown} if knows((service, OTHER))}
        return {operation for operation in unknown if operation[0] in services}

    return pooling
