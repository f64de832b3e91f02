"""Type aliases shared by the whole package."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Uncertainty: TypeAlias = Literal["none", "variance", "covariance"]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
