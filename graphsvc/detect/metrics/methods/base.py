"""What a method provides. It sees scaled samples, and no labels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from graphsvc.detect.metrics.samples import Floats, Samples, State
from graphsvc.detect.metrics.storage import nest, unnest
from graphsvc.model.progress import Progress

Flags = NDArray[np.bool_]


class Fleet(ABC):
    """A method, fitted to one or more machines."""

    fewest_rows: ClassVar[int]
    echo: ClassVar[float] = 0.0  # the share of a score that smoothing carries into the next
    shares_metrics: ClassVar[bool] = False  # whether all machines must have the same columns

    @classmethod
    @abstractmethod
    def fit(cls, machines: Mapping[str, Samples], seed: int, cluster: str | None, progress: Progress) -> Self: ...

    @abstractmethod
    def join(self, machine: str, normal: Samples, seed: int, progress: Progress) -> None: ...

    @abstractmethod
    def terms(self, samples: Samples, machine: str) -> Floats:
        """Each metric's part in each row's score, from that row and earlier ones."""

    @abstractmethod
    def threshold(self, machine: str) -> float: ...

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def from_state(cls, state: State, machines: list[str]) -> Self: ...

    @staticmethod
    def history(normal: Samples) -> Samples:
        """The end of training that later scores depend on."""
        return normal[-1:]  # to fill a gap in the first row

    def alerts(self, flags: Flags) -> Flags:
        return flags


class Model(Protocol):
    """The model of one machine."""

    @property
    def threshold(self) -> float: ...

    @classmethod
    def fit(cls, normal: Samples, seed: int, progress: Progress) -> Self: ...

    def terms(self, samples: Samples) -> Floats: ...

    def state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State) -> Self: ...


class OneEach(Fleet):
    """A method that gives each machine a model of its own."""

    model: ClassVar[type[Model]]

    def __init__(self, models: dict[str, Model]) -> None:
        self._models = models

    @classmethod
    def fit(cls, machines: Mapping[str, Samples], seed: int, cluster: str | None, progress: Progress) -> Self:
        fleet = cls({})
        for done, (machine, normal) in enumerate(machines.items()):

            def overall(stage: str, share: float | None, done: int = done) -> None:
                progress(stage, (done + (share or 0)) / len(machines))

            fleet.join(machine, normal, seed, overall)
            progress("Learning normal metrics", (done + 1) / len(machines))
        return fleet

    def join(self, machine: str, normal: Samples, seed: int, progress: Progress) -> None:
        self._models[machine] = self.model.fit(normal, seed, progress)

    def terms(self, samples: Samples, machine: str) -> Floats:
        return self._models[machine].terms(samples)

    def threshold(self, machine: str) -> float:
        return self._models[machine].threshold

    def state(self) -> State:
        parts = (nest(number, model.state()) for number, model in enumerate(self._models.values()))
        return {name: array for part in parts for name, array in part.items()}

    @classmethod
    def from_state(cls, state: State, machines: list[str]) -> Self:
        parts = unnest(state)  # a model with no state has no part
        return cls({name: cls.model.from_state(parts.get(str(number), {})) for number, name in enumerate(machines)})
