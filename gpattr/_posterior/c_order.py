"""One memory layout for the arrays of a posterior."""

import numpy as np


class COrdered:
    """A frozen dataclass whose arrays become C-ordered float64.

    BLAS rounds differently for other layouts, so a saved or pickled copy would give other bits.
    """

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, np.ndarray):
                object.__setattr__(self, name, np.asarray(value, dtype=np.float64, order="C"))
