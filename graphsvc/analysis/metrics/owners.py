"""The service that a series measures, where only the series' name says so."""

import re
from collections.abc import Iterable
from dataclasses import replace

from graphsvc.model.diagnosis import Deviation
from graphsvc.store import Reader
from graphsvc.store.schema import SERVICE

_SEPARATOR = r"[-_.:/ ]"


class Owners:
    """Letter case and the kind of separator don't count, since a metric's name often can't hold a service's."""

    def __init__(self, services: Iterable[str]) -> None:
        self._services = {_plain(name): name for name in sorted(services)}

    @classmethod
    def read(cls, reader: Reader) -> "Owners":
        return cls(reader.nodes(SERVICE, columns=("name",))["name"].drop_null().to_pylist())

    def split(self, name: str) -> tuple[str | None, str]:
        """The longest service that starts or ends the name, and the rest: `payment` and `cpu` for `payment_cpu`."""
        cuts = [(name[: each.start()], name[each.end() :]) for each in re.finditer(f"{_SEPARATOR}+", name)]
        known = [(one, rest) for one, rest in cuts + [cut[::-1] for cut in cuts] if _plain(one) in self._services]
        owner, rest = max(known, key=lambda cut: len(cut[0]), default=("", ""))
        return (self._services[_plain(owner)], rest) if owner and rest else (None, name)

    def attribute(self, deviation: Deviation) -> Deviation:
        """Without the service in its name, it is the same metric as the other services'."""
        service, name = self.split(deviation.name)
        return replace(deviation, service=service, name=name)


def _plain(name: str) -> str:
    return re.sub(_SEPARATOR, "_", name.lower())
