"""One encoding for models that encode the same features differently."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._posterior.encoding import AffineMap, Encoding, Feature
from gpattr._posterior.posterior import Component, Posterior
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array


def on_one_encoding(members: list[Posterior]) -> list[Posterior]:
    """The same models, for every value that all of them can take.

    One fitted on resampled rows may lack a rare level, or have another transform of a number.
    """
    if all(member.encoding.features == members[0].encoding.features for member in members):
        return members
    # A model that reads its indicators as they are takes an unknown level for none of its own.
    are_open = [all(c.inputs is None for c in member.components) for member in members]
    columns = zip(*(member.encoding.features for member in members), strict=True)
    joint = Encoding(
        tuple(_joined(alike, are_open) for alike in columns), members[0].encoding.named
    )
    return [_moved(member, joint) for member in members]


def _joined(alike: tuple[Feature, ...], are_open: list[bool]) -> Feature:
    used = [(f, is_open) for f, is_open in zip(alike, are_open, strict=True) if not f.ignored]
    if not used:
        return alike[0]
    first, accepts_gaps = used[0][0], all(f.accepts_gaps for f, _ in used)
    if len({f.levels is None for f, _ in used}) > 1:
        raise UnsupportedModelError(
            f"{first.name!r} is a category in some of the models and a number in others. The "
            "models of a mixture must be fitted to the same columns."
        )
    if first.levels is None:
        warps = dict.fromkeys(warp for f, _ in used for warp in f.all_warps)
        return Feature.number(first.name, tuple(warps), accepts_gaps)
    levels = dict.fromkeys(level for f, _ in used for level in f.levels or ())
    for feature, is_open in used:
        if not (is_open or feature.accepts_gaps):
            levels = {level: None for level in levels if level in (feature.levels or ())}
    return replace(first, levels=tuple(levels), accepts_gaps=accepts_gaps)


def _cases(feature: Feature) -> list[Any]:
    """What each encoded column stands for. `...` is a gap, or any other level."""
    own = feature.all_warps if feature.levels is None else feature.levels
    return [] if feature.ignored else [*own, *[...] * feature.accepts_gaps]


def selection_of(encoding: Encoding, joint: Encoding) -> Array:
    """The matrix of 0 and 1 that makes a member's encoded row of the joint one."""
    selection = np.zeros((encoding.width, joint.width))
    pairs = zip(encoding.features, encoding.spans, joint.features, joint.spans, strict=True)
    for own, rows, feature, columns in pairs:
        places = {case: place for place, case in enumerate(_cases(own))}
        for column, case in enumerate(_cases(feature)):
            row = places.get(case, places.get(...) if own.levels is not None else None)
            if row is not None:
                selection[rows, columns][row, column] = 1
    return selection


def _moved(member: Posterior, joint: Encoding) -> Posterior:
    encoding, mean = member.encoding, member.training_mean
    selection = selection_of(encoding, joint)
    joint_mean = None if mean is None else np.zeros(joint.width)
    pairs = zip(encoding.features, encoding.spans, joint.features, joint.spans, strict=True)
    for own, rows, feature, columns in pairs:
        if mean is None or joint_mean is None or feature.ignored:
            continue
        found = _mean_of(own, mean[rows], feature)
        joint_mean = None if found is None else joint_mean
        if joint_mean is not None:
            joint_mean[columns] = found

    width, maps = encoding.width, {}
    identity = AffineMap(np.eye(width), np.zeros(width), np.zeros(width))

    def moved(component: Component) -> Component:
        inputs = component.inputs or identity
        if inputs not in maps:
            maps[inputs] = inputs.after(selection)
        return replace(component, inputs=maps[inputs])

    ranges = member.training_range
    is_plain = not joint.has_warps and not any(f.ignored for f in encoding.features)
    return replace(
        member.with_each(moved),
        background=None,
        encoding=joint,
        training_mean=joint_mean,
        training_range=ranges @ selection if ranges is not None and is_plain else None,
    )


def _mean_of(own: Feature, mean: Array, feature: Feature) -> Array | None:
    if own.ignored:
        return None
    if own.levels is None:
        gaps = mean[-1] if own.accepts_gaps and feature.accepts_gaps else 0.0
        return feature.blend(own.value_of(mean), gaps)
    shares = dict(zip(_cases(own), mean.tolist(), strict=True))
    kept = np.array([shares.get(case, 0.0) for case in _cases(feature)])
    return kept / kept.sum() if kept.any() else None
