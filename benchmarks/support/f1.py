"""The F1 of a score at its best threshold."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import precision_recall_curve


def best_f1(scores: ArrayLike, anomalous: ArrayLike) -> float:
    precision, recall, _ = precision_recall_curve(anomalous, scores)
    return float(np.max(2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)))
