"""Run the benchmarks, and write a table and a plot.

Cases on real data need GPATTR_DATA, a folder of UCI data sets. A peer that is not installed is
skipped by name. A missed target is reported, and does not change the exit status.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
#: These override OpenBLAS's own choice of kernels, which would slow the peers and dgemm.
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_NEEDED = ("pytest_benchmark", "matplotlib", "psutil")


def fair_environment(inherited):
    return {k: v for k, v in inherited.items() if k not in _BLAS_OVERRIDES} | _ONE_THREAD


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer sizes and rounds")
    parser.add_argument("-k", default="", metavar="WORDS", help="choose cases, as in pytest")
    parser.add_argument(
        "--out", type=Path, default="benchmark-results", help="the folder (default: %(default)s)"
    )
    options = parser.parse_args(arguments)
    if absent := [name for name in _NEEDED if importlib.util.find_spec(name) is None]:
        parser.error(f'{", ".join(absent)} not installed. Run: pip install -e ".[bench]"')

    options.out.mkdir(parents=True, exist_ok=True)
    raw, table, plot = (options.out / f"results.{ending}" for ending in ("json", "md", "png"))
    # Figures from an earlier run must not pass for this one's.
    for path in (raw, table, plot):
        path.unlink(missing_ok=True)
    choice = ["--quick"] * options.quick + ["-k", options.k] * bool(options.k)
    pytest = [sys.executable, "-m", "pytest", str(Path(__file__).parent), "--benchmark-quiet"]
    status = subprocess.run(
        [*pytest, f"--benchmark-json={raw}", *choice], env=fair_environment(os.environ)
    ).returncode
    if not raw.is_file() or not raw.stat().st_size:
        print("No case ran, so there is no report.", file=sys.stderr)
        return status or 1

    from benchmarks import figure, report
    from benchmarks.records import Run

    run = Run.from_json(json.loads(raw.read_text(encoding="utf-8")))
    text = report.markdown(run, choice)
    table.write_text(text, encoding="utf-8")
    figure.draw(run).savefig(plot, dpi=120)
    print(f"\n{text}\nSaved {table} and {plot}")
    return status


if __name__ == "__main__":
    sys.exit(main())
