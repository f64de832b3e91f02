"""Reading a fitted model's features and targets from tables."""

from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpattr._adapters import to_posterior
from gpattr._cli.files.features import FeatureReader, match_features
from gpattr._cli.files.joining import joined_if_apart
from gpattr._cli.files.names import find_name, quoted_list, select_columns
from gpattr._cli.files.opening import open_tables
from gpattr._cli.files.table import FileTable
from gpattr._cli.files.training import survey_columns
from gpattr._cli.tables import (
    read_options,
    report_notes,
    report_reading,
    require_rows,
    with_a_target,
)
from gpattr._models import FittedModel, GaussianProcessClassifier
from gpattr._posterior import Feature, Sigmoid
from gpattr._results.text import count
from gpattr._support.memory import require_memory


def read_with_targets(
    args: Namespace, model: FittedModel, needs_targets: bool = True
) -> list[NDArray[Any]]:
    """The features, the targets, and each row's number, counting on through the files."""
    posterior = to_posterior(model)
    encoding, batches, n_read = posterior.encoding, [], 0
    has_classes, names = isinstance(posterior.link, Sigmoid), posterior.output_names
    if has_classes:
        name = getattr(model, "target_name_", None)
        names = (name,) if name else None
    expected = [*encoding.names, *(args.target or names or ())]
    files = [file for path in args.data for file in open_tables(path, read_options(args), expected)]
    report_notes(*files)
    files = joined_if_apart(files, args.target or names or ())
    has_targets = needs_targets or any(
        find_name(name, file.names, file.path) is not None for file in files for name in names or ()
    )
    for file in files:
        path, n_targets = file.path, 1 if has_classes else len(posterior.outputs)
        targets = _find_targets(args, names, n_targets, file) if has_targets else []
        drop = select_columns(args.drop, file.names, path, "--drop")
        inputs = match_features(encoding, file, targets, drop)
        if both := [file.names[j] for j in targets if j in inputs]:
            raise ValueError(
                f"{path}: {quoted_list(both)} would be both a feature and the target. Name "
                "another --target."
            )
        levels = _classes(model, file, targets[0]) if has_classes and targets else None
        features = [*encoding.features, *(Feature(file.names[j], levels) for j in targets)]
        keeps_gaps = posterior.takes_gaps and not args.skip_missing
        with_gaps = [*inputs * keeps_gaps, *targets * (len(targets) > 1)]
        reader = FeatureReader(file, features, [*inputs, *targets], with_gaps=with_gaps)
        for rows in reader:
            batches.append([*rows.features, n_read + rows.numbers])
            size = 4 * (n_read + reader.n_read) * (encoding.width + len(targets))
            require_memory(size, "The table", "Check a sample of its rows.")
        require_rows(reader, least_share=0)
        report_reading(reader)
        n_read += reader.n_read
    if not n_read:
        raise ValueError(f"{args.data[0]} has no rows of data.")
    columns = list(map(np.concatenate, zip(*batches, strict=True)))
    return with_a_target(columns, len(encoding.features)) if has_targets else columns


def _classes(model: FittedModel, file: FileTable, j: int) -> tuple[Any, ...] | None:
    """The model's own. If its file does not list them, they are whatever the column holds."""
    if isinstance(model, GaussianProcessClassifier):
        return tuple(model.classes_.tolist())
    return survey_columns({file: {j: j}}, [], [j], [], None).targets[0].levels


def _find_targets(
    args: Namespace, names: tuple[str, ...] | None, n_targets: int, file: FileTable
) -> list[int]:
    if args.target:
        targets = select_columns(args.target, file.names, file.path, "--target")
        if len(targets) != n_targets:
            wanted = count(n_targets, "column")
            raise ValueError(f"--target takes {wanted} for this model, not {len(targets)}.")
        return targets
    if names is None:
        raise ValueError("The model does not know its target's name. Pass --target COLUMN.")
    found = [find_name(name, file.names, file.path) for name in names]
    if None in found:
        raise ValueError(
            f"{file.path} lacks the model's target {quoted_list(names)}. It has "
            f"{quoted_list(file.names)}. Pass --target if the column has another name."
        )
    return [j for j in found if j is not None]
