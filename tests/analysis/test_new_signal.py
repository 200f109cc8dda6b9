"""A new signal is one class and one entry in `SIGNALS`."""

from dataclasses import replace

import pytest

from graphsvc.analysis import diagnosis
from graphsvc.model.diagnosis import Anomaly, Cause, Evidence
from tests.span_samples import Fault, shop_spans

RESTART = Fault("cart", 10, 20).window()


class Restarts:
    leads, extent = True, RESTART

    def __init__(self, request):
        pass

    def detect(self, window):
        return [Anomaly(RESTART, 0.9, "restarts", "cart restarted")] if RESTART.overlaps(window) else []

    def extend(self, subgraph, anomalies):
        found = [Cause("cart", "service", 0.9, [Evidence("restart", "it restarted")])]
        return replace(subgraph, suspects=[*subgraph.suspects, *found * RESTART.overlaps(subgraph.window)])


@pytest.mark.parametrize("with_spans", [False, True])
def test_it_opens_an_incident_and_names_its_cause(embedded, monkeypatch, with_spans):
    monkeypatch.setattr(diagnosis, "SIGNALS", (*diagnosis.SIGNALS, Restarts))
    if with_spans:
        embedded.load(shop_spans(seconds=30))
    (incident,) = embedded.diagnose()
    assert (incident.start, incident.summary) == (RESTART.start, "The most likely cause is cart: it restarted.")
