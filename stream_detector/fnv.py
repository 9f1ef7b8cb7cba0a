"""The 64-bit FNV-1a hash: from the basis, for each byte, `hash = (hash ^ byte) * prime`."""

import numpy as np

from stream_detector.arrays import Bytes, Hashes, Integers
from stream_detector.compiled import compiled

FNV_BASIS = np.uint64(0xCBF29CE484222325)
FNV_PRIME = np.uint64(0x100000001B3)


@compiled
def fnv1a(data: Bytes, starts: Integers, lengths: Integers) -> Hashes:
    hashes = np.empty(len(starts), np.uint64)
    for row in range(len(starts)):
        value = FNV_BASIS
        for position in range(starts[row], starts[row] + lengths[row]):
            value = (value ^ np.uint64(data[position])) * FNV_PRIME
        hashes[row] = value
    return hashes
