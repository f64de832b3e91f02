"""How often 95% intervals hold the true attributions, on functions that no kernel of ours drew.

Run it as: python -m benchmarks.calibration
For large tables: python -m benchmarks.calibration --models sparse --rows 2000 20000
"""

import argparse
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd

import gpattr
from benchmarks import fits, scoring, truth
from benchmarks.functions import BACKGROUND_ROWS, NOISE, TUNING
from benchmarks.held_out_functions import HELD_OUT

SETS, FUNCTIONS = {"tuning": TUNING, "held-out": HELD_OUT}, TUNING | HELD_OUT
TRUTHS = {
    "integrated_gradients": truth.integrated_gradients,
    "shapley": truth.shapley,
    "effects": truth.effects,
}
BASELINES = {
    "shared": f"a background of {BACKGROUND_ROWS} training rows that all models share",
    "default": "each model's own default background",
    "mean": "the training mean",
}
_CASE = ["function", "noise", "rows", "seed"]


def reference_of(model):
    """The squared exponential fit that a model's interval score is divided by."""
    return "sparse-se" if model.startswith("sparse") else "se"


def ask(model, question, points, **baseline):
    """The 95% intervals' ends (2, P, D), and the rows and weights that they are measured from."""
    if question == "effects":
        explainer = gpattr.Explainer(model, **baseline)
        curves = [explainer.effect(j, grid, progress=False) for j, grid in enumerate(points.T)]
        ends = np.stack([curve.interval() for curve in curves], axis=-1)
        rows = np.column_stack([curve.baseline_values for curve in curves])
        weights = curves[0].background_weights
    else:
        result = gpattr.explain(model, points, method=question, progress=False, **baseline)
        ends, weights = np.array(result.interval()), result.background_weights
        rows = np.atleast_2d(result.baseline)
    weights = np.full(len(rows), 1 / len(rows)) if weights is None else weights
    return ends, rows.astype(float), weights


@lru_cache
def _truth(name, question, *arrays):
    """The arrays come as tuples, so that fits with one background share the work."""
    return TRUTHS[question](FUNCTIONS[name].f, *map(np.array, arrays))


def measure(name, noise, rows, seed, model, questions, baseline, n_points):
    """One fit, and a record for each question."""
    function = FUNCTIONS[name]
    (X, y), points = function.table(rows, noise, seed), function.points(n_points, seed)
    given = {"shared": {"background": function.background(seed)}, "mean": {"baseline": "mean"}}
    fitted, seconds = fits.timed(model, X, y)
    case = dict(zip(_CASE, (name, noise, rows, seed), strict=True), model=model, seconds=seconds)
    records = []
    for question in questions:
        ends, background, weights = ask(fitted, question, points, **given.get(baseline, {}))
        keys = [tuple(map(tuple, table)) for table in (points, background)]
        expected = _truth(name, question, *keys, tuple(weights))
        coverage = scoring.inside(*ends, expected).mean()
        score = scoring.interval_score(*ends, expected)
        records.append(case | {"question": question, "coverage": coverage, "score": score})
    return records


def measure_or_report(*case):
    """One library's failure on one table should not lose the whole run."""
    try:
        return measure(*case)
    except Exception as error:
        name, noise, rows, seed, model = case[:5]
        table = f"{name} with noise {noise}, {rows} rows and seed {seed}"
        print(f"Left out: {model} failed on {table}: {error!r}\n", flush=True)
        return []


def with_ratios(records):
    """Adds each score's ratio to that of its reference, on the same table and question."""
    keys = [*_CASE, "question", "model"]
    references = pd.MultiIndex.from_frame(
        records[keys].assign(model=records.model.map(reference_of))
    )
    scores = records.set_index(keys).score
    return records.assign(ratio=records.score / scores.reindex(references).array)


def report(title, records, models):
    """A table for one set of functions and one question."""

    def line(label, noise, part):
        own = [part[part.model == model] for model in models]
        coverages = [f"{found.coverage.mean():.1%}" for found in own]
        ratios = [f"{scoring.geometric_mean(found.ratio):.2f}" for found in own]
        return [label, noise, *coverages, *ratios]

    lines = [line(*key, part) for key, part in records.groupby(["function", "noise"], sort=False)]
    lines += [line(f"All, {rows} rows", "", part) for rows, part in records.groupby("rows")]
    lines.append(line("**All**", "", records))
    lowest = records.groupby(["model", "function", "noise"]).coverage.mean().groupby("model").min()
    lines.append(
        ["Lowest", "", *(f"{share:.1%}" for share in lowest.reindex(models)), *[""] * len(models)]
    )
    columns = map(": ".join, product(["Coverage", "Score"], models))
    scoring.print_table(title, ["Function", "Noise", *columns], lines)


def report_seconds(records, models):
    # The median, because a library's first fit pays for importing it.
    seconds = records.pivot_table("seconds", "rows", "model", aggfunc="median").reindex(
        columns=models
    )
    lines = [[rows, *(f"{value:.2f}" for value in line)] for rows, line in seconds.iterrows()]
    scoring.print_table("Median seconds of a fit, on one thread", ["Rows", *models], lines)


def read_options(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    known = f"{', '.join(SETS)}, or single functions such as {', '.join(TUNING)}"
    add("--functions", nargs="+", default=list(SETS), help=known)
    add("--models", nargs="+", choices=fits.MODELS, default=list(fits.MODELS)[:4])
    add("--questions", nargs="+", choices=TRUTHS, default=["integrated_gradients"])
    add("--baseline", choices=BASELINES, default="shared")
    add("--rows", type=int, nargs="+", default=[40, 100, 300])
    add("--noise", type=float, nargs="+", default=[0.0, NOISE], help="in stds of the function")
    add("--points", type=int, default=40, help="to explain with each fit")
    add("--csv", help="a file for the figures of every fit")
    scoring.add_run_options(parser, seeds=[0])
    options = parser.parse_args(arguments)
    if unknown := set(options.functions) - {*SETS, *FUNCTIONS}:
        parser.error(f"--functions takes {known}; got {', '.join(sorted(unknown))}")
    return options


def main(arguments=None):
    options = read_options(arguments)
    models = list(dict.fromkeys([*options.models, *map(reference_of, options.models)]))
    how = tuple(options.questions), options.baseline, options.points
    print(
        f"Coverage of the truth by 95% intervals, measured from {BASELINES[options.baseline]}. The "
        "score is the interval score over one squared exponential fit's, in geometric mean.\n"
    )
    done = []
    for title, functions in SETS.items():
        names = [name for name in functions if {name, title} & set(options.functions)]
        if not names:
            continue
        cases = product(names, options.noise, options.rows, options.seeds, models)
        found = scoring.run(measure_or_report, [(*case, *how) for case in cases], options.jobs)
        done.append(with_ratios(pd.DataFrame([one for fit in found.values() for one in fit])))
        if options.csv:
            pd.concat(done).to_csv(options.csv, index=False)
        for question, records in done[-1].groupby("question", sort=False):
            report(f"{title.capitalize()} functions: {question}", records, models)
    report_seconds(pd.concat(done), models)


if __name__ == "__main__":
    main()
