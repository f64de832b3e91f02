"""How ``gpattr explain`` streams: its peak memory, and its rate beside the in-memory one.

Run ``python benchmarks/streaming.py``. It needs the files extra and about 1 GB of scratch space
(3 GB with ``--formats csv``). The model has 512 rows and 10 features; means only, one thread.
"""

import argparse
import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import gpattr
from gpattr._cli import main as command
from gpattr.kernels import SquaredExponential

FEATURES = [f"x{i}" for i in range(10)]

# A child's peak starts from its parent's size, so a small process has to stand in between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def fitted_model():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((512, len(FEATURES)))
    model = gpattr.GaussianProcess(SquaredExponential(2.5), noise_variance=0.01, optimize=False)
    return model.fit(X, np.sin(X).sum(axis=1))


def write_points(points, path):
    """Write as other programs do: with their defaults, which suit no reader in particular."""
    if path.suffix == ".npy":
        np.save(path, points)
        return
    table = pa.table(list(points.T), names=FEATURES)
    (pa.csv.write_csv if path.suffix == ".csv" else pa.parquet.write_table)(table, path)


def arguments(folder, form):
    files = [folder / "model.gpattr", folder / f"points.{form}", "-o", folder / f"out.{form}"]
    return ["explain", *map(str, files), "--baseline=mean", "--uncertainty=none", "--threads=1"]


def peak_megabytes(folder, form):
    launch = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "gpattr"]
    peak = int(subprocess.check_output([*launch, *arguments(folder, form)]))
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_times(model, points, folder, form, repeats):
    """In memory, from file to file, and the latter with Python's start-up; taking turns."""
    explainer = gpattr.Explainer(model, "mean", uncertainty="none", n_threads=1)
    flags = arguments(folder, form)

    def here():
        with contextlib.redirect_stderr(io.StringIO()) as messages:
            assert command(flags) == 0, messages.getvalue()

    def in_new_process():
        subprocess.run([sys.executable, "-m", "gpattr", *flags], check=True, capture_output=True)

    times = []
    for _ in range(repeats):
        for work in (lambda: explainer(points, progress=False), here, in_new_process):
            (folder / f"out.{form}").unlink(missing_ok=True)
            times.append(seconds(work))
    return np.reshape(times, (repeats, 3)).min(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="of the larger table")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--formats", nargs="+", choices=("parquet", "csv", "npy"), default=["parquet"]
    )
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    model = fitted_model()
    points = np.random.default_rng(1).standard_normal((args.rows, len(FEATURES)))
    for form in args.formats:
        with tempfile.TemporaryDirectory() as name:
            folder, peaks = Path(name), []
            gpattr.save(model, folder / "model.gpattr")
            for n_rows in (args.rows // 10, args.rows):
                write_points(points[:n_rows], folder / f"points.{form}")
                peaks.append(peak_megabytes(folder, form))
                print(f"{form}: peak memory at {n_rows:,} rows: {peaks[-1]:.0f} MB", flush=True)
            print(f"{form}: ratio of the peaks: {peaks[1] / peaks[0]:.2f}", flush=True)
            memory, files, whole = best_times(model, points, folder, form, args.repeats)
        print(f"{form}: in memory: {args.rows / memory:,.0f} points a second")
        for label, taken in (("file to file", files), ("with start-up", whole)):
            print(
                f"{form}: {label}: {args.rows / taken:,.0f} a second, {memory / taken:.0%} of that"
            )


if __name__ == "__main__":
    main()
