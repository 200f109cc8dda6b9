"""The graph as RDF on disk, for SPARQL: a disposable cache that processes share, with a folder per revision.

A finished folder is only read. When the graph has only gained statements, the next one starts as a copy of it, made
of hard links.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from itertools import compress, islice
from pathlib import Path

import numpy as np
import pyoxigraph as ox
from filelock import FileLock
from numpy.typing import NDArray

from graphsvc.export import documents, own
from graphsvc.export.columns import Fingerprints, fingerprints, fingerprints_of
from graphsvc.export.scope import Repeatable
from graphsvc.model.alike import Alike
from graphsvc.model.errors import StoreError
from graphsvc.model.iris import digest
from graphsvc.model.progress import Progress
from graphsvc.model.prov import Statement
from graphsvc.model.window import ALL_TIME
from graphsvc.store import Store, copies

VIEW_VERSION = 4
STATEMENTS_PER_CHECK = 10_000
TASK = "Building the SPARQL view"

_SOFTWARE = (VIEW_VERSION, version("graphsvc"), ox.__version__)
_FINGERPRINTS = "statements.npy"
_MERGE_BUNDLES = "INSERT { ?s ?p ?o } WHERE { GRAPH ?bundle { ?s ?p ?o } }"


@contextmanager
def current(store: Store, progress: Progress) -> Iterator[Path]:
    """The view of every finished load. Inside the block, no other process replaces it."""
    home = copies.home(store)
    try:
        revision = store.revision()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The store comes before the view's lock, as it does for a caller that already holds a session.
        while True:
            with FileLock(home / "lock"):
                if (folder := home / _name(revision)).exists():
                    yield folder / "rdf"
                    return
            with store.session(), FileLock(home / "lock"):
                revision = store.revision()
                if not (folder := home / _name(revision)).exists():
                    _build(store, folder, progress)
    except OSError as error:
        raise StoreError(f"can't keep the SPARQL view in {home}: {error.strerror or error}") from error


def _name(revision: str) -> str:
    return f"{digest(*_SOFTWARE)}-{digest(revision)}"


def _build(store: Store, folder: Path, progress: Progress) -> None:
    outdated = [each for each in folder.parent.iterdir() if each.is_dir()]
    previous = next(folder.parent.glob(f"{digest(*_SOFTWARE)}-*"), None)
    with tempfile.TemporaryDirectory(prefix="partial-", dir=folder.parent) as name:
        scratch = Path(name)
        known = np.load(previous / _FINGERPRINTS) if previous else np.empty(0, np.uint64)
        found = _write_new(store, known, scratch / "new.nq", progress)
        if not np.isin(known, found, assume_unique=True).all():
            previous, found = None, _write_new(store, known[:0], scratch / "new.nq", progress)
        progress(f"{TASK}: indexing {len(found):,} statements", None)
        (built := scratch / "view").mkdir()
        if previous:
            ox.Store(previous / "rdf").backup(built / "rdf")
        _index(scratch / "new.nq", built / "rdf")
        np.save(built / _FINGERPRINTS, found)
        built.rename(folder)
    for each in outdated:
        shutil.rmtree(each, ignore_errors=True)


def _write_new(store: Store, known: Fingerprints, file: Path, progress: Progress) -> Fingerprints:
    """Write the statements that aren't `known`. Return the sorted fingerprints of all."""
    from graphsvc.prov import rdf

    loaded, found = documents.selection(store), [known[:0]]

    def is_new(prints: Fingerprints) -> NDArray[np.bool_]:
        found.append(prints)
        return np.equal(np.searchsorted(known, prints, "left"), np.searchsorted(known, prints, "right"))

    def new_own() -> Iterator[Alike]:
        for alike in own.statements(own.tables(store, own.within(store, ALL_TIME))):
            if (mask := is_new(fingerprints_of(alike))).any():
                yield alike if mask.all() else alike.filter(mask)

    def new_loaded() -> Iterator[Statement]:
        statements = iter(loaded.statements)
        while page := list(islice(statements, STATEMENTS_PER_CHECK)):
            yield from compress(page, is_new(fingerprints(ascii(each).encode() for each in page)))

    statements, alike = Repeatable(new_loaded, progress, f"{TASK} of documents"), Repeatable(new_own, progress, TASK)
    with file.open("wb") as out:
        rdf.write(replace(loaded, statements=statements, alike=alike), "nquads", out, both_forms=True)
    return np.unique(np.concatenate(found))


def _index(quads: Path, folder: Path) -> None:
    view = ox.Store(folder)
    view.bulk_load(path=quads, format=ox.RdfFormat.N_QUADS, lenient=True)
    # A stored union, since the engine's own repeats a triple for each graph that has it.
    view.update(_MERGE_BUNDLES)
    view.flush()
