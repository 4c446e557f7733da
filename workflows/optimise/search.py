"""Narrows the search, round after round, to the neighbours of the best angle so far."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def best(tried: Floats, distances: Floats) -> tuple[float, float]:
    index = distances.argmax()
    return tried[index], distances[index]


def pick(tried: Floats, distances: Floats, cases: int) -> Floats:
    low, high = 0.0, 90.0
    if len(tried):
        angle, _ = best(tried, distances)
        low, high = tried[tried < angle].max(initial=low), tried[tried > angle].min(initial=high)
    return np.linspace(low, high, cases + 2)[1:-1].round(4)
