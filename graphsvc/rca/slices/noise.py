"""How far leaves stray from their forecast when nothing is wrong, learnt from the cube itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from graphsvc.rca.slices.cube import Cube, Floats, Ints, Mask, divide
from graphsvc.rca.slices.forecast import forecast

TRUSTED = 0.3  # of the leaves: this many at least are taken to be normal
_BINS = 16  # of volume: small leaves stray further than large ones
_LEAVES_PER_BIN = 60
_SAMPLE = 16_000  # leaves, plenty for 16 scales
_LEAST_SCALE = 0.002  # so that exact forecasts don't make every difference a cause
_SUSPECTS = 10  # this many outliers may be causes; more of them are the noise's tail
_FREEDOMS = (200.0, 50.0, 20.0, 10.0, 6.0, 4.0, 3.0, 2.0, 1.0, 0.5, 0.2)
_WARY_FREEDOM = 3.0  # a heavy tail, for when the tail can't be measured
_CAUTION = 0.5  # log odds: the tail is judged from few leaves, and then trusted far beyond them
_LEAVES_PER_FREEDOM = 400  # it takes many leaves to rule a heavy tail out
_PAST_STEPS = 12
_FEWEST_STEPS = 4
_PAST_FREEDOM = 4.0  # at most: a short past may have missed the tail


@dataclass(frozen=True)
class Noise:
    """A Student-t distribution of each leaf's relative deviation."""

    centre: float
    scale: Floats
    freedom: float


def surprise(squared: Floats, freedom: float) -> Floats:
    """About minus the log of the Student-t tail's probability beyond a squared standard score."""
    return freedom / 2 * np.log1p(squared / freedom)


def spread(values: Floats, share: float) -> float:
    """The standard deviation about 0, judged by the `share` of the values that are nearest."""
    place = int(share * (len(values) - 1) + 0.5)
    return float(np.partition(np.abs(values), place)[place]) / NormalDist().inv_cdf((1 + share) / 2)


def volume_bins(volume: Floats, live: Mask) -> Ints:
    """Bins that hold fewer leaves towards the top, where a few leaves span most of the range."""
    sample = np.sort(volume[_sample(np.flatnonzero(live))])
    count = min(max(len(sample) // _LEAVES_PER_BIN, 1), _BINS)
    places = (1 - (np.arange(1, count) / count) ** 2) * (len(sample) - _LEAVES_PER_BIN // 2)
    bins = np.zeros(len(volume), dtype=np.int8)
    for edge in np.unique(sample[places.astype(int)]):
        bins += volume > edge
    return bins.astype(np.intp)


def least_scale(cube: Cube, volume: Floats) -> Floats:
    """What is known of each leaf's noise beforehand: the step of whole numbers, and its own past scatter."""
    least = np.full(len(cube), _LEAST_SCALE)
    if cube.is_count:
        least = np.maximum(least, divide(0.5, volume).clip(max=1))
    if cube.history is not None and len(cube.history) > 3 and not cube.is_ratio:
        # The median step is hardly touched by a trend or an old shift, and is near the standard deviation.
        steps = np.abs(np.diff(cube.history[-_PAST_STEPS:], axis=0))
        least = np.maximum(least, divide(np.median(steps, axis=0), np.abs(cube.forecast)).clip(max=1))
    return least


def guess(deviation: Floats, bins: Ints, live: Mask, least: Floats) -> Noise:
    """The noise before any cause is known, from the leaves nearest their forecast."""
    sample = _sample(np.flatnonzero(live))
    scales = np.array([spread(values, TRUSTED) for values in _by_bin(deviation, bins, sample)])
    return Noise(0.0, np.maximum(scales[bins], least), _WARY_FREEDOM)


def fit(deviation: Floats, bins: Ints, normal: Mask, least: Floats) -> Noise:
    """The noise of the `normal` leaves, about the deviation of the larger ones: a shift of all is no slice's fault."""
    leaves = np.flatnonzero(normal)
    sample = _sample(leaves)
    centre = float(np.median(deviation[sample[bins[sample] >= bins[sample].max() // 2]]))
    residual = deviation - centre
    # Small counts often match their forecast exactly, which would leave a median of 0.
    scales = np.array([max(spread(values, 0.5), spread(values, 0.8)) for values in _by_bin(residual, bins, sample)])
    scale = np.maximum(scales[bins], least)
    return Noise(centre, scale, _freedom((residual / scale)[leaves] ** 2))


def from_past(cube: Cube) -> tuple[Floats, Noise] | None:
    """Each leaf's deviation, and its noise by how far its earlier forecasts missed. None without a past to judge by.

    Deviations are between square roots, where counts scatter alike at any level. They have no upper end, so even a
    noisy leaf can show a large rise.
    """
    if cube.history is None or len(cube.history) < _FEWEST_STEPS or cube.is_ratio:
        return None
    known = cube.forecast > 0
    if not known.any() or min(part.min() for part in (cube.history, cube.actual, cube.forecast)) < 0:
        return None
    root, steps = np.sqrt(cube.forecast), range(1, len(cube.history))[-_PAST_STEPS:]
    misses = np.array([np.sqrt(cube.history[step]) - np.sqrt(forecast(cube.history[:step])) for step in steps])
    own = divide(2 * np.sqrt((misses**2).mean(axis=0)), root)
    deviation = divide(2 * (np.sqrt(cube.actual) - root), root)
    # Of two middle leaves the one nearer its forecast, since half of a small table may be the cause.
    ranked = np.sort(deviation[known])
    centre = float(np.clip(0, ranked[(len(ranked) - 1) // 2], ranked[len(ranked) // 2]))
    # A leaf may have been steady by luck, and today may be rougher for all than the past was.
    shared = max(float(np.median(own[known])), spread(deviation[known] - centre, TRUSTED))
    scale = np.maximum(np.maximum(own, shared), least_scale(cube, cube.forecast)) * max(1, 1 + centre / 2)
    return deviation, Noise(centre, scale, min(len(steps), _PAST_FREEDOM))


def _by_bin(deviation: Floats, bins: Ints, sample: Ints) -> Iterator[Floats]:
    """Each bin's deviations, or those of all bins where it has too few."""
    sampled, places = deviation[sample], bins[sample]
    for place in range(bins.max() + 1):
        values = sampled[places == place]
        yield values if len(values) >= _LEAVES_PER_BIN // 4 else sampled


def _freedom(squared: Floats) -> float:
    """The lightest tail under which the worst leaves, a few suspects aside, are no surprise."""
    rank = min(_SUSPECTS, len(squared) // 4)
    if not rank:
        return _WARY_FREEDOM
    worst = np.partition(squared, -rank - 1)[-rank - 1]
    allowed = np.log(len(squared) / rank) - _CAUTION
    fitting = next((freedom for freedom in _FREEDOMS if surprise(worst, freedom) <= allowed), _FREEDOMS[-1])
    return min(fitting, _WARY_FREEDOM + len(squared) / _LEAVES_PER_FREEDOM)


def _sample(leaves: Ints) -> Ints:
    return leaves if len(leaves) <= _SAMPLE else leaves[np.random.default_rng(0).integers(len(leaves), size=_SAMPLE)]
