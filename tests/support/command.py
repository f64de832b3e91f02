"""A small table of houses, and the command run in this process."""

import contextlib
import io
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from gpattr._cli import main

FEATURES = ["floor area", "age", "kind"]
#: For tests of ``gpattr fit`` that are not about its default. It is `regression.by_likelihood()`.
QUICK = ["--kernel=se", "--draws=1"]


def without(flag, arguments):
    return [argument for argument in arguments if not str(argument).startswith(f"{flag}=")]


def houses(n_rows=60):
    rng = np.random.default_rng(0)
    area, age = rng.uniform(30, 2500, n_rows).round(1), rng.integers(0, 90, n_rows)
    kind = rng.choice(["flat", "house", "café"], n_rows)
    price = 400 * np.sin(area / 700) - 3 * age + 100 * (kind == "house") + rng.normal(0, 20, n_rows)
    columns = {"floor area": area, "age": age, "kind": kind, "price": price.round(2)}
    return pd.DataFrame({"id": [f"{i:04d}" for i in range(n_rows)], **columns})


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main(list(map(str, arguments)))
    return Outcome(code, out.getvalue(), err.getvalue())


def succeeds(*arguments):
    outcome = command(*arguments)
    assert outcome.code == 0, outcome.err
    return outcome


def refusal(*arguments):
    """The error, without the notes before it."""
    outcome = command(*arguments)
    assert outcome.code == 1, outcome
    return outcome.err[outcome.err.index("gpattr: error: ") :].rstrip()


def complaint(*arguments):
    """The error, or else the note that names the first gap."""
    outcome = command(*arguments)
    assert outcome.code == 1 or "have a gap, and are kept" in outcome.err, outcome
    return outcome.err


def explained(model, points, *flags):
    target = model.parent / "explained.parquet"
    succeeds("explain", model, points, "-o", target, *flags)
    return pd.read_parquet(target)


def assert_holds(table, result):
    """Batches may be cut differently, which changes only the rounding."""
    names = result.feature_names
    assert_allclose(table[[f"{name}_mean" for name in names]], result.mean, rtol=0, atol=1e-9)
    assert_allclose(table["prediction"], result.prediction, rtol=0, atol=1e-9)
    if result.uncertainty != "none":
        assert_allclose(table[[f"{name}_std" for name in names]], result.std, rtol=0, atol=1e-7)
