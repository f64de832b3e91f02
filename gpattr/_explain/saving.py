"""Saving and loading a model, or an explainer with its model."""

import os
from typing import Any

from gpattr import _storage
from gpattr._explain.explainer import Explainer, settings_of


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model or an explainer to one file, whole or not at all.

    Parameters
    ----------
    model : fitted model, list of them, or Explainer
        Any model that `Explainer` takes, or an explainer's compressed `model`. An explainer keeps
        its baseline or background, groups, method, quantity, uncertainty and tolerance.
    path : str or path
        Used as it is: no suffix is added.

    Raises
    ------
    UnsupportedModelError
        If the model holds a custom function, or cannot be explained.
    """
    if isinstance(model, Explainer):
        _storage.save(model.model, path, settings_of(model))
    else:
        _storage.save(model, path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path
        A file from `save` or `gpattr fit`, of this release or any earlier one.

    Returns
    -------
    FittedModel or Explainer
        One of gpattr's models comes back as its own class. Any other comes back as a model that
        has `predict`, can be explained, and does not need the library that fitted it. An explainer
        comes back as an explainer, on the CPU.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, too large, from a newer gpattr, or not a model file.
    """
    model, settings = _storage.load_with_settings(path)
    if settings is None:
        return model
    options = settings._asdict()
    if settings.baseline is not None and settings.baseline.is_background:
        options["background"] = options.pop("baseline")
    return Explainer(model, **options)
