"""Held-out error on real tables of 250 training rows, as a ratio to gradient boosting's.

Run it as: GPATTR_DATA=folder python -m benchmarks.real_tables
"""

import argparse
from itertools import product

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import GroupKFold

import gpattr
from benchmarks import fits, scoring
from benchmarks.tables import KEPT_OUT, MAIN, TRAINING_ROWS, copy_labels, split

#: Clean tables favour trees that see every feature, and noisy ones favour more random trees.
_TREES = (
    {"max_depth": 2, "min_samples_leaf": 2},
    {"max_depth": 4, "min_samples_leaf": 2},
    {"max_depth": 6, "min_samples_leaf": 5, "max_features": 0.4},
)
_RATE, _MOST_TREES, _FOLDS = 0.05, 500, 4


def boosting(X, y):
    """The kind and number of trees are chosen by cross-validation, with copies in one fold."""

    def fit(rows, trees, rate, count):
        options = {"learning_rate": rate, "n_estimators": count, "subsample": 0.6, **trees}
        return GradientBoostingRegressor(random_state=0, **options).fit(X[rows], y[rows])

    errors = np.zeros((len(_TREES), _MOST_TREES))
    for train, test in GroupKFold(_FOLDS).split(X, groups=copy_labels(X)):
        for error, trees in zip(errors, _TREES, strict=True):
            stages = fit(train, trees, _RATE, _MOST_TREES).staged_predict(X[test])
            error += [np.sum((prediction - y[test]) ** 2) for prediction in stages]
    kind, last = np.unravel_index(errors.argmin(), errors.shape)
    # Smaller steps are a little better, and affordable once.
    return fit(slice(None), _TREES[kind], _RATE / 2, 2 * (last + 1))


def boosting_error(table, seed, rows=TRAINING_ROWS):
    X, y, X_test, y_test = split(table, seed, rows)
    return scoring.rms(boosting(X, y).predict(X_test) - y_test)


def measure(table, seed, rows, model):
    """The held-out RMS error, the coverage of y by 95% intervals, and the fit's seconds."""
    X, y, X_test, y_test = split(table, seed, rows)
    fitted, seconds = fits.timed(model, X, y)
    report = gpattr.check(fitted, X_test, y_test, progress=False)
    return report.rmse, report.coverage, seconds


def _cells(found):
    """From (cases, models, 3): the ratio, the coverage and the seconds."""
    ratios, means = scoring.geometric_mean(found[..., 0], axis=0), found.mean(axis=0)
    for ratio, (_, coverage, seconds) in zip(ratios, means, strict=True):
        yield from (f"{ratio:.3f}", f"{coverage:.1%}", f"{seconds:.1f}")


def report(title, tables, options):
    cases = list(product(tables, options.seeds, [options.rows]))
    shape = len(tables), len(options.seeds)
    errors = np.reshape(list(scoring.run(boosting_error, cases, options.jobs).values()), shape)
    cases = [(*case, model) for case in cases for model in options.models]
    found = np.reshape(list(scoring.run(measure, cases, options.jobs).values()), (*shape, -1, 3))
    found[..., 0] /= errors[..., None]
    lines = [
        [table, f"{scoring.geometric_mean(error):.4g}", *_cells(own)]
        for table, error, own in zip(tables, errors, found, strict=True)
    ]
    lines.append(["**All**", "", *_cells(np.concatenate(found))])
    columns = product(options.models, ["RMSE ratio", "coverage", "seconds"])
    scoring.print_table(title, ["Table", "Boosting's RMSE", *map(": ".join, columns)], lines)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=MAIN + KEPT_OUT, default=MAIN + KEPT_OUT)
    parser.add_argument("--models", nargs="+", choices=fits.MODELS, default=["default", "se"])
    parser.add_argument("--rows", type=int, default=TRAINING_ROWS, help="to train on")
    scoring.add_run_options(parser, seeds=[0, 1, 2])
    options = parser.parse_args(arguments)
    print("Errors and their ratios are averaged geometrically, and the rest arithmetically.\n")
    for title, group in ("Tuning tables", MAIN), ("Tables kept out of tuning", KEPT_OUT):
        if tables := [table for table in group if table in options.tables]:
            report(title, tables, options)


if __name__ == "__main__":
    main()
