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
    # A model without an input map can take a level that it never saw: all its indicators are 0.
    take_any_level = [all(c.inputs is None for c in member.components) for member in members]
    columns = zip(*(member.encoding.features for member in members), strict=True)
    joint = Encoding(
        tuple(_joined(alike, take_any_level) for alike in columns), members[0].encoding.named
    )
    return [_re_encoded(member, joint) for member in members]


def _joined(alike: tuple[Feature, ...], take_any_level: list[bool]) -> Feature:
    used = [
        (f, takes_any) for f, takes_any in zip(alike, take_any_level, strict=True) if not f.ignored
    ]
    if not used:
        return alike[0]
    first = used[0][0]
    accepts_gaps = all(f.accepts_gaps for f, _ in used)
    if len({f.levels is None for f, _ in used}) > 1:
        raise UnsupportedModelError(
            f"{first.name!r} is a category in some of the models and a number in others. The "
            "models of a mixture must be fitted to the same columns."
        )
    if first.levels is None:
        warps = dict.fromkeys(warp for f, _ in used for warp in f.all_warps)
        return Feature.number(first.name, tuple(warps), accepts_gaps)
    levels = dict.fromkeys(level for f, _ in used for level in f.levels or ())
    for feature, takes_any in used:
        if not (takes_any or feature.accepts_gaps):
            levels = {level: None for level in levels if level in (feature.levels or ())}
    return replace(first, levels=tuple(levels), accepts_gaps=accepts_gaps)


def _cases(feature: Feature) -> list[Any]:
    """What each encoded column stands for. `...` is a gap, or any other level."""
    own = feature.all_warps if feature.levels is None else feature.levels
    if feature.ignored:
        return []
    return [*own, ...] if feature.accepts_gaps else list(own)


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


def _re_encoded(member: Posterior, joint: Encoding) -> Posterior:
    encoding, width = member.encoding, member.encoding.width
    selection = selection_of(encoding, joint)
    identity = AffineMap(np.eye(width), np.zeros(width), np.zeros(width))
    maps = {}  # Components that share a map must still share it.

    def with_selection(component: Component) -> Component:
        inputs = component.inputs or identity
        if inputs not in maps:
            maps[inputs] = inputs.after(selection)
        return replace(component, inputs=maps[inputs])

    ranges = member.training_range
    is_plain = not joint.has_warps and not any(f.ignored for f in encoding.features)
    return replace(
        member.with_each(with_selection),
        background=None,
        sample=None,
        encoding=joint,
        training_mean=_joint_mean(member, joint),
        training_range=ranges @ selection if ranges is not None and is_plain else None,
    )


def _joint_mean(member: Posterior, joint: Encoding) -> Array | None:
    if member.training_mean is None:
        return None
    result, encoding = np.zeros(joint.width), member.encoding
    pairs = zip(encoding.features, encoding.spans, joint.features, joint.spans, strict=True)
    for own, own_columns, feature, columns in pairs:
        mean = member.training_mean[own_columns]
        if feature.ignored:
            continue
        if own.ignored:
            return None
        if own.levels is None:
            gaps = mean[-1] if own.accepts_gaps and feature.accepts_gaps else 0.0
            result[columns] = feature.blend(own.value_of(mean), gaps)
            continue
        shares = dict(zip(_cases(own), mean.tolist(), strict=True))
        kept = np.array([shares.get(case, 0.0) for case in _cases(feature)])
        if not kept.any():
            return None
        result[columns] = kept / kept.sum()
    return result
