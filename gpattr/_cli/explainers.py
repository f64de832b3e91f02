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
from gpattr._cli.files.names import find, listed, select
from gpattr._cli.files.numbers import spells_number
from gpattr._cli.tables import PointReading, read_options, report_notes
from gpattr._explain.explainer import Explainer
from gpattr._inputs.groups import read_pairs
from gpattr._posterior import Encoding, Posterior
from gpattr._storage import load
from gpattr._support.types import Indices


def input_paths(args: Namespace) -> list[Path | None]:
    return [args.model, args.points, args.background, _baseline_file(args.baseline)]


def open_points(args: Namespace) -> tuple[Posterior, PointReading, FeatureReader]:
    """Load the model and match the table to it. A model without names takes the table's."""
    posterior = to_posterior(load(args.model))
    reading = PointReading(read_options(args), args.keep, args.drop)
    reader = reading.open(args.points, posterior.encoding)
    if not posterior.encoding.named and reader.file.named:
        features = [
            feature if j is None else dataclasses.replace(feature, name=reader.file.names[j])
            for feature, j in zip(posterior.encoding.features, reader.columns, strict=True)
        ]
        if len({feature.name for feature in features}) == len(features):
            posterior = dataclasses.replace(posterior, encoding=Encoding(tuple(features), True))
    report_notes(reader.file)
    return posterior, reading, reader


def build_explainer(args: Namespace, posterior: Posterior) -> Explainer:
    encoding = posterior.encoding
    groups = {
        name: select([columns], encoding.names, "the model", "--group")
        for name, columns in args.group
    }
    if len(groups) < len(args.group):
        raise ValueError("--group: two groups have one name. Give each its own.")
    background, weights = read_background(args, encoding)
    explainer = Explainer(
        posterior,
        _baseline(args, encoding),
        background=background,
        background_weights=weights,
        groups=groups,
        method=_method(args),
        quantity=args.quantity,
        output_names=args.target_names or None,
        uncertainty=args.uncertainty,
        tol=args.tol,
        backend=args.backend,
        n_threads=args.threads,
        device=args.device,
    )
    if args.tol is not None:
        exact = max(component.basis.size for component in posterior.components)
        say(f"with --tol {args.tol:g} the model has rank {explainer.rank:,} of {exact:,}")
    return explainer


def chosen_pairs(args: Namespace, explainer: Explainer) -> Indices:
    names, pairs = explainer.feature_names, []
    for spec in args.interactions:
        # A name may hold a comma, so each comma is tried as the one between the two.
        splits = ((spec[: comma.start()], spec[comma.end() :]) for comma in re.finditer(",", spec))
        found = ([find(side.strip(), names, "The result") for side in sides] for sides in splits)
        if len(whole := [pair for pair in found if None not in pair]) != 1:
            raise ValueError(f"--interactions {spec} must be two of {listed(names)}, as A,B.")
        pairs += whole * (whole[0] not in pairs)
    return read_pairs(pairs or None, names)


def _method(args: Namespace) -> str:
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
    specs, features = args.baseline, encoding.features
    if not specs:
        return None
    if specs == ["mean"]:
        return "mean"
    if path := _baseline_file(specs):
        return read_baseline(path, args, encoding)

    if all("=" in spec for spec in specs):
        # A comma ends a pair only if another follows, so that a value may hold one.
        pairs = [p.rpartition("=") for spec in specs for p in re.split(",(?=[^,=]+=)", spec)]
        positions = [find(name.strip(), encoding.names, "The model") for name, _, _ in pairs]
        if None in positions or len(set(positions)) < len(positions):
            raise ValueError(
                f"--baseline names {listed([name for name, _, _ in pairs])}. Name each feature at "
                f"most once, from {listed(encoding.names)}."
            )
        given = [(features[j or 0], text) for j, (*_, text) in zip(positions, pairs, strict=True)]
    else:
        texts = specs[0].split(",") if len(specs) == 1 and len(features) > 1 else specs
        if texts in (["0"], ["zero"]):
            texts = ["0"] * len(features)
        if len(texts) != len(features):
            raise ValueError(
                f"--baseline {' '.join(specs)} is not an existing file, nor NAME=VALUE pairs, nor "
                f"a value for each of the {len(features)} features ({listed(encoding.names)})."
            )
        given = list(zip(features, texts, strict=True))
    return {f.name: read_value(f, text, "--baseline") for f, text in given if not f.ignored}
