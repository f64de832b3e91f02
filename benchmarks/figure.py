"""A run as one figure: the peers, the sweeps, memory and the cost model."""

from matplotlib.figure import Figure

from benchmarks import cost_model
from benchmarks.report import duration

#: From Okabe and Ito's palette, which survives colour blindness.
_BLUE, _ORANGE, _GREY = "#0072B2", "#D55E00", "#666666"
_STYLES = {"means": (_BLUE, "o"), "variances": (_ORANGE, "s")}


def draw(run):
    figure = Figure(figsize=(15, 8.5), layout="constrained")
    peers, memory, model, *sweeps = figure.subplots(2, 3).flat
    _peers(peers, run)
    _memory(memory, run.section("Memory"))
    _cost_model(model, run)
    for ax, name in zip(sweeps, cost_model.SWEEPS, strict=True):
        _sweep(ax, name, run.section(name))
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_visible(ax.has_data())
        if ax.get_legend_handles_labels()[0]:
            ax.legend(frameon=False)
    title = f"gpattr on one thread, against the training mean: {run.setting.get('hardware', '')}"
    figure.suptitle(title, parse_math=False)
    return figure


def _peers(ax, run):
    best = {}
    for case in run.section("Peers"):
        if (case.title, case.rows, case.features) == ("Squared-exponential means", 512, 10):
            for timing in case.timings:
                name = timing.name + " *" * timing.note.startswith("Another quantity")
                best[name] = min(timing.each, best.get(name, timing.each))
    if not best:
        return
    for name in sorted(best, key=best.get, reverse=True):
        ax.plot(best[name], name, "o", color=_BLUE if name == "gpattr" else _GREY)
        offset = {"xytext": (7, 0), "textcoords": "offset points", "va": "center"}
        ax.annotate(duration(best[name]), (best[name], name), **offset)
    ax.set(xscale="log", xlim=(min(best.values()) / 2, max(best.values()) * 10))
    ax.set(title="Means, 512 rows × 10 features", xlabel="seconds a point (* another quantity)")


def _sweep(ax, name, cases):
    lines = {}
    for case in cases:
        for timing in case.timings:
            x = {"Training rows": case.rows, "Features": case.features}.get(name, timing.points)
            lines.setdefault(timing.name, []).append((x, timing.each))
    for label, line in lines.items():
        colour, marker = _STYLES.get(label, (_GREY, "^"))
        ax.loglog(*zip(*sorted(line), strict=True), marker=marker, color=colour, label=label)
    ax.set(title=f"Time by {name.lower()}", xlabel=name.lower(), ylabel="seconds a point")


def _memory(ax, cases):
    if not cases:
        return
    labels = [f"{c.size}, {c.timings[0].points:,} {c.timings[0].name}" for c in cases]
    peak, working = ([c.memory[part] / 1e6 for c in cases] for part in ("peak", "working"))
    ax.barh(labels, peak, color="#CCCCCC", label="whole process")
    ax.barh(labels, working, color=_BLUE, label="working memory")
    ax.invert_yaxis()
    ax.set(title="Peak memory", xlabel="MB")


def _cost_model(ax, run):
    for fit in cost_model.fits(run):
        if style := _STYLES.get(work := fit.name.removeprefix("Time of ")):
            ax.loglog(fit.measured, fit.predicted, style[1], color=style[0], label=work)
    if ax.has_data():
        ax.plot(ax.get_xlim(), ax.get_xlim(), color=_GREY, linewidth=0.8)
    ax.set(title="Cost model", xlabel="measured seconds", ylabel="predicted seconds")
