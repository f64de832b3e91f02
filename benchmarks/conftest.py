"""The quick mode, the `race` fixture, and what the report needs beside the timings."""

import contextlib
import dataclasses
import importlib.metadata
import io
import os
import platform
import time

import pytest

import gpattr
from benchmarks.records import Case
from benchmarks.timing import interleave

_PEERS = ("scikit-learn", "torch", "gpytorch", "captum", "shap", "shapiq")
_BEGAN = time.perf_counter()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="fewer sizes and rounds")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def _rounds(config):
    return 3 if config.getoption("quick") else 9


@pytest.fixture
def race(benchmark, pytestconfig):
    """Time sides on a problem, and record them with their targets. Slow cases cap the rounds."""

    def run(section, title, problem, sides, targets=(), most_rounds=100, finish=None):
        timings = interleave(benchmark, sides, min(_rounds(pytestconfig), most_rounds))
        case = Case(section, title, *problem.X.shape, timings, list(targets))
        if finish is not None:
            finish(case)
        benchmark.group = section
        benchmark.extra_info.update(dataclasses.asdict(case))
        wrong = [timing for timing in timings if timing.is_wrong]
        assert not wrong, f"{wrong[0].name} has an error of {wrong[0].error:.1e}"

    return run


def pytest_benchmark_update_json(config, output_json):
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        gpattr.show_config()
    ours = {k: v.strip() for k, v in (s.split(":", 1) for s in shown.getvalue().splitlines())}
    versions = {d.name.lower(): d.version for d in importlib.metadata.distributions()}
    processor = output_json["machine_info"]["cpu"].get("brand_raw", platform.machine())
    output_json["setting"] = {
        "hardware": f"{processor}, {os.cpu_count()} logical CPUs",
        "system": f"{platform.system()} {platform.machine()}",
        **ours,
        "peers": ", ".join(f"{name} {versions.get(name, 'not installed')}" for name in _PEERS),
        "rounds": f"{_rounds(config)}, fewer in cases that take seconds",
        "duration": f"{time.perf_counter() - _BEGAN:.0f} s",
    }
    reports = config.pluginmanager.get_plugin("terminalreporter").stats
    skipped = {r.head_line: r.longrepr[2] for r in reports.get("skipped", [])}
    broken = reports.get("failed", []) + reports.get("error", [])
    output_json["not_measured"] = skipped | {r.head_line: "Failed: see pytest." for r in broken}
