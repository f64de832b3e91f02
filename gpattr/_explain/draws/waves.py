"""Prior draws of a stationary kernel, with their frequencies spent where the data says least.

A large pool of frequencies is scored by how much of each wave's attribution the data fails to
explain, on trial paths. Draws take frequencies in proportion to that score and amplitudes that
undo it, so their covariance is the pool's.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gpattr._backends import Backend
from gpattr._explain.draws.expansion import Expansion, Series, on_basis
from gpattr._posterior import Component, Encoding, FourierBasis
from gpattr._rules import Batch, IntegratedGradients, Value
from gpattr._support.memory import blocks
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import Workers
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import has_one_peak

#: In length scales. The slope across a longer path comes from the few frequencies that are
#: nearly at right angles to it, and a draw may hold none of those.
LONGEST_PATH = 500
_FREQUENCIES_PER_DRAW = 512
#: The pool grows with the draws, so a mixture's many components each start quickly.
_POOL_PER_DRAW, _POOL_LIMITS = 128, (2048, 8192)
#: Each set of this many draws has its own frequencies, so their errors do not all lean one way.
_DRAWS_PER_SET = 50
_MOST_SETS = 16
#: The share of frequencies that follow the prior, for points that no data informs.
_PRIOR_SHARE = 0.2
#: The usual number of trial attributions: paths times inputs.
_TRIALS = 384
#: A noisy score is averaged over this many neighbours in frequency.
_NEIGHBOURS = 65
#: For wide tables: the most values in the pool, and the most trial attributions that are scored.
_POOL_VALUES, _MOST_TRIALS = 2**21, 1024


def wave_series(
    kernel: Kernel,
    backend: Backend,
    component: Component,
    explained: Array,
    n_draws: int,
    rng: np.random.Generator,
) -> Iterator[Series]:
    """Draws from `kernel`. The data explains φ(x)ᵀ explainedᵀ explained g(centres) of a draw g."""
    basis = component.basis
    centres, origin = basis.landmarks, basis.origin
    pool_size = int(np.clip(_POOL_PER_DRAW * n_draws, *_POOL_LIMITS))
    pool_size = min(pool_size, max(_FREQUENCIES_PER_DRAW, _POOL_VALUES // basis.n_inputs))
    frequencies, weights = kernel._weighted_frequencies(pool_size, basis.n_inputs, rng)
    order = np.argsort(frequencies**2 @ centres.var(axis=0), kind="stable")
    frequencies, weights = frequencies[order], weights[order]

    # Each input counts equally, however small the term that acts on it.
    slopes = _shares(np.abs(frequencies.T) * weights).sum(axis=0)
    chances = _PRIOR_SHARE * (_shares(weights) + _shares(slopes)) / 2
    if basis.size:
        pool, trials = FourierBasis(frequencies, origin), _trial_paths(centres, rng)
        score = _scores(pool, weights, backend, component.latent, explained, trials)
        chances += (1 - _PRIOR_SHARE) * _shares(score)
    chances = _shares(chances)

    count = _FREQUENCIES_PER_DRAW
    n_sets = min(math.ceil(n_draws / _DRAWS_PER_SET), _MOST_SETS)
    edges = np.arange(n_sets + 1) * n_draws // n_sets
    offsets = np.arange(n_sets) + rng.random()
    for offset, (start, stop) in zip(offsets, pairwise(edges), strict=True):
        # Even steps through the sorted pool sample every band of frequencies in proportion.
        steps = (np.arange(count) + offset / n_sets) / count
        chosen = np.searchsorted(np.cumsum(chances)[:-1], steps, side="right")
        amplitudes = np.sqrt(2 * weights[chosen] / (pool_size * count * chances[chosen]))
        # Only the phases are random. Random amplitudes would make each draw's overall size
        # vary by 1/√count, which a true draw's does not.
        phases = rng.uniform(0, 2 * np.pi, (count, stop - start))
        coefficients = np.vstack([amplitudes[:, None] * wave(phases) for wave in (np.sin, np.cos)])
        waves = FourierBasis(frequencies[chosen], origin)
        yield Series(on_basis(component, waves), coefficients, slice(start, stop))


def count_too_long(draws: Expansion, batch: Batch) -> int:
    """How many of the points lie beyond `LONGEST_PATH` from their first baseline."""
    to_inputs = draws.series[0].component.to_inputs
    step = to_inputs(batch.points) - to_inputs(batch.baselines[:, 0])
    too_long = np.zeros(len(step), dtype=bool)
    for leaf in (leaf for term in draws.approximated for leaf in term._leaves()):
        if has_one_peak(leaf):
            u = leaf._in_lengthscales(step)
            too_long |= np.einsum("pi,pi->p", u, u) > LONGEST_PATH**2
    return int(too_long.sum())


def _trial_paths(centres: Array, rng: np.random.Generator) -> Batch:
    """Paths among the centres: most end close to one, and the rest between or beyond them."""
    K = centres.shape[1]
    count = max(8, min(128, _TRIALS // K))
    first, second, third = centres[rng.integers(len(centres), size=(3, count))]
    starts = np.where(rng.random((count, 1)) < 0.5, centres.mean(axis=0), third)[:, None]
    ends = first + 0.2 * rng.standard_normal((count, 1)) ** 3 * (second - first)
    return Batch(ends, starts)


def _scores(
    pool: FourierBasis,
    weights: Array,
    backend: Backend,
    component: Component,
    explained: Array,
    trials: Batch,
) -> Array:
    """Each frequency's share of the variance that is left, summed over the trial attributions."""
    basis = component.basis
    # Scores only steer the sampling, so slopes along paths serve whatever rule is asked later.
    rule = IntegratedGradients(Encoding.numeric(basis.n_inputs))
    n_workers, backend = backend.n_workers(rule, []), backend.with_threads(1)
    K, n_trials = basis.n_inputs, min(len(trials) * basis.n_inputs, _MOST_TRIALS)
    # A wide table keeps fewer paths, and past that its first inputs.
    paths, inputs = np.indices((len(trials), K)).reshape(2, -1)[:, :n_trials]
    trials = trials[: paths[-1] + 1]
    A = backend.of_basis(rule, component, trials)[paths, inputs]
    interpolation = A @ explained.T @ explained
    centres = Batch(basis.centres, basis.centres[None, :1])
    left = np.empty((n_trials, len(weights)))

    def score(part: slice) -> None:
        waves = on_basis(component, FourierBasis(pool.frequencies[part], pool.origin))
        residual = backend.of_basis(rule, waves, trials)[paths, inputs]
        residual -= interpolation @ backend.of_basis(Value(rule.encoding), waves, centres)[:, 0]
        left[:, part] = (residual**2).reshape(n_trials, 2, -1).sum(axis=1) * weights[part]

    with single_threaded_blas(n_workers), Workers(n_workers) as workers:
        workers.run(score, blocks(len(weights), 2 * max(basis.size, len(trials) * K)))
    totals = left.sum(axis=1, keepdims=True)
    own = np.divide(left, np.where(totals > 0, totals, 1), out=left).sum(axis=0)
    return own + np.convolve(own, np.full(_NEIGHBOURS, 1 / _NEIGHBOURS), mode="same")


def _shares(masses: Array) -> Array:
    """Scale each row to sum to 1, unless it is all zero."""
    totals = masses.sum(axis=-1, keepdims=True)
    return masses / np.where(totals > 0, totals, 1)
