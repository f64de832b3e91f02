"""One row a call, as in a service, and ``gpattr explain`` for each kind of column.

Run it as: python -m benchmarks.serving
It needs the extras files and pandas, and uses one thread.
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import gpattr
from benchmarks.timing import seconds_of
from gpattr._cli import main as command
from gpattr.kernels import SquaredExponential

#: The three values that a ninth column takes.
KINDS = {
    "numbers": [0.5, 1.5, 2.5],
    "text": ["flat", "house", "barn"],
    "text, of which a third is gaps": ["flat", "house", None],
    "whole numbers as levels": pd.Categorical([1, 2, 3]),
    "dates as levels": pd.Categorical(pd.date_range("2020", periods=3)),
}


def table(kind, n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((n_rows, 8))).add_prefix("x")
    codes = rng.integers(0, 3, n_rows)
    y = X["x0"].abs() + np.sin(X["x1"] * X["x2"]) + codes + rng.normal(0, 0.1, n_rows)
    return X.assign(kind=pd.Series(KINDS[kind]).array.take(codes)), y


def smooth_fit(kind):
    model = gpattr.GaussianProcess(SquaredExponential(2.5), noise_variance=0.01, optimize=False)
    return model.fit(*table(kind, 250))


def best_of(count, *works):
    return np.min([list(map(seconds_of, works)) for _ in range(count)], axis=0)


def batch(kind, n_rows, folder):
    """Seconds from Parquet to Parquet and in memory, for means from one baseline."""
    model, points = smooth_fit(kind), table(kind, n_rows)[0]
    gpattr.save(model, folder / "model")
    points.to_parquet(folder / "in.parquet")
    files = [folder / "model", folder / "in.parquet", "-o", folder / "out.parquet"]
    flags = ["--baseline=mean", "--uncertainty=none", "--threads=1"]
    explainer = gpattr.Explainer(model, "mean", uncertainty="none", n_threads=1)

    def from_files():
        with contextlib.redirect_stderr(io.StringIO()) as messages:
            assert command(["explain", *map(str, files), *flags]) == 0, messages.getvalue()

    return best_of(3, from_files, lambda: explainer(points, progress=False))


def one_call(model):
    """Seconds from a list of one dict to JSON, with error bars."""
    explainer = gpattr.Explainer(model, n_threads=1)
    request = table("text", 1)[0].to_dict("records")
    return best_of(50, lambda: json.dumps(explainer(request).to_dict()))[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=600_000)
    n_rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        for kind in KINDS:
            files, memory = batch(kind, n_rows, Path(folder))
            print(
                f"{kind}: {files:.2f} s, or {files / memory:.2f} times that in memory", flush=True
            )
    default = gpattr.GaussianProcess().fit(*table("text", 250))
    for title, model in ("one squared exponential", smooth_fit("text")), ("the default", default):
        print(f"One row a call, {title}: {1e3 * one_call(model):.2f} ms")


if __name__ == "__main__":
    main()
