"""What a fitted kernel model says when it is printed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpattr._posterior import Noise, Posterior
from gpattr._support.types import Indices

_MOST_LISTED = 20


def describe(model: Any, posterior: Posterior, row_numbers: Indices | None = None) -> list[str]:
    """A sentence for each thing that the fit chose. `row_numbers` replace the rows' positions."""
    return [*_of_kernel(model, posterior), *_of_noise(posterior), *_of_rows(model, row_numbers)]


def _of_kernel(model: Any, posterior: Posterior) -> Iterator[str]:
    if posterior.diagnostics and posterior.diagnostics.found_nothing:
        yield (
            "The fit found nothing: the features predict the target no better than chance. So the "
            "model is flat, and its error bars show how large an effect could have been missed."
        )
    elif model.kernel is None and len(model.kernel_._varying_leaves()) > 1:
        yield (
            "The kernel has a curve for each feature alone, which may have kinks, and terms for "
            "features that act together. The data set how large and how smooth each is."
        )
    else:
        yield f"The kernel is {model.kernel_!r}."
    if draws := getattr(model, "kernel_draws_", ()):
        yield f"The error bars include the doubt about the kernel, from {len(draws)} draws of it."
    else:
        yield "The error bars take the kernel as known."
    if warped := [feature.name for feature in posterior.encoding.features if feature.warps]:
        yield f"The long tail of {listed(warped)} is compressed, much as by a logarithm."


def _of_noise(posterior: Posterior) -> Iterator[str]:
    noises = [component.observation.noise or Noise(np.nan) for component in posterior.components]
    noise, variance = noises[0], np.mean([noise.variance for noise in noises])
    if noise.factors:
        stds = np.sqrt(variance * np.array(noise.factors))
        least, most = (
            f"{stds[k]:.3g} near {noise.predictions[k]:.4g}" for k in (stds.argmin(), stds.argmax())
        )
        yield f"The noise varies with the prediction. Its std is {least}, and {most}."
    elif np.isfinite(variance):
        average = " on average" if noise.is_average else ""
        yield f"The noise has a std of {np.sqrt(variance):.3g}{average}."


def _of_rows(model: Any, numbers: Indices | None) -> Iterator[str]:
    for name, why in (
        ("discounted_rows_", "as gross errors, far from what the other rows predict"),
        ("copied_rows_", "as copies of earlier rows"),
    ):
        if len(rows := getattr(model, name, np.zeros(0, np.intp))):
            shown = listed((rows if numbers is None else numbers[rows]).tolist())
            counted = " (counting from 0)" if numbers is None else ""
            yield f"The fit discounted {len(rows):,} row(s) {why}{counted}: {shown}."


def listed(items: list[Any]) -> str:
    shown = [repr(item) for item in items[:_MOST_LISTED]]
    if len(items) > _MOST_LISTED:
        shown.append(f"{len(items) - _MOST_LISTED:,} more")
    *others, last = shown
    return f"{', '.join(others)} and {last}" if others else last
