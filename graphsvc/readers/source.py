"""An input's bytes, decompressed, which several formats can look at before one of them reads it."""

import bz2
import gzip
import io
import json
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import pyarrow as pa

from graphsvc.model.errors import InputError

CHUNK_BYTES = 1 << 20
MAX_DOCUMENT_BYTES = 256 << 20  # one JSON document or protobuf message; parsed, it takes several times this
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    re.escape(ZSTD_MAGIC): lambda stream: pa.CompressedInputStream(stream, "zstd"),
}


class Source:
    """Every reading starts at the first byte, until `commit` or `open` says that a format was chosen."""

    def __init__(self, stream: BinaryIO, name: str, modified_ns: int | None = None) -> None:
        self.name, self.modified_ns = name, modified_ns
        self._stream = stream
        self._rewindable = stream.seekable() and stream.tell() == 0
        self._seen: list[bytes] = []
        self._committed = False
        self.head = next(self.chunks(), b"")

    def decompressed(self) -> "Source":
        for magic, decompressor in _DECOMPRESSORS.items():
            if re.match(magic, self.head):
                self.commit()
                return Source(_as_stream(self._inflate(decompressor)), self.name, self.modified_ns)
        return self

    def chunks(self) -> Iterator[bytes]:
        yield from self._seen
        while chunk := self._read_chunk():
            if not self._committed:
                self._seen.append(chunk)
            yield chunk

    def commit(self) -> None:
        """Stop keeping what is read: the reading in progress, or else the next, is the last."""
        self._committed = True

    def open(self) -> BinaryIO:
        """The whole content as a stream, seekable if the input is plain and seekable."""
        self.commit()
        if self._rewindable:
            self._stream.seek(0)
            return self._stream
        return _as_stream(self.chunks())

    def whole(self, limit: int | None = None) -> bytes:
        """The content at once, for a format whose file is a single document."""
        self.commit()
        content, limit = bytearray(), limit or MAX_DOCUMENT_BYTES
        for chunk in self.chunks():
            content += chunk
            if len(content) > limit:
                raise InputError(f"{self.name}: larger than the limit of {limit >> 20} MiB for one document")
        return bytes(content)

    def _read_chunk(self) -> bytes:
        chunk = b""
        # An unbuffered pipe gives short reads, and formats need a full head to recognise.
        while len(chunk) < CHUNK_BYTES and (part := self._stream.read(CHUNK_BYTES - len(chunk))):
            chunk += part
        return chunk

    def _inflate(self, decompressor: Callable[[BinaryIO], Any]) -> Iterator[bytes]:
        stream, offset = decompressor(_as_stream(self.chunks())), 0
        try:
            while chunk := stream.read(CHUNK_BYTES):
                offset += len(chunk)
                yield chunk
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            place = f"after {offset:,} bytes of content" if offset else "near its start"
            raise InputError(f"{self.name}: the compressed data is cut short or damaged {place} ({error})") from None


def opening_text(head: bytes) -> str:
    """Enough of the start to tell a text format by, with room for a licence in a leading comment."""
    return head[: 1 << 16].decode(json.detect_encoding(head), "replace")


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _as_stream(chunks: Iterator[bytes]) -> BinaryIO:
    return io.BufferedReader(_ChunkStream(chunks))
