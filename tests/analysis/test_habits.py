"""A metric that often spikes, now on one pod and now on another, raises no alarm when it does so again."""

import numpy as np
import pytest

from tests.metric_samples import minutes, put, series

PODS, POINTS, LATE = 10, 900, 800


def fleet(spikes_each):
    values = np.random.default_rng(0).normal(0.01, 0.001, (PODS, POINTS))
    for number in range(spikes_each * PODS):
        values[number % PODS, 20 + 25 * number :][:4] = 5
    return values


def alarms(graph, values):
    put(graph, *(series("latency", own, service=f"s{pod}", instance=f"s{pod}-0") for pod, own in enumerate(values)))
    return [anomaly.window for anomaly in graph.detect()]


def test_a_habit_is_quiet(embedded):
    assert alarms(embedded, fleet(3)) == []


def test_a_few_repeated_faults_are_no_habit(embedded):
    assert len(alarms(embedded, fleet(1))) == PODS


@pytest.mark.parametrize(("pods", "length", "height"), [(1, 4, 50), (1, 30, 5), (5, 4, 5)])
def test_a_spike_that_is_higher_longer_or_wider_than_the_habit_is_found(embedded, pods, length, height):
    values = fleet(3)
    values[:pods, LATE : LATE + length] = height
    assert alarms(embedded, values) == [minutes(LATE, LATE + length)]
