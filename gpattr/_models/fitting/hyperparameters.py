"""Choosing a kernel's hyperparameters and the noise by marginal likelihood.

The search runs on logarithms, from starts and within bounds that follow the data's scale, so the
units of X and y do not change where it ends.
"""

from functools import partial

import numpy as np

from gpattr._models.fitting.ascent import Optimum
from gpattr._models.fitting.coordinates import Coordinates, per_feature_entries
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.likelihood import least_squares, n_workers_for
from gpattr._models.fitting.search import Search
from gpattr._support.errors import ConvergenceWarning, warn
from gpattr._support.types import Array, Indices
from gpattr._support.workers import Workers
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Range

#: The lowest fitted noise variance, as a share of the variance of y.
NOISE_FLOOR = 1e-6
#: Beyond this many times the data's own length scale, a feature is nearly irrelevant.
_CROSSOVER = 10.0
#: With more rows than the first, the starts are tried on subsets of the second's size.
_ALL_STARTS_ROWS, _SUBSET_ROWS = 600, 400
#: Tolerances, in log likelihood: where evaluations are cheap, where they are not, and on a subset,
#: whose optimum is only a start.
_FINE, _COARSE, _ROUGH = 1e-6, 1e-3, 1e-2
#: How many features are tried with a shorter length scale in one round.
_MOST_TRIALS = 8
#: A trial this far below a peak, in log likelihood, may pass it once the rest is tuned again.
_TRIAL_MARGIN = 3.0
#: A slope above this, in log likelihood for a factor of e, means that the search stopped short.
_MOST_FINAL_SLOPE = 1.0


def unfitted_settings(
    kernel: Kernel, noise: float | Array | None, data: Data, kernel_given: bool
) -> tuple[Kernel, float | Array]:
    """The kernel and the noise as they were given. What was not is scaled from the data."""
    if kernel_given and noise is not None:
        return kernel, noise
    given = _given(kernel, noise, _data_range(kernel, data), kernel_given)
    return kernel._with_parameters(given[:-1]), float(given[-1]) if noise is None else noise


def prepare_search(
    kernel: Kernel, noise: float | Array | None, data: Data, kernel_given: bool
) -> Search:
    """Bounds and starts from the data's scale. Given values are a start, and widen the bounds."""
    scaled = _data_range(kernel, data)
    robust = _data_range(kernel, data._replace(X=_without_outliers(data.X)))
    given = _given(kernel, noise, scaled, kernel_given)
    given = np.log(np.where(given > 0, given, scaled.low))
    by_leaf = [entries["lengthscale"] for _, entries in per_feature_entries(kernel)]
    lengths = np.concatenate([np.zeros(0, np.intp), *by_leaf])

    low, high = np.minimum(np.log(scaled.low), given), np.maximum(np.log(scaled.high), given)
    low[lengths] = np.minimum(low, np.log(robust.low))[lengths]
    centre, robust_centre = np.log(scaled.start), np.log(robust.start)
    coordinates = Coordinates(lengths, centre[lengths] + np.log(_CROSSOVER), high[lengths])
    starts = _starts(by_leaf, centre, robust_centre, *data.X.shape)
    if not np.array_equal(given, centre):
        starts.insert(0, given)
    row_noise = noise if isinstance(noise, np.ndarray) else None
    return Search(kernel, row_noise, data, low, high, coordinates, centre, robust_centre, starts)


def _given(kernel: Kernel, noise: float | Array | None, scaled: Range, kernel_given: bool) -> Array:
    """The user's hyperparameters, with the data's scale in place of those that were not given."""
    given = scaled.start.copy()
    if kernel_given:
        given[:-1] = kernel._parameters()
    if isinstance(noise, float):
        given[-1] = noise
    return given


def best_optimum(search: Search) -> Optimum:
    """The highest peak of the exact likelihood that the starts lead to."""
    X = search.data.X
    if len(X) <= _ALL_STARTS_ROWS:
        optima = (search.climb(start, _COARSE) for start in search.starts)
        return search.climb(max(optima, key=lambda optimum: optimum.value).position, _FINE)

    position = max([search.starts[0], *subset_optima(search)], key=search.value)
    if len(X) > 10 * _SUBSET_ROWS:
        order = np.random.default_rng(0).permutation(len(X))
        nearer = search.take(order[: len(X) // 4]).climb_by_scoring(position, _ROUGH).position
        position = max([position, nearer], key=search.value)
    return _with_shorter_lengthscales_tried(search, search.climb_by_scoring(position, _COARSE))


def subset_optima(search: Search) -> list[Array]:
    """Peaks of the exact likelihood on a few hundred rows, as starts for a climb on more."""
    X = search.data.X
    order = np.random.default_rng(0).permutation(len(X))
    scattered = search.take(order[:_SUBSET_ROWS])
    tasks = [partial(scattered.climb_by_scoring, start) for start in search.starts]
    # Detail that looks like noise between scattered rows shows among neighbours.
    neighbours = search.take(_neighbours(X, _SUBSET_ROWS))
    tasks.append(partial(neighbours.climb_by_scoring, search.starts[-1]))
    with Workers(n_workers_for(search.kernel)) as workers:
        *optima, detailed = workers.map(lambda task: task(_ROUGH), tasks)
    # Starts that reach the same height have most likely found the same peak.
    by_height = {np.round(optimum.value, 1): optimum.position for optimum in optima}
    return [*by_height.values(), detailed.position]


def _with_shorter_lengthscales_tried(search: Search, optimum: Optimum) -> Optimum:
    """A feature may have two peaks: as a straight line, and as a curve that only all rows show."""
    lengths, centre = search.coordinates.lengths, search.centre
    for _ in lengths:
        relative = (optimum.position - centre)[lengths]
        # A relative length scale above 3 times the shortest is tried at 1.5 times the shortest.
        curved = relative.min() + np.log(1.5)
        straight = [j for j in np.argsort(relative) if relative[j] > curved + np.log(2)]
        tried = lengths[straight[:_MOST_TRIALS]]
        trials = np.tile(optimum.position, (len(tried), 1))
        for trial, j in zip(trials, tried, strict=True):
            trial[j] = centre[j] + curved
        values = list(map(search.value, trials))
        if not values or max(values) < optimum.value - _TRIAL_MARGIN:
            break
        other = search.climb_by_scoring(trials[np.argmax(values)], _COARSE)
        if other.value < optimum.value + _ROUGH:
            break
        optimum = other
    return optimum


def _neighbours(X: Array, count: int) -> Indices:
    """The rows nearest the median."""
    gaps = X - np.median(X, axis=0)
    spread = np.abs(gaps).mean(axis=0)
    distances = np.square(gaps / np.where(spread > 0, spread, 1)).sum(axis=1)
    # Rounded, so that ties on a grid fall the same way in any units.
    return np.argsort(distances.astype(np.float32), kind="stable")[:count]


def _without_outliers(X: Array) -> Array:
    """X clipped to twice the central 90% of each column, where that is more than one value."""
    low, high = np.quantile(X, [0.05, 0.95], axis=0)
    margin = np.where(high > low, (high - low) / 2, np.inf)
    return np.clip(X, low - margin, high + margin)


def _data_range(kernel: Kernel, data: Data) -> Range:
    """Starts and bounds for the kernel's parameters, then for the noise."""
    residual = data.target - data.H @ least_squares(data.H, data.target)
    total, signal = float(np.mean(data.target**2)), float(np.mean(residual**2))
    if data.sides.all():  # Thresholds have no scale, but the noise of classes is 1.
        signal = 1.0
    # Where the mean accounts for all of y, only rounding is left, and that is no scale.
    signal = max(signal, 1e-12 * total) or 1.0
    spread = max(float(residual.var()), 1e-8 * signal)
    noise = Range(*np.array([[0.1 * spread], [NOISE_FLOOR * spread], [10 * signal]]))
    return Range.join([kernel._range(data.X, signal), noise])


def _starts(
    by_leaf: list[Indices], centre: Array, robust_centre: Array, n_rows: int, n_inputs: int
) -> list[Array]:
    """Two starts from the data's scale, then two shorter ones from its scale without outliers."""
    # Two like terms that start equal would stay equal, so each leaf starts at another scale.
    offsets = np.linspace(1, -1, len(by_leaf)) if len(by_leaf) > 1 else np.zeros(len(by_leaf))
    # Much below the spacing of the rows, no two are correlated and the likelihood is flat.
    spacing = min(0.2, 3 * n_rows ** (-1 / n_inputs))
    starts = []
    for scale, length_factor, noise_factor in (
        (centre, 1.0, 1.0),
        (centre, 3.0, 3.0),
        (robust_centre, 0.3, 3.0),
        (robust_centre, spacing, 0.3),
    ):
        start = centre.copy()
        for lengths, offset in zip(by_leaf, offsets, strict=True):
            start[lengths] = scale[lengths] + np.log(length_factor) + offset
        start[-1] += np.log(noise_factor)
        starts.append(start)
        offsets = -offsets
    return starts


def warn_if_unconverged(search: Search, optimum: Optimum) -> None:
    if optimum.value == -np.inf:
        return  # Conditioning the model will fail next, with an error that says what to do.
    if search.row_noise is None and optimum.position[-1] < search.low[-1] + np.log(2):
        rows = np.column_stack([search.data.X, search.data.target])
        repeats = len(rows) - len(np.unique(rows, axis=0))
        advice = (
            f"{repeats:,} rows repeat another row exactly, which can cause this: drop them."
            if repeats
            else "That is right only if y is free of noise."
        )
        warn(
            f"The fitted noise variance ended at its lower bound, {np.exp(search.low[-1]):.3g}, so "
            f"error bars may be too small. {advice} To fix the noise, give noise_variance for "
            "each row.",
            ConvergenceWarning,
        )
    elif optimum.slope > _MOST_FINAL_SLOPE:
        warn(
            "The fit did not converge: the log likelihood still has a slope of "
            f"{optimum.slope:.3g}. Try a simpler kernel or more noise, or fit again from kernel_ "
            "and noise_variance_.",
            ConvergenceWarning,
        )
