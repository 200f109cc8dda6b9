"""Writing a part of the graph to a file or a stream."""

import logging
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from graphsvc.export.scope import Item, Repeatable, Scope, select
from graphsvc.model.errors import UsageError
from graphsvc.model.progress import Progress
from graphsvc.model.window import ALL_TIME
from graphsvc.store import Store

log = logging.getLogger("graphsvc")

# Each format's other names, which are also its suffixes.
DM_FORMATS = {"prov-json": ("json",), "prov-n": ("pn",), "prov-xml": ("xml", "provx"), "prov-jsonld": ()}
RDF_FORMATS = {
    "turtle": ("ttl", "provo"),
    "trig": (),
    "ntriples": ("nt",),
    "nquads": ("nq",),
    "rdf-xml": ("rdf", "owl"),
    "json-ld": (),
}
STREAM_FORMAT = "prov-json"


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


_FORMATS = {_letters(name): each for each, more in (DM_FORMATS | RDF_FORMATS).items() for name in (each, *more)}


def export(store: Store, file: str | Path | BinaryIO, format: str | None, scope: Scope, progress: Progress) -> None:
    chosen = _choose(file, format)
    is_empty = True

    def watched(items: Iterable[Item]) -> Repeatable[Item]:
        def read() -> Iterator[Item]:
            nonlocal is_empty
            for item in items:
                is_empty = False
                yield item

        return Repeatable(read)

    with store.session():
        selected = select(store, scope, progress, "Exporting")
        selection = replace(selected, statements=watched(selected.statements), alike=watched(selected.alike))
        with _opened(file) as out:
            if chosen in DM_FORMATS:
                from graphsvc.prov import dm

                dm.write(selection, chosen, out)
            else:
                from graphsvc.prov import rdf

                rdf.write(selection, chosen, out)
    if is_empty:
        hint = "" if scope.window == ALL_TIME else ": the store has nothing in that window; see `graphsvc status`"
        log.warning("the export holds no statements%s", hint)


def _choose(file: str | Path | BinaryIO, format: str | None) -> str:
    if format is None and not isinstance(file, str | Path):
        return STREAM_FORMAT
    if found := _FORMATS.get(_letters(Path(str(file)).suffix if format is None else format)):
        return found
    problem = f"can't tell a format from the name {file}" if format is None else f"there is no format {format!r}"
    raise UsageError(f"{problem}; choose from {', '.join(DM_FORMATS | RDF_FORMATS)}")


@contextmanager
def _opened(file: str | Path | BinaryIO) -> Iterator[BinaryIO]:
    """A file appears whole or not at all."""
    if not isinstance(file, str | Path):
        yield file
        file.flush()
        return
    path = Path(file).expanduser()
    if path.exists() and not path.is_file():  # a pipe or a device can't be replaced
        with path.open("wb") as out:
            yield out
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise UsageError(f"can't write {file}: there is no folder {path.parent}")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as out:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield out
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
