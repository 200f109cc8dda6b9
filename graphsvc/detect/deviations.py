"""Spans held against the baseline: which are slow, which start an error, and how surprising each is."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from graphsvc.detect.baseline import BLOCKS, Baseline, Normals
from graphsvc.detect.charges import Charges
from graphsvc.detect.operations import pool_unknown
from graphsvc.model.forest import Floats, Ints, Mask, SpanForest, combine

JITTER_NS = 1_000_000  # schedulers and clocks move any span by this much
LEAST_SLOWDOWN = 0.25  # of the median, for steps so steady that their tail gives no margin
LEAST_SHARE_OF_TRACE = 0.05  # a service that adds less doesn't matter to the request
SLOW_WHEN_HEALTHY, SLOW_WHEN_FAULTY = 0.05, 0.3  # a fault may hit only one replica of three
MOST_FOR_SIZE = 2.0  # nats added for how slow a span is; bounded, as healthy tails are heavy
UNSEEN_ERRORS = 3  # the rule of three: a sample with no error may still have been due this many
ERROR_RATE_RANGE = (0.002, 0.05)  # of the allowance for errors that the sample was too small to show
ERROR_ODDS_WHEN_FAULTY = 5  # times the healthy odds
LEAST_FAULTY_ERROR_RATE = 0.15  # so that successes count for something, and an episode can end


class Signal(StrEnum):
    LATENCY = "latency"
    ERRORS = "errors"
    TRACES = "traces"  # whole traces that the trained detector flags


@dataclass(frozen=True)
class Deviations:
    """Arrays have one row per span of the forest, unless they say otherwise."""

    charges: Charges
    normal: Normals  # per step
    signals = (Signal.LATENCY, Signal.ERRORS)

    @classmethod
    def of(cls, forest: SpanForest, baseline: Baseline) -> Deviations:
        charges = Charges.of(forest, baseline.rows, pooling=pool_unknown(baseline.knows))
        return cls(charges, baseline.normal_for(charges))

    @cached_property
    def visit(self) -> Ints:
        """A code for the spans of one step in one trace. They share their luck, so they count as one observation."""
        return combine(self.charges.forest.trace.codes, self.charges.step)

    @cached_property
    def limit(self) -> Floats:
        """The longest healthy self time: as far beyond the ceiling as that lies beyond the median."""
        median, ceiling, count = (self.normal[name] for name in ("median", "ceiling", "count"))
        unseen_tail = median * BLOCKS / (BLOCKS + count)  # small blocks understate the ceiling
        margin = np.maximum(ceiling - median, LEAST_SLOWDOWN * median) + unseen_tail
        limit: Floats = ceiling + np.maximum(margin, JITTER_NS)
        return limit[self.charges.step]

    @cached_property
    def delay(self) -> Floats:
        """A slow span's self time beyond the median, and zero for the others."""
        forest = self.charges.forest
        delay = (forest.self_time - self.normal["median"][self.charges.step]) * (forest.self_time > self.limit)
        longest = np.zeros(len(forest.trace.names), dtype=np.int64)
        np.maximum.at(longest, forest.trace.codes, forest.duration)
        stay = combine(forest.trace.codes, forest.service.codes)  # a sick service may add a little in many places
        return np.where(np.bincount(stay, delay)[stay] >= LEAST_SHARE_OF_TRACE * longest[forest.trace.codes], delay, 0)

    @cached_property
    def healthy_error_rate(self) -> Floats:
        """Per step, a generous estimate: the baseline's odds are from a calm block, so they are raised by half."""
        rate: Floats = _scale_odds(self.normal["error_rate"], 1.5) + np.clip(
            UNSEEN_ERRORS / self.normal["count"], *ERROR_RATE_RANGE
        )
        return rate.clip(max=1 - ERROR_RATE_RANGE[0])

    def hits(self, signal: Signal) -> Mask:
        return self.delay > 0 if signal is Signal.LATENCY else self.charges.starts_error

    def surprise(self, signal: Signal) -> Floats:
        """The log-likelihood ratio of faulty to healthy, shared among the spans of a visit."""
        if signal is Signal.LATENCY:
            size = np.log(np.maximum(self.charges.forest.self_time / self.limit, 1))
            hit = np.log(SLOW_WHEN_FAULTY / SLOW_WHEN_HEALTHY) + np.minimum(size, MOST_FOR_SIZE)
            miss = np.log((1 - SLOW_WHEN_FAULTY) / (1 - SLOW_WHEN_HEALTHY))
        else:
            healthy = self.healthy_error_rate[self.charges.step]
            faulty = np.maximum(_scale_odds(healthy, ERROR_ODDS_WHEN_FAULTY), LEAST_FAULTY_ERROR_RATE)
            hit, miss = np.log(faulty / healthy), np.log((1 - faulty) / (1 - healthy))
        surprise: Floats = np.where(self.hits(signal), hit, miss)
        return surprise / np.bincount(self.visit)[self.visit]


def _scale_odds(rate: Floats, factor: float) -> Floats:
    return factor * rate / (1 + (factor - 1) * rate)
