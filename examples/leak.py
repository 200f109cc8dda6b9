"""Trains a toy model, and leaks about 300 MB on the way. Record it with `graphsvc run examples/leak.py`."""

import time

checkpoints = []


def train_step():
    time.sleep(0.03)


def log_progress(weights):
    checkpoints.append(weights.copy())


def fit(steps, log):
    weights = bytearray(b"w" * 8_000_000)
    for _ in range(steps):
        train_step()
        if log:
            log_progress(weights)


fit(20, log=False)
fit(40, log=True)
