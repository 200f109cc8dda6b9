"""The graph store: one protocol, and two engines behind it."""

import shlex
from pathlib import Path

from graphsvc.model.errors import StoreError
from graphsvc.model.places import DEFAULT_FOLDER, resolve_store
from graphsvc.store.base import Limits, QueryResult, Reader, Store
from graphsvc.store.change import Change

__all__ = ["Change", "Limits", "QueryResult", "Reader", "Store", "existing", "open_store"]

_OWN_NAMES = ("store.json", "journal", "recordings")


def existing(location: str | Path | None) -> str | Path:
    """The location, for work that makes no sense on a store that opening it would create."""
    location = resolve_store(location)
    if isinstance(location, Path) and not _holds_store(location.expanduser()):
        option = "" if location == Path(DEFAULT_FOLDER) else f" --store {shlex.quote(str(location))}"
        raise StoreError(f"there is no store in {location}; check --store, or make one: graphsvc load PATH{option}")
    return location


def _holds_store(folder: Path) -> bool:
    """An empty folder is an empty store, but a folder of other files is more likely a slip."""
    names = {each.name for each in folder.iterdir()} if folder.is_dir() else None
    return names is not None and (not names or not names.isdisjoint(_OWN_NAMES))


def open_store(location: str | Path | None = None) -> Store:
    location = resolve_store(location)
    if isinstance(location, str):
        from graphsvc.store.neo4j.store import Neo4jStore

        return Neo4jStore(location)
    from graphsvc.store.embedded.store import EmbeddedStore

    return EmbeddedStore(location)
