"""A run as Markdown."""

import shlex

from benchmarks import cost_model

WORKING_MEMORY_LIMIT = 200e6

_METHOD = """\
Sizes are training rows × features. The default call has no options. Unless a case says otherwise,
it uses one thread, and any other case uses standard normal inputs, a squared exponential of length
scale 2.5, and `baseline="mean"`. The sides of a case
run in turn, round after round, and each keeps its best time. Compare times within a case, since a
machine's speed drifts between cases. An error is the largest one, as a share of the largest value.
It is taken against the NumPy reference, or for another quantity against its own exact value."""

_COMPARISONS = (
    "The default call",
    "Peers",
    "The default background",
    "Fitted kernels",
    "Shapley values",
    "Other questions",
    "Compression",
    "Fitting",
    "Threads",
    "Importance",
    "Background",
    "Instruction sets",
    "Path length",
    "Far points",
    "The paper's data",
)


def markdown(run, options=()):
    command = shlex.join(["python", "-m", "benchmarks", *options])
    sections = {
        "Setting": _table(["", ""], [("command", f"`{command}`"), *run.setting.items()]),
        "Targets": _targets(run),
        **{name: _comparison(run.section(name)) for name in _COMPARISONS},
        **{name: _sweep(run.section(name)) for name in cost_model.SWEEPS},
        "Memory": _memory(run.section("Memory")),
        "Cost model": _cost_model(run),
        "Not measured": _table(["Case", "Why"], list(run.not_measured.items())),
    }
    parts = [f"## {name}\n\n{text}" for name, text in sections.items() if text]
    return "\n\n".join(["# gpattr benchmarks", _METHOD, *parts, "![Plots](results.png)"]) + "\n"


def duration(seconds):
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{_number(seconds / size)} {unit}"
    return f"{_number(seconds)} s"


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _megabytes(count):
    return f"{count / 1e6:,.0f} MB"


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows] if rows else []
    cells = [[" ".join(str(cell).split()).replace("|", r"\|") for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _targets(run):
    rows = []
    for case in sorted(run.cases, key=lambda case: case.section != _COMPARISONS[0]):
        for target in case.targets:
            sign, floor = "≤" if target.measure == "time" else "≥", target.floor
            rows.append(
                [
                    target.work,
                    case.size,
                    f"{target.measure} ÷ {target.against}",
                    _number(target.ratio(case)),
                    f"{sign} {target.bound:g}",
                    target.verdict(case, target.bound),
                    "" if floor is None else f"{sign} {floor:g}: {target.verdict(case, floor)}",
                ]
            )
    if cases := run.section("Memory"):
        most = max(case.memory["working"] for case in cases)
        verdict = "met" if most < WORKING_MEMORY_LIMIT else "missed"
        limit = f"< {_megabytes(WORKING_MEMORY_LIMIT)}"
        rows.append(["Working memory", "all", "largest", _megabytes(most), limit, verdict, ""])
    return _table(["Work", "Size", "Ratio", "Measured", "Target", "Result", "Floor"], rows)


def _comparison(cases):
    rows = []
    for case in cases:
        for timing in case.timings:
            is_first = timing is case.timings[0]
            rows.append(
                [
                    f"{case.title}, {case.size}" if is_first else "",
                    timing.name,
                    duration(timing.each) + (" a point" if timing.points != 1 else ""),
                    _number(timing.each / case.timings[0].each),
                    "" if timing.error is None else f"{timing.error:.1e}",
                    timing.note,
                ]
            )
    return _table(["Case", "Side", "Time", "÷ first side", "Error", "Note"], rows)


def _sweep(cases):
    names = list(dict.fromkeys(timing.name for case in cases for timing in case.timings))
    rows = []
    for case in cases:
        times = {timing.name: duration(timing.each) for timing in case.timings}
        points = f", {case.timings[0].points:,} points" if case.section == "Points" else ""
        rows.append([case.size + points, *(times.get(name, "") for name in names)])
    return _table(["Size", *(f"{name}, a point" for name in names)], rows)


def _memory(cases):
    rows = [
        [case.size, f"{case.timings[0].points:,}", case.timings[0].name]
        + [_megabytes(case.memory[part]) for part in ("peak", "arrays", "working")]
        for case in cases
    ]
    return _table(["Size", "Points", "Work", "Process peak", "Input and output", "Working"], rows)


def _cost_model(run):
    parts = []
    for fit in cost_model.fits(run):
        show = duration if fit.unit == "seconds" else _megabytes
        rows = [
            [*(f"{n:,.0f}" for n in size), show(measured), show(model), f"{model / measured:.2f}"]
            for size, measured, model in zip(fit.sizes, fit.measured, fit.predicted, strict=True)
        ]
        parts.append(f"{fit.name}, in {fit.unit}: `{fit.formula}`")
        parts.append(_table(["N", "D", "P", "Measured", "Predicted", "Ratio"], rows))
    key = (
        "For P points, N rows and D features, on one thread. Input and output add 8·P·(2·D + 1) "
        "bytes for means, and 8·P·(3·D + 1) with variances."
    )
    return "\n\n".join([key, *parts]) if parts else ""
