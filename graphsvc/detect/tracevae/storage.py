"""A model as safetensors bytes."""

from __future__ import annotations

from dataclasses import asdict

import torch

from graphsvc.detect.tracevae.config import Config
from graphsvc.detect.tracevae.network import Network
from graphsvc.detect.tracevae.vocabulary import Vocabulary
from graphsvc.detect.weights import WeightsFormat

FORMAT = WeightsFormat("graphsvc.tracevae", 1, "TraceVAE", "run `graphsvc train` to make a new one")
_COLUMNS = ("calls", "support", "centre", "spread", "reach")


def encode(network: Network, vocabulary: Vocabulary, threshold: float) -> bytes:
    arrays = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    arrays |= {name: getattr(vocabulary, name) for name in _COLUMNS}
    about = {
        "version": FORMAT.version,
        "config": asdict(network.config),
        "vocabulary": vocabulary.operations,
        "threshold": threshold,
    }
    return FORMAT.encode(about, arrays)


def decode(data: bytes) -> tuple[Network, Vocabulary, float]:
    with FORMAT.decoding(data) as (about, arrays):
        operations = [(service, name) for service, name in about["vocabulary"]]
        vocabulary = Vocabulary(operations, *(arrays.pop(name) for name in _COLUMNS))
        with torch.random.fork_rng(devices=[]):
            network = Network(len(vocabulary), Config(**about["config"]))
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return network, vocabulary, float(about["threshold"])
