"""Decides whose a change of resident memory is, when not every call was watched."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

Key = tuple[int, int, int, int]  # thread, cell, caller, function

BLOCK_BYTES = 1 << 20  # a change this large is remembered, so that its release can be credited to its maker
BLOCK_TOLERANCE = 0.05
NOISE_BYTES = 8192  # a page or two can be the recorder's own
MOST_EXTRAPOLATION = 2000  # times what a function was seen to keep
EVIDENCE_SECONDS = 10.0
FORGETTING = 0.9  # weight left to old evidence after each tick that brought new


@dataclass(slots=True)
class Evidence:
    kept: float = 0.0
    time_ns: int = 0


def _of_size(size: int, blocks: Iterable[tuple[int, Key]]) -> list[tuple[int, Key]]:
    return [block for block in blocks if abs(block[0] - size) <= size * BLOCK_TOLERANCE]


class Growth:
    """Watched calls show who keeps memory, and growth while those functions go unwatched is shared out likewise.

    That is what tells a quick, leaking function from the slow neighbour in which every sample lands.
    """

    def __init__(self) -> None:
        self._evidence: dict[Key, Evidence] = {}
        self._first_seen: dict[tuple[Key, int], int] = {}
        self._blocks: deque[tuple[int, Key]] = deque(maxlen=64)
        self._results: deque[tuple[int, Key]] = deque(maxlen=8)  # what calls that may return it kept, in all
        self._call: tuple[int, Key] | None = None
        self._return_nothing: set[int] = set()
        self._fresh = False

    def returned_nothing(self, function: int) -> None:
        self._return_nothing.add(function)

    def saw(self, key: Key, line: int, now: int) -> None:
        self._first_seen.setdefault((key, line), now)

    def share(
        self, change: int, key: Key, line: int, now: int, unwatched: Callable[[Key], bool]
    ) -> list[tuple[Key, float]]:
        is_its_own = self._sum_call(change, key) >= 0 and not unwatched(key)
        if change <= -BLOCK_BYTES and (maker := key if is_its_own else self._maker(-change, key)):
            if maker in self._evidence:
                self._evidence[maker].kept += change
            return [(maker, change)]
        # Only a function that kept memory after this place was first reached can be taking turns with it.
        since = self._first_seen.get((key, line), now)
        weights = {
            other: evidence.kept
            for other, evidence in self._evidence.items()
            if evidence.kept > NOISE_BYTES
            and other[0] == key[0]
            and (other == key or (evidence.time_ns > since and unwatched(other)))
        }
        total = sum(weights.values())
        if weights.keys() - {key} and abs(change) <= total * MOST_EXTRAPOLATION:
            return [(other, change * weight / total) for other, weight in weights.items()]
        if change >= BLOCK_BYTES:
            self._blocks.append((change, key))
        if not unwatched(key):
            evidence = self._evidence.setdefault(key, Evidence())
            evidence.kept += change
            evidence.time_ns = now
            self._fresh = True
        return [(key, change)]

    def _sum_call(self, change: int, key: Key) -> int:
        """The change since another function last made one."""
        total, last = self._call or (0, key)
        if last != key and total >= BLOCK_BYTES:
            self._results.append((total, last))
        self._call = (total * (last == key) + change, key)
        return self._call[0]

    def _maker(self, size: int, freed_in: Key) -> Key | None:
        """A copy is as large as its original. What a caller lets go is more likely a result that it was given."""
        results = [
            each for each in self._results if each[1][2] == freed_in[3] and each[1][3] not in self._return_nothing
        ]
        if not (fitting := _of_size(size, [*self._blocks, *results])):
            return None
        maker = fitting[-1][1]
        for known in (self._blocks, self._results):
            if own := [each for each in _of_size(size, known) if each[1] == maker]:
                known.remove(own[-1])
        return maker

    def tick(self, now: int) -> None:
        for key, evidence in list(self._evidence.items()):
            if now - evidence.time_ns > EVIDENCE_SECONDS * 1e9:
                del self._evidence[key]
            elif self._fresh:
                evidence.kept *= FORGETTING
        self._fresh = False

    def forget(self) -> None:
        self._evidence.clear()
        self._first_seen.clear()
