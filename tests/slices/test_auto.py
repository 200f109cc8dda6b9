import json

import numpy as np
import pandas as pd
import pytest

import graphsvc
from benchmarks.support.cubes import NOISES, quiet_cube
from graphsvc.model.errors import UsageError
from graphsvc.rca.slices import search
from graphsvc.rca.slices.cube import Cube


def named(cube):
    return sorted(cause.name for cause in search(cube).causes)


@pytest.mark.parametrize("noise", ["normal", "counts", "heavy tails", "shared errors", "error rate", "mean latency"])
@pytest.mark.parametrize("seed", range(3))
def test_a_fault_is_found_under_any_noise(noise, seed):
    cube = quiet_cube(noise, seed)
    cube.actual[cube.mask(((1, 2), (3, 1)))] *= 4
    assert named(cube) == ["d1=2 and d3=1"]


@pytest.mark.parametrize("noise", NOISES)
def test_noise_alone_is_seldom_a_cause(noise):
    assert sum(bool(named(quiet_cube(noise, seed))) for seed in range(40)) <= 2


@pytest.mark.parametrize("noise", ["normal", "error rate"])
def test_a_shift_of_everything_has_no_cause(noise):
    cube = quiet_cube(noise, 0)
    cube.actual *= 2
    assert search(cube).summary.startswith("No cause found")


def test_causes_that_cancel_have_signed_shares():
    cube = quiet_cube("normal", 0)
    up, down = cube.mask(((0, 1),)), cube.mask(((0, 2),))
    cube.actual[up] *= 1 + cube.actual[down].sum() / cube.actual[up].sum() / 2
    cube.actual[down] /= 2
    assert sorted(cause.share for cause in search(cube).causes) == pytest.approx([-1, 1], abs=0.1)


def test_new_leaves_are_a_cause():
    cube = quiet_cube("normal", 0, leaves=500)
    new = cube.mask(((2, 4),))
    cube.forecast[new] = cube.history[:, new] = 0
    assert named(cube) == ["d2=4"]


def test_errors_where_there_never_were_any():
    cube = quiet_cube("error rate", 0)
    cube.forecast[:] = cube.history[:] = 0
    cube.actual *= cube.mask(((0, 3), (1, 1)))
    assert named(cube) == ["d0=3 and d1=1"]


def test_descriptions_of_the_same_leaves_come_together():
    cube = quiet_cube("normal", 0, (8, 6))
    codes = cube.codes[:, [0, 1, 0]]
    twin = Cube(["host", "d1", "address"], [*cube.values, cube.values[0]], codes, cube.actual, cube.forecast)
    twin.actual[twin.mask(((0, 5),))] = 0
    (cause,) = search(twin).causes
    assert (cause.element, cause.equivalent, cause.leaves) == ({"host": "5"}, [{"address": "5"}], 6)


@pytest.mark.filterwarnings("error")
def test_results_are_finite_for_any_small_cube():
    random = np.random.default_rng(0)
    for _ in range(600):
        cube = quiet_cube("normal", int(random.integers(1000)), (3, 4, 2), leaves=int(random.integers(1, 24)))
        pool = random.choice([0, 0, 0, 1, 7, 0.5, 1e-6, 1e9, -3], 3)
        arrays = random.choice(pool, (random.choice([2, 4]), len(cube)))
        json.dumps(search(Cube(cube.dimensions, cube.values, cube.codes, *arrays)).to_dict(), allow_nan=False)


def test_an_unknown_method_is_refused():
    with pytest.raises(UsageError, match="choose one of auto"):
        search(quiet_cube("normal", 0), "best")


def stores(count, seed, draw, factor=1):
    """Two channels for each store, and a week of history. Today the second store is multiplied by `factor`."""
    days = draw(np.random.default_rng(seed), (8, 2 * count)).astype(float)
    days[-1, 2:4] *= factor
    values, codes = [list(map(str, range(count))), ["web", "shop"]], np.argwhere(np.ones((count, 2)))
    return Cube(["store", "channel"], values, codes, days[-1], days[-5:-1].mean(axis=0), history=days[:-1])


def steady(random, shape):
    return random.integers(18, 23, shape)


def counts(random, shape):
    return random.poisson(20, shape)


@pytest.mark.parametrize("count", [3, 10])
@pytest.mark.parametrize(("draw", "factor"), [(steady, 2), (steady, 10), (counts, 10)])
def test_a_small_table_is_held_against_its_past(count, draw, factor):
    assert sum(named(stores(count, seed, draw, factor)) == ["store=1"] for seed in range(20)) >= 16


@pytest.mark.parametrize("count", [2, 3, 10])
@pytest.mark.parametrize("draw", [steady, counts])
@pytest.mark.parametrize("shift", [1, 2])
def test_a_small_table_seldom_blames_noise_or_a_shift_of_everything(count, draw, shift):
    cubes = [stores(count, seed, draw) for seed in range(40)]
    for cube in cubes:
        cube.actual *= shift
    assert sum(bool(named(cube)) for cube in cubes) <= 2


@pytest.mark.parametrize("shape", [(40, 2), (100, 4), (10, 30)])
def test_a_tenfold_rise_of_small_counts_is_found(shape):
    minute, store, channel = np.indices((15, *shape)).reshape(3, -1)
    returns = np.random.default_rng(0).poisson(np.where((minute == 14) & (store == 0), 200, 20))
    table = pd.DataFrame({"minute": minute, "store": store.astype(str), "channel": channel.astype(str), "n": returns})
    assert [cause.name for cause in graphsvc.localize(table, measure="n", time="minute", at=14).causes] == ["store=0"]
