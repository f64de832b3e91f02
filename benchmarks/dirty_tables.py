"""What copied rows, gross errors, pure noise and uneven noise do to a fit.

Run it as: python -m benchmarks.dirty_tables
"""

import argparse
from itertools import product

import numpy as np

import gpattr
from benchmarks import fits, scoring, truth
from benchmarks.functions import BACKGROUND_ROWS, NOISE, TUNING

FUNCTIONS, POSITIVE_FUNCTIONS = ("two-kinks", "friedman", "ishigami"), ("friedman", "borehole")
FAULTS = "15% copied", "one y × 10", "one y + 10 stds", "2% gross errors"
#: The std of uneven noise, as a share of the function's value.
_RELATIVE_NOISE = 0.15
_PURE_NOISE_TABLES, _PURE_NOISE_FEATURES = 5, 5
_POINTS, _HELD_OUT = 200, 2000


def spoil(X, y, fault, rng):
    """A copy of the table with one of the FAULTS, or with none."""
    y, order = y.copy(), rng.permutation(len(y))
    match fault:
        case "15% copied":
            rows = np.r_[: len(y), order[: round(0.15 * len(y))]]
            return X[rows], y[rows]
        case "one y × 10":
            # A value near zero would hardly move, so take one of middling size.
            y[np.argsort(np.abs(y))[len(y) // 2]] *= 10
        case "one y + 10 stds":
            y[order[0]] += 10 * y.std()
        case "2% gross errors":
            count = max(1, round(0.02 * len(y)))
            y[order[:count]] += rng.choice([-1, 1], count) * rng.uniform(5, 10, count) * y.std()
    return X, y


def _attributions(function, fitted, n_points, seed):
    """The model's Integrated Gradients, and the true ones."""
    points, background = function.points(n_points, seed), function.background(seed)
    weights = np.full(BACKGROUND_ROWS, 1 / BACKGROUND_ROWS)
    result = gpattr.explain(fitted, points, background=background, progress=False)
    return result, truth.integrated_gradients(function.f, points, background, weights)


def attribution_error(name, fault, seed, rows, model):
    function = TUNING[name]
    X, y = spoil(*function.table(rows, NOISE, seed), fault, np.random.default_rng(seed))
    result, expected = _attributions(function, fits.MODELS[model](X, y), _POINTS // 4, seed)
    return scoring.rms(result.mean - expected)


def spread_on_pure_noise(seed, table, rows, model):
    """0 for a flat model, and 1 for one that interpolates."""
    rng = np.random.default_rng([seed, table])
    X, y = rng.standard_normal((rows, _PURE_NOISE_FEATURES)), rng.standard_normal(rows)
    return gpattr.check(fits.MODELS[model](X, y), X, y, progress=False).prediction.std() / y.std()


def by_fifths(prediction, is_inside):
    return [is_inside[rows].mean() for rows in np.array_split(np.argsort(prediction), 5)]


def coverage_under_uneven_noise(name, seed, rows, model):
    """(2, 5): of held-out y and of attributions, from the lowest predictions to the highest."""
    function, rng = TUNING[name], np.random.default_rng(seed)
    X, exact = function.table(rows + _HELD_OUT, 0.0, seed)
    y = exact * (1 + _RELATIVE_NOISE * rng.standard_normal(len(X)))
    fitted = fits.MODELS[model](X[:rows], y[:rows])
    check = gpattr.check(fitted, X[rows:], y[rows:], progress=False)
    result, expected = _attributions(function, fitted, _POINTS, seed)
    return [
        by_fifths(check.prediction, scoring.inside(*check.interval(), check.y)),
        by_fifths(result.prediction, scoring.inside(*result.interval(), expected)),
    ]


def _run(function, options, rows, *axes):
    """The answers, with an axis for each list of arguments."""
    cases = product(*axes, [options.rows or rows], [options.model])
    found = np.array(list(scoring.run(function, cases, options.jobs).values()))
    return found.reshape(*map(len, axes), *found.shape[1:])


def report_faults(options):
    errors = _run(attribution_error, options, 300, FUNCTIONS, [None, *FAULTS], options.seeds)
    ratios = scoring.geometric_mean(errors[:, 1:] / errors[:, :1], axis=-1)
    named = [*zip(FUNCTIONS, ratios, strict=True), ("**All**", scoring.geometric_mean(ratios, 0))]
    lines = [[name, *(f"{ratio:.2f}" for ratio in line)] for name, line in named]
    title = "The attributions' RMS error over that on the clean table, in geometric mean"
    scoring.print_table(title, ["Function", *FAULTS], lines)


def report_pure_noise(options):
    spreads = _run(spread_on_pure_noise, options, 100, options.seeds, range(_PURE_NOISE_TABLES))
    line = [
        spreads.size,
        f"{np.median(spreads):.2f}",
        f"{spreads.max():.2f}",
        np.sum(spreads > 0.5),
    ]
    title = "Pure noise: the std of the training predictions over that of y"
    scoring.print_table(title, ["Tables", "Median", "Largest", "Above 0.5"], [line])


def report_uneven_noise(options):
    found = _run(coverage_under_uneven_noise, options, 300, POSITIVE_FUNCTIONS, options.seeds)
    labels = product(POSITIVE_FUNCTIONS, ["held-out y", "attributions"])
    lines = [
        [*label, *(f"{share:.1%}" for share in shares)]
        for label, shares in zip(labels, found.mean(axis=1).reshape(-1, 5), strict=True)
    ]
    title = f"Noise of {_RELATIVE_NOISE:.0%} of the function: coverage by fifth of the predictions"
    scoring.print_table(title, ["Function", "Of", "Lowest", "2nd", "3rd", "4th", "Highest"], lines)


PARTS = {"faults": report_faults, "pure-noise": report_pure_noise, "uneven": report_uneven_noise}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", choices=fits.MODELS, default="default")
    parser.add_argument("--rows", type=int, help="in place of 300, and of 100 for pure noise")
    scoring.add_run_options(parser, seeds=[0, 1])
    options = parser.parse_args(arguments)
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
