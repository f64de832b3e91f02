"""What a model's answers at a few probe points would be, from each of many baselines."""

import numpy as np
from scipy.special import expit

from gpattr._backends.native.backend import NativeBackend
from gpattr._backends.native.packed_basis import foreign_leaf
from gpattr._posterior import Component, Mixture, Posterior, Sigmoid
from gpattr._rules import Batch, IntegratedGradients, Rule, Value
from gpattr._support.memory import blocks
from gpattr._support.types import Array

#: The probes are shared out among this many of a mixture's components, at most.
_MOST_COMPONENTS = 8
#: A walk to a probe moves the features in at most this many steps.
_MOST_STEPS = 16
#: The most attributions for each baseline. With many features, fewer probes tell as much.
_MOST_ATTRIBUTIONS = 1024
#: A kernel without native code is slow, so it gets this many times fewer probes.
_SLOWER_IN_NUMPY = 6


class Probing:
    """The model's answers, on one thread: OpenMP's threads would hang a child forked later."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior, self._backend = posterior, NativeBackend(1)
        self._value = Value(posterior.encoding)
        self._gradients = IntegratedGradients(posterior.encoding)

    def predictions(self, rows: Array) -> Array:
        """A column for each output, and for a classifier another that is near its probability."""
        columns = [
            mixture.shares @ [self._predict(part, rows) for part in mixture.components]
            for mixture in self._posterior.outputs
        ]
        if isinstance(self._posterior.link, Sigmoid):
            columns += list(expit(columns))
        return np.column_stack(columns)

    def integrated_gradients(self, mixture: Mixture, baselines: Array, probes: Array) -> Array:
        """(baselines, attributions)."""
        count = min(len(probes), _MOST_ATTRIBUTIONS // probes.shape[1])
        if any(foreign_leaf(part.basis) for part in mixture.components):
            count //= _SLOWER_IN_NUMPY
        found = []
        for component, own in _shared_out(mixture, probes[: max(2, count)]):
            batch = Batch(np.tile(own, (len(baselines), 1)), baselines.repeat(len(own), 0)[:, None])
            found.append(self._means(self._gradients, component, batch).reshape(len(baselines), -1))
        return np.hstack(found)

    def shapley_steps(
        self, mixture: Mixture, baselines: Array, probes: Array, n_predictions: int
    ) -> Array:
        """(baselines, steps): the changes on walks that move the features in a random order.

        Shapley values are the averages of such steps, and any model can afford a few.
        """
        rng, found = np.random.default_rng(0), []
        used = np.unique(self._posterior.encoding.owners, return_inverse=True)[1]
        n_steps = min(used.max() + 1, _MOST_STEPS)
        for component, own in _shared_out(mixture, probes[: max(2, n_predictions // n_steps)]):
            start = self._predict(component, baselines)
            for probe, end in zip(own, self._predict(component, own), strict=True):
                turns = rng.permutation(used.max() + 1)[used] % n_steps
                has_moved = turns < np.arange(1, n_steps)[:, None, None]
                between = np.where(has_moved, probe, baselines).reshape(-1, len(probe))
                values = self._predict(component, between).reshape(-1, len(baselines))
                found.append(np.diff([start, *values, np.full_like(start, end)], axis=0).T)
        return np.hstack(found)

    def _predict(self, component: Component, rows: Array) -> Array:
        values = np.empty(len(rows))
        for part in blocks(len(rows), self._value.width(component)):
            batch = Batch(rows[part], rows[None, :1])
            values[part] = self._means(self._value, component, batch)[:, 0]
        return values

    def _means(self, rule: Rule, component: Component, batch: Batch) -> Array:
        return self._backend.moments(rule, component, batch, "none").mean


def _shared_out(mixture: Mixture, probes: Array) -> list[tuple[Component, Array]]:
    """Components at even steps through the mixture's shares, each with some of the probes."""
    count = min(len(mixture.shares), len(probes), _MOST_COMPONENTS)
    places = np.searchsorted(np.cumsum(mixture.shares), (np.arange(count) + 0.5) / count)
    return [
        (mixture.components[k], own)
        for k, own in zip(places, np.array_split(probes, count), strict=True)
    ]
