"""``gpattr explain``."""

import hashlib
import os
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._cli.cluster import explain_dataset
from gpattr._cli.console import say
from gpattr._cli.explainers import build_explainer, chosen_pairs, input_paths, open_points
from gpattr._cli.figures import RowPlot, import_plot
from gpattr._cli.files.binary import ParquetTable
from gpattr._cli.files.features import FeatureReader, Rows
from gpattr._cli.files.folders import parquet_parts
from gpattr._cli.files.names import quoted_list
from gpattr._cli.files.writers import output_format
from gpattr._cli.marks import find_marks, report_outside
from gpattr._cli.overwriting import (
    require_own_attributions,
    require_own_model,
    require_own_plot,
    require_own_rejects,
)
from gpattr._cli.paths import check_outputs, require_not_inputs
from gpattr._cli.questions import Question
from gpattr._cli.rejects import gather, report_rejects
from gpattr._cli.streaming import PartitionWriter, output_schema, write_attributions
from gpattr._cli.tables import (
    PointReading,
    read_options,
    report_reading,
    report_skipped,
    require_rows,
)
from gpattr._inputs.levels import UnknownLevels
from gpattr._posterior import Posterior
from gpattr._posterior.observation import IDENTITY
from gpattr._results.labels import method_title, named_units
from gpattr._results.result import why_no_variance
from gpattr._results.wide import WideColumns
from gpattr._storage import save
from gpattr._support.errors import ExtrapolationWarning
from gpattr._support.progress import Progress

#: A cluster run may be continued with other values of these. Every other flag must stay the same.
_MAY_CHANGE = (
    *("points", "output", "scheduler", "save_model", "force", "argv"),
    *("threads", "device", "progress", "target_names"),
)


def run(args: Namespace) -> None:
    _check_flags(args)
    require_own_model(args, args.save_model)
    require_own_plot(args)
    require_own_rejects(args)
    reading = PointReading(read_options(args), args.keep, args.drop)
    posterior, reader = open_points(args, reading)
    if args.scheduler is None:
        require_own_attributions(args, args.output, output_format(args.output), reader.file.names)
    explainer = build_explainer(args, posterior)
    categories = [f.name for f in posterior.encoding.features if f.levels is not None]
    if args.gradient and categories:
        say(f"note: a category has no slope, so the columns of {quoted_list(categories)} hold NaN")
    pairs = None if args.interactions is None else chosen_pairs(args, explainer)
    question = Question(explainer, args.gradient, pairs)
    plot = RowPlot(args, question) if args.plot else None
    has_gaps, outside = find_marks(
        _readers(args, reading, reader, posterior), posterior, bool(args.rejects)
    )
    report_outside(outside)
    warnings.simplefilter("ignore", ExtrapolationWarning)  # Each batch would repeat it.
    columns = WideColumns(
        args.row_numbers, args.interval, args.prob_positive, has_gaps, bool(outside)
    )
    if (empty := question.for_no_rows()).uncertainty == "none":
        reason = why_no_variance(empty)
        if args.interval or args.prob_positive:
            raise ValueError(
                "--interval and --prob-positive need variances, but "
                f"{reason or '--uncertainty is none'}."
            )
        if args.uncertainty == "auto":
            say(f"note: there are no NAME_std columns, because {reason}")
    if args.scheduler is None:
        _run_here(args, question, reader, columns, plot)
    else:
        _run_on_cluster(args, question, reader, reading, columns)
    if args.save_model is not None:
        save(explainer.model, args.save_model)


def _readers(
    args: Namespace, reading: PointReading, reader: FeatureReader, posterior: Posterior
) -> Iterator[FeatureReader]:
    """For a first pass over the rows. On a cluster, each part is read on its own."""
    if args.scheduler is None or not isinstance(reader.file, ParquetTable):
        yield reader.again()
        return
    root = Path(os.path.abspath(args.points))
    for part in parquet_parts(root):
        with suppress(ValueError):  # A worker reports it, and the other partitions are still done.
            yield reading.open(part, posterior.encoding, root, posterior.takes_gaps)


def _check_flags(args: Namespace) -> None:
    if args.gradient:
        for flag in ("baseline", "background", "group", "method", "interactions"):
            # A bare --interactions is an empty list, which stands for all pairs.
            if getattr(args, flag) or (flag == "interactions" and args.interactions == []):
                raise ValueError(f"--gradient gives slopes, which use no --{flag}. Leave one out.")
        if args.plot and not args.plot_feature:
            raise ValueError("With --gradient, --plot draws one feature. Add --plot-feature.")
    outputs = [args.plot, args.save_model, args.rejects]
    if args.plot is None and (args.plot_kind or args.plot_row or args.plot_feature):
        raise ValueError("Name the picture's file with --plot, such as --plot picture.png.")
    if args.plot:
        import_plot(args.plot)
    if args.scheduler is not None:
        if args.plot or args.row_numbers:
            raise ValueError(
                "--plot and --row-numbers need the rows in one stream, so they do not go with "
                "--scheduler. Plot one partition without it, and --keep an identifier."
            )
        if args.rejects and args.rejects.resolve().is_relative_to(args.output.resolve()):
            raise ValueError(f"In {args.output}, --rejects would be read as results. Move it out.")
        require_not_inputs([args.output], input_paths(args))
        check_outputs(outputs, input_paths(args))
        return
    check_outputs([args.output, *outputs], input_paths(args))
    if output_format(args.output) == "npy" and args.keep:
        raise ValueError("A .npy file holds only floats. For --keep, write .csv or .parquet.")


def _run_here(
    args: Namespace,
    question: Question,
    reader: FeatureReader,
    columns: WideColumns,
    plot: RowPlot | None,
) -> None:
    form = output_format(args.output)
    with Progress(args.progress, reader.file.n_rows, "rows", at_once=True) as bar:

        def watch(rows: Rows) -> None:
            bar.advance(int(rows.numbers[-1]) - bar.done)
            if plot is not None:
                plot.watch(rows)

        def finish() -> None:
            # Unlike an average, a row's attributions are right however many others were skipped.
            require_rows(reader, least_share=0)
            if plot is not None:
                plot.save()

        n_written = write_attributions(
            question,
            reader,
            columns,
            args.output,
            form,
            rejects=args.rejects,
            watch=watch,
            finish=finish,
        )
    report_reading(reader)
    report_rejects(reader.n_rejected, args.rejects)
    say(f"wrote {n_written:,} rows to {args.output}. {_describe(question)}")
    if form == "npy":
        say(f"its columns are {quoted_list(output_schema(question, reader, columns).names)}")


def _run_on_cluster(
    args: Namespace,
    question: Question,
    reader: FeatureReader,
    reading: PointReading,
    columns: WideColumns,
) -> None:
    if not isinstance(reader.file, ParquetTable):
        raise ValueError(f"--scheduler takes a folder of Parquet files, and {args.points} is not.")
    # This also refuses, once and early, the columns that every partition would refuse.
    schema = output_schema(question, reader, columns)
    rejects = args.rejects and args.rejects.resolve()
    writer = PartitionWriter(reading, columns, Path(os.path.abspath(args.points)), schema, rejects)
    parts = parquet_parts(args.points)
    fingerprint = _fingerprint(args, question) | {
        name: True for name in ("gaps", "outside") if getattr(columns, name)
    }

    def check(targets: list[Path]) -> None:
        require_not_inputs(targets, input_paths(args))
        for target in targets:
            require_own_attributions(args, target, "parquet", reader.file.names)

    reports = explain_dataset(
        args.scheduler, question, parts, args.output, writer, fingerprint, args.progress, check
    )
    first_skipped = next((part.first_skipped for part in reports if part.n_skipped), "")
    report_skipped(sum(part.n_skipped for part in reports), first_skipped)
    unknown = UnknownLevels()
    unknown.merge(part.unknown for part in reports)
    unknown.report(args.points)
    if rejects:
        sources = [Path(os.path.abspath(part)) for part in parts]
        report_rejects(gather(rejects, sources, reader), args.rejects)
    say(
        f"wrote {sum(part.n_written for part in reports):,} rows in {len(reports):,} partitions to "
        f"{args.output}; {len(parts) - len(reports):,} were done before. {_describe(question)}"
    )


def _fingerprint(args: Namespace, question: Question) -> dict[str, Any]:
    """What decides the output, apart from the points, under the names of its flags."""
    fingerprint = {
        name.replace("_", "-"): value
        for name, value in vars(args).items()
        if name not in _MAY_CHANGE
    }
    model, _, background, baseline = input_paths(args)
    empty = question.for_no_rows()
    # Files count by their content, and defaults by what they came to mean.
    fingerprint |= {
        "rejects": args.rejects and str(args.rejects.resolve()),
        "method": empty.method,
        "uncertainty": empty.uncertainty,
        "model": _content_hash(model),
        "background": _content_hash(background),
        "baseline": _content_hash(baseline) or args.baseline,
    }
    # A model file without a default background is given one as it opens, so its hash misses that.
    is_default = not (args.baseline or args.background or args.gradient)
    if is_default and (rows := to_posterior(question.explainer.model).default_background):
        fingerprint["baseline"] = rows.rows.tolist()
    return fingerprint


def _content_hash(path: Path | None) -> str | None:
    if path is None:
        return None
    digest = hashlib.sha256()
    for part in parquet_parts(path):
        with part.open("rb") as stream:
            while block := stream.read(2**20):
                digest.update(block)
    return digest.hexdigest()


def _describe(question: Question) -> str:
    """A sentence or two on what the numbers in the output are."""
    empty = question.for_no_rows()
    units = named_units(empty.units, None if empty.multi_output else empty.output_names)
    if question.is_gradient:
        return f"They are slopes, in {units} per unit of each feature."
    base_value = question.explainer.base_value
    assert base_value is not None
    values = ", ".join(f"{value:.6g}" for value in np.ravel(base_value))
    if empty.units != IDENTITY.units:
        values += f", in {units}"
    base = f"The base value is {values}, measured against {empty.measured_from}."
    return f"{base} Method: {method_title(empty.method)}."
