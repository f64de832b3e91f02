"""Running a library that draws from the process's own random generators."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded() -> Iterator[None]:
    """The same draws every time. The run's next proposals are those that it would have made."""
    states = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            for seed in random.seed, np.random.seed, torch.default_generator.manual_seed:
                seed(0)
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
