"""Names for the arrays that every layer passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bytes: TypeAlias = NDArray[np.uint8]
Flags: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Hashes: TypeAlias = NDArray[np.uint64]
Integers: TypeAlias = NDArray[np.integer[Any]]

Record: TypeAlias = Any
"""One item of a structured array. Compiled code reads and writes its parts as attributes."""
Tensors: TypeAlias = dict[str, Array]
"""Named arrays: the form in which models and checkpoints are stored."""
