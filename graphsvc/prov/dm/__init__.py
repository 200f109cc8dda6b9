"""The four syntaxes of PROV-DM: PROV-JSON, PROV-N, PROV-XML and PROV-JSONLD.

Statements don't pass through `prov`'s object model, which rewrites times and numbers, drops a relation that lacks an
argument, and holds a whole document in memory to write it.
"""

from importlib import import_module
from typing import BinaryIO

from graphsvc.model.errors import UsageError
from graphsvc.model.prov import Selection

_WRITERS = {
    "prov-json": "prov_json_writer",
    "prov-n": "prov_n_writer",
    "prov-xml": "prov_xml_writer",
    "prov-jsonld": "prov_jsonld",
}
FORMATS = tuple(_WRITERS)


def write(selection: Selection, format: str, out: BinaryIO) -> None:
    """Raises `UsageError`, before any output, for a statement that the format can't hold."""
    if format not in FORMATS:
        raise UsageError(f"{format!r} is not one of {', '.join(FORMATS)}")
    import_module(f"{__name__}.{_WRITERS[format]}").write(selection, out)
