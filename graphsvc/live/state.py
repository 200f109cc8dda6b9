"""Where the service keeps what must outlast a restart and is no part of the graph."""

from pathlib import Path

from graphsvc.model.places import recordings_folder
from graphsvc.store import Store


def state_folder(store: Store, name: str) -> Path:
    """Inside an embedded store's folder; for a Neo4j, in this machine's state folder. It may not exist yet."""
    recordings = recordings_folder(store.location)
    return (
        recordings.with_name(name)
        if store.engine == "embedded"
        else recordings.parent.with_name(name) / recordings.name
    )
