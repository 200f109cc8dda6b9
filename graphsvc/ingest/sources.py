"""What a user asks to load, as a list of single inputs."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphsvc.model.errors import InputError
from graphsvc.readers.recording import is_run


@dataclass(frozen=True)
class Source:
    name: str
    content: Any  # what `readers.read` takes
    size: int = 0  # in bytes, where known
    in_folder: bool = False  # then a file in no known format is skipped

    @property
    def origin(self) -> str:
        """What the store knows it by. Files of one name in two folders must not be pruned as one."""
        is_file = isinstance(self.content, Path) and self.content.is_file()
        return str(self.content.parent.resolve() / self.content.name) if is_file else self.name


def expand(sources: Iterable[Any]) -> list[Source]:
    return [single for source in sources for single in _expand(source)]


def _expand(source: Any) -> Iterator[Source]:
    if isinstance(source, list | tuple):
        yield from expand(source)
    elif not isinstance(source, str | os.PathLike):
        name = getattr(source, "name", None) if hasattr(source, "readinto") else None
        yield Source(name if isinstance(name, str) else f"<{type(source).__name__}>", source)
    elif source == "-":
        yield Source("<stdin>", sys.stdin.buffer)
    else:
        path = Path(source).expanduser()
        try:
            for file in _files(path) if path.is_dir() else [path]:
                yield Source(str(file), file, file.stat().st_size, in_folder=file != path)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None


def _files(folder: Path) -> Iterator[Path]:
    """The files and recorded runs below a folder, without hidden ones, stores and links to folders."""
    if is_run(folder):
        yield folder
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink() and not (path / "store.json").exists():
            yield from _files(path)
