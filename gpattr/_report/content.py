"""Everything that a report's page shows, gathered for its template."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpattr._background.reach import points_for
from gpattr._explain.forecast import forecast
from gpattr._models.description import describe_kernel, describe_table
from gpattr._models.kernel_estimator import KernelEstimator
from gpattr._posterior import Logarithm
from gpattr._report import live_model, sentences
from gpattr._report.analysis import Analysis
from gpattr._report.charts import Estimate
from gpattr._report.controls import Control, controls_of, most_central, typical_settings
from gpattr._report.listing import Listing
from gpattr._report.profiler import Profiler, estimate_of
from gpattr._report.sections import OutputSections, Section, chart_of, check_section
from gpattr._report.sentences import Verdict
from gpattr._report.subject import Subject
from gpattr._report.testing import Test, test_of
from gpattr._results.text import count, printable, value_text
from gpattr._support.errors import silenced
from gpattr._support.progress import Progress
from gpattr._support.types import Array
from gpattr._support.version import VERSION

N_STEPS = 5


def content_of(subject: Subject, shows_rows: bool, n_threads: int | None, bar: Progress) -> Section:
    controls = controls_of(subject)
    analysis = Analysis(subject.posterior, controls, n_threads)
    test = test_of(subject, n_threads)
    bar.advance()
    model, why_fixed = _live_model(subject, shows_rows)
    listing = Listing.of(subject, with_centres=model is not None) if shows_rows else None
    rows = _rows(subject, controls, analysis, listing) if listing and listing.labels else None
    bar.advance()
    seen = list((rows["settings"] if rows else np.empty((0, len(controls)))).T)
    outputs, dependent = _outputs(subject, controls, analysis, seen, bar)

    central = most_central(controls, rows["settings"]) if rows else None
    start = (
        rows["settings"][central] if rows and central is not None else typical_settings(controls)
    )
    profiler = Profiler.of(subject, controls, start)
    for k, output in enumerate(outputs):
        traces = zip(controls, profiler.grids, profiler.traces[k], strict=True)
        output["traces"] = [
            chart_of(c, grid, profiler.axes[k], {"": own}) for c, grid, own in traces
        ]
    bar.advance()

    script = rows and {"rows": rows["script"], "start": central}
    if model is not None:
        script = (script or {"start": None}) | profiler.for_script() | {"model": model}
    verdicts = _verdicts(subject, test)
    return {
        "targets": subject.targets,
        "warnings": [verdict.text for verdict in verdicts if verdict.is_warning],
        "trust": [verdict.text for verdict in verdicts if not verdict.is_warning],
        "test": test,
        "checks": [
            check_section(found, subject.unit_of(k), shows_rows)
            for k, found in enumerate(test.checks)
        ],
        "outputs": outputs,
        "dependent": dependent,
        "controls": controls,
        "profiler": profiler,
        "why_fixed": why_fixed,
        "rows": rows,
        "central": central,
        "is_run": subject.posterior.trials is not None,
        "script": script,
        "has_intervals": profiler.forecasts[0].ends is not None,
        "method": _method(subject) | analysis.description(),
    }


def _outputs(
    subject: Subject, controls: list[Control], analysis: Analysis, seen: list[Array], bar: Progress
) -> tuple[list[Section], list[str]]:
    """With the sets of inputs that vary together."""
    shares, independent = analysis.shares()
    bar.advance()
    effects, outputs = list(map(analysis.effect, controls)), []
    for k, title in enumerate(subject.titles):
        own, unit = shares.output(k), subject.unit_of(k)
        sections = OutputSections(title, unit, controls, seen)
        ranking = sections.shares(own)
        curves = [(grid, Estimate.of(effect.output(k))) for grid, effect in effects]
        charts = list(sections.effects(curves, ranking["order"]))
        pairs = [
            sections.pair(pair, Estimate.of(pair.effect.output(k)), independent.output(k))
            for pair in analysis.strongest_pairs(independent, k)
        ]
        summary = [*sentences.what_matters(title, controls, own.shapley), charts[0]["text"]]
        if _is_flat(subject, k):
            summary = [f"No input has a clear effect on the predicted {title}."]
        noise = [sentences.noise_of(subject, k), *sentences.rows_counting_less(subject, k)]
        noise += sentences.unknown_limits(subject, k)
        outputs.append(
            {"title": title, "unit": unit, "summary": summary, "noise": list(filter(None, noise))}
            | {"shares": ranking["rows"], "effects": charts, "pairs": pairs}
        )
    bar.advance()
    return outputs, [sentences.joined(list(map(printable, own))) for own in shares.dependent]


def _is_flat(subject: Subject, output: int) -> bool:
    diagnostics = subject.posterior.diagnostics
    return bool(diagnostics and diagnostics.for_output(output).found_nothing)


def _verdicts(subject: Subject, test: Test) -> list[Verdict]:
    found = [
        Verdict(f"The fit found nothing: the inputs predict {title} no better than chance.", True)
        for k, title in enumerate(subject.titles)
        if _is_flat(subject, k)
    ]
    if (trials := subject.posterior.trials) and trials.is_stand_in:
        found.append(Verdict(f"The optimiser has no model to read, so this is {trials.origin}."))
    if n_outside := subject.n_outside:
        far = f"Of the rows given, {n_outside:,} lie far outside all that the model was trained on"
        found.append(Verdict(f"{far}, so their predictions are guesses. Check their units.", True))
    for k, check in enumerate(test.checks):
        found += sentences.trust_in(check, subject.targets[k], subject.unit_of(k))
    if not test.checks:
        untested = "The model has not been tested, so nothing here shows that it is right."
        found.append(Verdict(f"{untested} {test.method}", True))
    return found


def _live_model(subject: Subject, shows_rows: bool) -> tuple[Section | None, str]:
    """Or else why the curves are fixed."""
    if not shows_rows:
        return None, "This report was made without the rows that the model needs in order to run."
    try:
        return live_model.export(subject.posterior), ""
    except live_model.NotLive as reason:
        return None, f"The page cannot run this model, because {printable(reason)}."


def _rows(
    subject: Subject, controls: list[Control], analysis: Analysis, listing: Listing
) -> Section:
    posterior, positions = subject.posterior, [control.position for control in controls]
    settings = np.column_stack([c.settings_of(listing.values[:, c.position]) for c in controls])
    with silenced():
        table = points_for(posterior, listing.values)
        predicted = list(map(estimate_of, forecast(posterior, table)))
    explained, attributions = analysis.waterfalls(listing.values)
    cells = [
        [_cell(c, setting, row[c.position]) for c, setting in zip(controls, own, strict=True)]
        for row, own in zip(listing.values, settings, strict=True)
    ]
    waterfalls = [
        {
            "base": float(attributions.output(k).base_value[0]),
            "steps": _rounded(Estimate.of(attributions.output(k)).at((..., positions))),
            "ends": _rounded(own.at(explained)),
        }
        for k, own in enumerate(predicted)
    ]
    observed = [["" if y != y else value_text(y, 10) for y in row] for row in listing.observed]
    each = zip(cells, observed, *(own.texts for own in predicted), strict=True)
    marked = zip(listing.labels, table.is_outside, strict=True)
    labels = [f"{label} (far outside the data)" if is_far else label for label, is_far in marked]
    lines = zip(labels, ([*a, *b, *rest] for a, b, *rest in each), strict=True)
    # An exact GP holds all that it has seen, so other rows of X say nothing of where its data are.
    is_exact = all(part.observation.row_noise is not None for part in posterior.components)
    known = listing.is_held | (not is_exact)
    return {
        "settings": settings,
        "lines": list(lines),
        "labels": labels,
        "explained": explained,
        "n_given": len(subject.values),
        "n_listed": len(listing.positions),
        "script": {
            "settings": [[None if x != x else x for x in row] for row in settings.tolist()],
            "known": np.flatnonzero(known).tolist(),
            "explained": explained,
            "waterfalls": waterfalls,
        },
    }


def _cell(control: Control, setting: float, cell: Any) -> str:
    return value_text(cell) if np.isnan(setting) else control.text(setting)


def _rounded(estimate: Estimate) -> list[Any]:
    """The mean and any ends along the last axis, without digits far below the usual interval."""
    values = np.stack(estimate.known, axis=-1)
    size = np.median(np.ptp(values, axis=-1)) or 1e-3 * np.abs(values).max() or 1
    return np.round(values, 5 - int(np.floor(np.log10(size)))).tolist()


def _method(subject: Subject) -> Section:
    origin = subject.origin
    return {
        "left_out": {printable(name): printable(why) for name, why in origin.left_out.items()},
        "notes": list(map(printable, origin.notes)),
        "model": [printable(origin.wording(line)) for line in _model_lines(subject)],
        "command": printable(origin.command),
        "version": VERSION,
    }


def _model_lines(subject: Subject) -> Iterator[str]:
    fitted, posterior = subject.fitted, subject.posterior
    library, size = type(fitted).__module__.partition(".")[0], posterior.components[0].basis.centres
    built = f", and is built on {count(len(size), 'row')}" if len(size) else ""
    name = (
        posterior.trials.origin if posterior.trials else f"a {type(fitted).__name__} from {library}"
    )
    yield f"The model is {name}{built}."
    if isinstance(posterior.link, Logarithm):
        yield "It was fitted to the logarithm of the target."
    is_own = isinstance(fitted, KernelEstimator)
    yield from describe_kernel(fitted, posterior) if is_own else describe_table(fitted, posterior)
