"""The explainer that a command's flags describe."""

import dataclasses
import os
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from gpattr._adapters import to_posterior
from gpattr._cli.background import read_background, read_baseline
from gpattr._cli.console import say
from gpattr._cli.files.features import FeatureReader, read_value
from gpattr._cli.files.names import find_name, quoted_list, select_columns
from gpattr._cli.files.numbers import spells_number
from gpattr._cli.tables import PointReading, report_notes
from gpattr._explain.explainer import Explainer
from gpattr._inputs.groups import read_pairs
from gpattr._posterior import Encoding, MixingMap, Posterior
from gpattr._storage import load
from gpattr._support.types import Indices


def input_paths(args: Namespace) -> list[Path | None]:
    return [args.model, args.points, args.background, _baseline_file(args.baseline)]


def open_points(args: Namespace, reading: PointReading) -> tuple[Posterior, FeatureReader]:
    """Load the model and match the table to it. A model without names takes the table's."""
    posterior = to_posterior(load(args.model))
    reader = reading.open(args.points, posterior.encoding, takes_gaps=posterior.takes_gaps)
    if not posterior.encoding.named and reader.file.named:
        features = [
            feature if j is None else dataclasses.replace(feature, name=reader.file.names[j])
            for feature, j in zip(posterior.encoding.features, reader.columns, strict=False)
        ]
        if len({feature.name for feature in features}) == len(features):
            posterior = dataclasses.replace(posterior, encoding=Encoding(tuple(features), True))
    report_notes(reader.file)
    return posterior, reader


def build_explainer(args: Namespace, posterior: Posterior) -> Explainer:
    encoding = posterior.encoding
    groups = {
        name: select_columns([columns], encoding.names, "the model", "--group")
        for name, columns in args.group
    }
    if len(groups) < len(args.group):
        raise ValueError("--group: two groups have one name. Give each its own.")
    background, weights = read_background(args, posterior)
    explainer = Explainer(
        posterior,
        _baseline(args, encoding),
        background=background,
        background_weights=weights,
        groups=groups,
        method=_method(args, posterior),
        quantity=args.quantity,
        output_names=args.target_names or None,
        uncertainty=args.uncertainty,
        tol=args.tol,
        backend=args.backend,
        n_threads=args.threads,
        device=args.device,
    )
    if args.tol is not None:
        full = max(component.basis.size for component in posterior.components)
        say(f"with --tol {args.tol:g} the model has rank {explainer.rank:,} of {full:,}")
    return explainer


def chosen_pairs(args: Namespace, explainer: Explainer) -> Indices:
    names = explainer.feature_names
    return read_pairs(pairs_named(args.interactions, names, "--interactions") or None, names)


def pairs_named(specs: list[str], names: list[str], flag: str) -> list[list[Any]]:
    """The positions in each A,B."""
    pairs = []
    for spec in specs:
        # A name may hold a comma, so each comma is tried as the one between the two.
        splits = ((spec[: comma.start()], spec[comma.end() :]) for comma in re.finditer(",", spec))
        found = (
            [find_name(side.strip(), names, "The result") for side in sides] for sides in splits
        )
        valid = [pair for pair in found if None not in pair]
        if len(valid) != 1:
            raise ValueError(f"{flag} {spec} must be two of {quoted_list(names)}, as A,B.")
        if valid[0] not in pairs:
            pairs.append(valid[0])
    return pairs


def _method(args: Namespace, posterior: Posterior) -> str:
    if "method" not in args:  # The command needs none, so it takes one that accepts the model.
        is_mixing = any(isinstance(part.inputs, MixingMap) for part in posterior.components)
        return "shapley" if is_mixing else "integrated_gradients"
    if args.interactions is None:
        return (args.method or "integrated_gradients").replace("-", "_")
    if args.method not in (None, "shapley") or args.uncertainty == "covariance":
        raise ValueError(
            "--interactions gives Shapley interactions with their variances, so it does not go "
            "with another --method or with --uncertainty covariance."
        )
    return "shapley"


def _baseline_file(specs: list[str]) -> Path | None:
    is_file = len(specs) == 1 and not spells_number(specs[0]) and os.path.exists(specs[0])
    return Path(specs[0]) if is_file and specs[0] not in ("mean", "zero") else None


def _baseline(args: Namespace, encoding: Encoding) -> dict[str, Any] | NDArray[Any] | str | None:
    specs = args.baseline
    if not specs:
        return None
    if specs == ["mean"]:
        return "mean"
    if path := _baseline_file(specs):
        return read_baseline(path, args, encoding)

    if all("=" in spec for spec in specs):
        texts = _baseline_by_name(specs, encoding.names)
    else:
        texts = _baseline_in_order(specs, encoding.names)
    return {
        feature.name: read_value(feature, texts[j], "--baseline")
        for j, feature in enumerate(encoding.features)
        if j in texts and not feature.ignored
    }


def _baseline_by_name(specs: list[str], names: list[str]) -> dict[Any, str]:
    """The text of each value in NAME=VALUE pairs, by its feature's position."""
    # A comma ends a pair only if another pair follows, so that a value may hold a comma.
    pairs = [pair.rpartition("=") for spec in specs for pair in re.split(",(?=[^,=]+=)", spec)]
    texts = {find_name(name.strip(), names, "The model"): text for name, _, text in pairs}
    if None in texts or len(texts) < len(pairs):
        raise ValueError(
            f"--baseline names {quoted_list([name for name, _, _ in pairs])}. Name each feature at "
            f"most once, from {quoted_list(names)}."
        )
    return texts


def _baseline_in_order(specs: list[str], names: list[str]) -> dict[int, str]:
    texts = specs[0].split(",") if len(specs) == 1 and len(names) > 1 else specs
    if texts in (["0"], ["zero"]):
        texts = ["0"] * len(names)
    if len(texts) != len(names):
        raise ValueError(
            f"--baseline {' '.join(specs)} is not an existing file, nor NAME=VALUE pairs, nor "
            f"a value for each of the {len(names)} features ({quoted_list(names)})."
        )
    return dict(enumerate(texts))
