"""``gpattr explain``."""

import dataclasses
import hashlib
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._cli.cluster import explain_dataset
from gpattr._cli.console import say
from gpattr._cli.explainers import build_explainer, chosen_pairs, input_paths, open_points
from gpattr._cli.figures import RowPlot, plotting
from gpattr._cli.files.binary import ParquetTable
from gpattr._cli.files.features import FeatureReader, Rows
from gpattr._cli.files.folders import parquet_parts
from gpattr._cli.files.names import listed
from gpattr._cli.files.writers import output_format
from gpattr._cli.overwriting import require_own_attributions, require_own_model, require_own_plot
from gpattr._cli.paths import check_outputs, require_apart
from gpattr._cli.streaming import PartitionWriter, no_rows, output_schema, write_attributions
from gpattr._cli.tables import PointReading, report_reading, report_skipped, require_rows
from gpattr._explain.explainer import Explainer, for_gradients, for_pairs
from gpattr._inputs.levels import UnknownLevels
from gpattr._posterior import Posterior
from gpattr._results.result import method_title, named_units
from gpattr._results.wide import WideColumns
from gpattr._rules import Gradient, IntegratedGradients
from gpattr._storage import save
from gpattr._support.progress import Progress

#: Later releases continue this one's cluster runs, so this does not follow the package's version.
_OUTPUT_VERSION = "0.1.0"


def run(args: Namespace) -> None:
    _check_flags(args)
    require_own_model(args, args.save_model)
    require_own_plot(args)
    posterior, reading, reader = open_points(args)
    if args.scheduler is None:
        require_own_attributions(args, args.output, output_format(args.output), reader.file.names)
    explainer = build_explainer(args, posterior)
    if args.gradient:
        explainer = _for_gradients(explainer, posterior)
    pairs = None if args.interactions is None else chosen_pairs(args, explainer)
    plot = RowPlot(args, explainer, pairs) if args.plot else None
    explainer = explainer if pairs is None else for_pairs(explainer, pairs)
    columns = WideColumns(args.row_numbers, args.interval, args.prob_positive)
    if explainer.uncertainty == "none":
        reason = explainer.why_no_variance
        if args.interval or args.prob_positive:
            raise ValueError(
                "--interval and --prob-positive need variances, but "
                f"{reason or '--uncertainty is none'}."
            )
        if args.uncertainty == "auto":
            say(f"note: there are no NAME_std columns, because {reason}")
    if args.scheduler is None:
        _run_here(args, explainer, reader, columns, plot)
    else:
        _run_on_cluster(args, explainer, reader, reading, columns)
    if args.save_model is not None:
        save(explainer.model, args.save_model)


def _for_gradients(explainer: Explainer, posterior: Posterior) -> Explainer:
    if categories := [f.name for f in posterior.encoding.features if f.levels is not None]:
        say(f"note: a category has no slope, so the columns of {listed(categories)} hold NaN")
    return for_gradients(explainer)


def _check_flags(args: Namespace) -> None:
    if args.gradient:
        for flag in ("baseline", "background", "group", "method", "interactions"):
            if getattr(args, flag) or (flag == "interactions" and args.interactions == []):
                raise ValueError(f"--gradient gives slopes at each row, so --{flag} plays no part.")
        if args.plot and not args.plot_feature:
            raise ValueError("With --gradient, --plot draws one feature. Add --plot-feature.")
    outputs = [args.plot, args.save_model]
    if args.plot is None and (args.plot_kind or args.plot_row or args.plot_feature):
        raise ValueError("Name the picture's file with --plot, such as --plot picture.png.")
    if args.plot:
        plotting(args.plot)
    if args.scheduler is not None:
        if args.plot or args.row_numbers:
            raise ValueError(
                "--plot and --row-numbers need the rows in one stream, so they do not go with "
                "--scheduler. Plot one partition without it, and --keep an identifier."
            )
        require_apart([args.output], input_paths(args))
        check_outputs(outputs, input_paths(args))
        return
    check_outputs([args.output, *outputs], input_paths(args))
    if output_format(args.output) == "npy" and args.keep:
        raise ValueError("A .npy file holds only floats. For --keep, write .csv or .parquet.")


def _run_here(
    args: Namespace,
    explainer: Explainer,
    reader: FeatureReader,
    columns: WideColumns,
    plot: RowPlot | None,
) -> None:
    form = output_format(args.output)
    with Progress(args.progress, reader.file.n_rows, "rows", at_once=True) as bar:

        def watch(rows: Rows) -> None:
            bar.advance(int(rows.positions[-1]) + 1 - bar.done)
            if plot is not None:
                plot.watch(rows, reader.file.row_numbers(rows.positions))

        def finish() -> None:
            # A row's attributions hold however many others were skipped.
            require_rows(reader, least_share=0)
            if plot is not None:
                plot.save()

        n_written = write_attributions(
            explainer, reader, columns, args.output, form, watch=watch, finish=finish
        )
    report_reading(reader)
    say(f"wrote {n_written:,} rows to {args.output}. {_base_value(explainer)}")
    if form == "npy":
        say(f"its columns are {listed(output_schema(explainer, reader, columns).names)}")


def _run_on_cluster(
    args: Namespace,
    explainer: Explainer,
    reader: FeatureReader,
    reading: PointReading,
    columns: WideColumns,
) -> None:
    if not isinstance(reader.file, ParquetTable):
        raise ValueError(f"--scheduler takes a folder of Parquet files, and {args.points} is not.")
    schema = output_schema(explainer, reader, columns)  # What it refuses, every partition would.
    fingerprint: dict[str, Any] = {
        name: getattr(args, name)
        for name in ("baseline", "group", "tol", "backend", "keep", "drop")
    }
    fingerprint |= dataclasses.asdict(reading.options) | dataclasses.asdict(columns)
    # Neither bears on Parquet, and a folder that lacks a setting could not be continued.
    del fingerprint["sheet"], fingerprint["no_totals"]
    model, _, background, baseline = input_paths(args)
    fingerprint |= {
        "gpattr version": _OUTPUT_VERSION,
        "uncertainty": explainer.uncertainty,
        "model": _content_hash(model),
        "background": _content_hash(background),
        "baseline": _content_hash(baseline) or args.baseline,
    }
    # A folder from the first release has neither setting, and holds Integrated Gradients.
    if explainer.method != IntegratedGradients.method:
        fingerprint |= {"method": explainer.method, "interactions": args.interactions}
    is_default = not (args.baseline or args.background or args.gradient)
    if is_default and (rows := to_posterior(explainer.model).default_background):
        fingerprint["baseline"] = rows.rows.tolist()
    if args.quantity != "mean":
        fingerprint["quantity"] = args.quantity
    if args.background_weights is not None:  # The background's hash covers their values.
        fingerprint["background-weights"] = args.background_weights
    writer = PartitionWriter(reading, columns, Path(os.path.abspath(args.points)), schema)
    parts = parquet_parts(args.points)

    def check(targets: list[Path]) -> None:
        require_apart(targets, input_paths(args))
        for target in targets:
            require_own_attributions(args, target, "parquet", reader.file.names)

    counts = explain_dataset(
        args.scheduler, explainer, parts, args.output, writer, fingerprint, args.progress, check
    )
    written, skipped, places, strays = zip(*counts, strict=True) if counts else [()] * 4
    report_skipped(sum(skipped), next(filter(None, places), ""))
    unknown = UnknownLevels()
    unknown.merge(strays)
    unknown.report(args.points)
    say(
        f"wrote {sum(written):,} rows in {len(counts):,} partitions to "
        f"{args.output}; {len(parts) - len(counts):,} were done before. {_base_value(explainer)}"
    )


def _content_hash(path: Path | None) -> str | None:
    if path is None:
        return None
    digest = hashlib.sha256()
    for part in parquet_parts(path):
        with part.open("rb") as stream:
            while block := stream.read(2**20):
                digest.update(block)
    return digest.hexdigest()


def _base_value(explainer: Explainer) -> str:
    empty = no_rows(explainer)
    units = named_units(empty.units, None if empty.multi_output else empty.output_names)
    if explainer.method == Gradient.method:
        return f"They are slopes, in {units} per unit of each feature."
    assert explainer.base_value is not None
    values = ", ".join(f"{value:.6g}" for value in np.ravel(explainer.base_value))
    values += f", in {units}" * (empty.units != "y")
    base = f"The base value is {values}, measured against {empty.measured_from}."
    return f"{base} Method: {method_title(explainer.method)}."
