"""Likelihood search for a measure that adds up: a cause's leaves share one relative deviation (the ripple effect).

Take the element with the greatest likelihood gain, set its leaves aside, and repeat. A first round takes the plain
causes, so that the noise can be learnt without them; the second round searches again under that noise.
Few or noisy leaves can hide a cause from that, so if it finds nothing, they are held against their own past.
"""

from dataclasses import dataclass

import numpy as np

from graphsvc.rca.slices import noise as noises
from graphsvc.rca.slices.cube import Cube, Floats, Found, Ints, Mask, divide
from graphsvc.rca.slices.lattice import MARGIN, Lattice, confidence
from graphsvc.rca.slices.noise import Noise, surprise

MOST_CAUSES = 20
RIPPLE = 0.1  # a cause's leaves follow its deviation only to about this part of it
TYPICAL = 0.4  # a deviation by which to weigh what a leaf can tell
BLUR = 0.8  # the noise scale at which a leaf shows half of a shift
SHORTLIST = 6  # elements whose exact likelihood is worked out at each step
STANDOUT = 5.0  # standard deviations of the forecast error that whole slices share
LEAST_SHARED = 0.07  # that error, in units of a leaf's noise, where slices seem to share none
PEERS = 30  # slices from which to learn that error
FEW = 6  # leaves too few to average their own noise out, and peers too few to learn from
TAIL = 0.15  # of the leaves
PLAIN = 3.0  # standard scores at which a cause shows in each of its leaves
MATERIAL = 0.5  # standard errors of the total by which any other cause must move it


@dataclass(frozen=True)
class _Cause:
    index: int
    leaves: Ints
    odds: float  # log likelihood gain less the element's cost


class _Evidence:
    """The signed root of a leaf's surprise is about normal, so two sums per element come close to its gain."""

    def __init__(self, lattice: Lattice, deviation: Floats, live: Mask, noise: Noise) -> None:
        self.live, self.noise, self.residual = live, noise, deviation - noise.centre
        self.surprise = surprise((self.residual / noise.scale) ** 2, noise.freedom)
        typical = TYPICAL * _response(noise.scale) / noise.scale
        self.weight: Floats = np.sqrt(surprise(typical**2, noise.freedom)) * live
        self.pull, self.mass = self.weight * np.copysign(np.sqrt(self.surprise), self.residual), self.weight**2
        self.pulls, self.masses = lattice.sum(self.pull), lattice.sum(self.mass) + 1e-6


def search(cube: Cube) -> Found:
    expected = cube.expected()
    volume = np.maximum(np.abs(cube.actual), np.abs(expected))
    live = volume > 0
    if not live.any():
        return []
    deviation = divide(cube.actual - expected, volume)
    lattice, bins = Lattice(cube), noises.volume_bins(volume, live)
    least = noises.least_scale(cube, volume)
    normal = live.copy()
    for cause in _greedy(lattice, _Evidence(lattice, deviation, live, noises.guess(deviation, bins, live, least))):
        # A few stray leaves stay in, since they may be the noise's tail. In a small table they would set its scale.
        if min(FEW, TAIL * live.sum()) <= len(cause.leaves) <= normal.sum() - noises.TRUSTED * live.sum():
            normal[cause.leaves] = False
    evidence = _Evidence(lattice, deviation, live, noises.fit(deviation, bins, normal, least))
    found = _causes(lattice, evidence)
    if not found and (past := noises.from_past(cube)):
        return _causes(lattice, _Evidence(lattice, past[0], cube.forecast > 0, past[1]))
    return found


def _causes(lattice: Lattice, evidence: _Evidence) -> Found:
    cube, expected = lattice.cube, lattice.cube.expected()
    total_error = np.linalg.norm(evidence.noise.scale * np.minimum(np.abs(cube.actual), np.abs(expected)))
    causes = _greedy(lattice, evidence)
    return _standing_out(lattice, causes, evidence, cube.actual - expected, float(total_error)) if causes else []


def _greedy(lattice: Lattice, evidence: _Evidence) -> list[_Cause]:
    pulls, masses, free = evidence.pulls.copy(), evidence.masses.copy(), evidence.live.copy()
    causes: list[_Cause] = []
    known: dict[int, _Cause] = {}
    while len(causes) < MOST_CAUSES:
        rough = pulls**2 / masses - lattice.costs
        hopeful = np.flatnonzero(rough > max(rough.max() / 3, 0))
        shortlist = hopeful[np.argsort(-rough[hopeful], kind="stable")[:SHORTLIST]].tolist()
        for index in shortlist:
            if index not in known or not free[known[index].leaves].all():
                leaves = lattice.leaves(index)
                leaves = leaves[free[leaves]]
                known[index] = _Cause(index, leaves, _gain(evidence, leaves) - lattice.costs[index])
        best = max((known[index] for index in shortlist), key=lambda cause: cause.odds, default=None)
        if best is None or best.odds < MARGIN:
            break
        causes.append(best)
        free[best.leaves] = False
        lattice.subtract(pulls, evidence.pull, best.leaves)
        lattice.subtract(masses, evidence.mass, best.leaves)
    return causes


def _gain(evidence: _Evidence, leaves: Ints) -> float:
    """How much less surprising the leaves are once they may share a shift: their weighted median."""
    if not len(leaves):
        return 0.0
    residual, scale = evidence.residual[leaves], evidence.noise.scale[leaves]
    response = _response(scale)
    shifts = residual / response
    order = np.argsort(shifts)
    weights = np.cumsum((response / (scale + RIPPLE * TYPICAL))[order])
    shift = shifts[order[weights.searchsorted(weights[-1] / 2)]]
    variance = scale**2 + (RIPPLE * shift) ** 2
    left = surprise((residual - shift * response) ** 2 / variance, evidence.noise.freedom)
    return float((evidence.surprise[leaves] - left - np.log(variance / scale**2) / 2).sum())


def _response(scale: Floats) -> Floats:
    """How much of a shift shows in a leaf. Deviations end at -1 and 1, so a leaf that is mostly noise shows little."""
    return np.asarray(1 / (1 + np.square(np.square(scale / BLUR))))


def _standing_out(
    lattice: Lattice, causes: list[_Cause], evidence: _Evidence, change: Floats, total_error: float
) -> Found:
    """The causes that moved far more than other slices of their size, whose leaves share forecast errors too."""
    pulls, weights = evidence.pulls.copy(), lattice.sum(evidence.weight)
    sizes = weights**2 / evidence.masses  # in leaves of equal weight
    large = np.argpartition(-sizes, min(10 * PEERS, len(sizes) - 1))[: 10 * PEERS]
    large = large[np.argsort(-sizes[large])]
    found: Found = []
    for cause in causes:
        weight = evidence.weight[cause.leaves]
        mean, size = evidence.pull[cause.leaves].sum() / weight.sum(), weight.sum() ** 2 / (weight**2).sum()
        moved = change[cause.leaves].sum()
        if (abs(mean) < PLAIN and abs(moved) < MATERIAL * total_error) or not _further_out(evidence, cause):
            continue
        lattice.subtract(pulls, evidence.pull, cause.leaves)
        lattice.subtract(weights, evidence.weight, cause.leaves)
        peers = large[(weights[large] > 1e-6) & (sizes[large] >= FEW)]
        peers = peers[: max(PEERS, int((sizes[peers] >= size / 2).sum()))]
        score = abs(mean) / _shared_error(pulls[peers] / weights[peers])
        if score >= STANDOUT:
            found.append((lattice.element(cause.index), confidence(min(cause.odds, MARGIN * (score / STANDOUT) ** 2))))
        else:
            lattice.subtract(pulls, -evidence.pull, cause.leaves)
            lattice.subtract(weights, -evidence.weight, cause.leaves)
    return found


def _further_out(evidence: _Evidence, cause: _Cause) -> bool:
    """Whether the leaves left their forecast. A slice that merely kept to it while all others moved is no cause."""
    shift = np.average(evidence.residual[cause.leaves], weights=evidence.weight[cause.leaves])
    return bool(abs(evidence.noise.centre + shift) > abs(evidence.noise.centre))


def _shared_error(means: Floats) -> float:
    if len(means) < FEW:
        return LEAST_SHARED
    return max(LEAST_SHARED, noises.spread(means - np.median(means), 0.8))
