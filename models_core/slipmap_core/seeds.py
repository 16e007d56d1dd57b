"""Independent random streams from one seed."""

import zlib

import numpy as np


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    """Return the stream for one purpose, such as `("absences", 3)`.

    Streams are named, not handed out in turn, so adding a model or a thread moves no other draw.
    """
    return np.random.default_rng([seed, *(zlib.crc32(str(word).encode()) for word in purpose)])
