"""The baseline that a request works with: the trained one, or else one from a sample of the store."""

import logging
import threading
from dataclasses import replace
from functools import cache, partial

from graphsvc.analysis.models import StoredModels
from graphsvc.analysis.traces import Traces
from graphsvc.detect.baseline import Baseline
from graphsvc.detect.normal import BASELINE, Normal
from graphsvc.model.progress import Progress
from graphsvc.model.window import ALL_TIME, Window
from graphsvc.store import Store

MOST_CACHED = 16

log = logging.getLogger("graphsvc")

_samples: dict[tuple[str, Window | None], Baseline] = {}  # by the store's revision and the window left out
_samples_lock = threading.Lock()


class Baselines:
    def __init__(self, store: Store, traces: Traces, models: StoredModels, progress: Progress) -> None:
        self._store, self._traces, self._progress = store, traces, progress
        self._models = models
        self._sampled = cache(self._sample)  # a request's own writes change the revision, but no span

    def normal(self, outside: Window | None = None) -> Normal:
        """A sample leaves out the traces of `outside`."""
        if trained := self._models.find(BASELINE):
            return Normal(replace(trained, fallback=partial(self._sampled, outside)), self._models)
        if self._traces.extent:
            _suggest_training(self._store.location)
        return Normal(self._sampled(outside), self._models)

    def _sample(self, outside: Window | None) -> Baseline:
        key = (self._store.revision(), outside)
        if (baseline := _samples.get(key)) is None:
            self._progress("Sampling normal behaviour", None)
            baseline = Baseline.fit(Traces(self._store).sample(ALL_TIME, outside), learn_habits=False)
            with _samples_lock:
                _samples[key] = baseline
                while len(_samples) > MOST_CACHED:
                    del _samples[next(iter(_samples))]
        return baseline


@cache
def _suggest_training(location: str) -> None:
    """Once for each store in a process."""
    log.warning(
        "no trained model, so the rest of the store stands for normal; "
        "`graphsvc train` on healthy traces also finds missing and unexpected calls"
    )
