"""What a fitted kernel model says when it is printed."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpattr._models.target_advice import advice_on
from gpattr._posterior import Bounds, Noise, Posterior
from gpattr._support.types import Indices

_MOST_LISTED = 20


def describe(model: Any, posterior: Posterior, row_numbers: Indices | None = None) -> list[str]:
    """A sentence for each thing that the fit chose. `row_numbers` replace the rows' positions."""

    def of_fit(fit: Any, one: Posterior) -> list[str]:
        return [*_of_kernel(fit, one), *_of_noise(one), *_of_rows(fit, row_numbers)]

    return describe_table(model, posterior, of_fit)


def describe_kernel(model: Any, posterior: Posterior) -> list[str]:
    """`describe`, without the noise and the rows."""
    return describe_table(model, posterior, lambda fit, one: list(_of_kernel(fit, one)))


def describe_table(
    model: Any, posterior: Posterior, of_fit: Callable[[Any, Posterior], list[str]] | None = None
) -> list[str]:
    """What any fit found in its table: classes, bounds and gaps. `of_fit` adds to each output's."""
    sentences = list(_of_classes(model))
    for k, name in enumerate(posterior.output_names or ["y"] * len(posterior.outputs)):
        one, fit = posterior.for_output(k), model
        if posterior.multi_output:
            own = {key: each[k] for key, each in vars(model).items() if is_by_output(key, each)}
            held = {key: value for key, value in own.items() if value is not None}
            fit = SimpleNamespace(kernel=getattr(model, "kernel", None), **held)
        found = [*(of_fit(fit, one) if of_fit else ()), *_of_target(fit, one, name)]
        if found and posterior.multi_output:
            sentences.append(f"For {name if posterior.output_names else f'output {k}'}:")
        sentences += found
    if (gaps := getattr(model, "gaps_", None)) is not None:
        counts = zip(posterior.encoding.names, gaps.astype(int).tolist(), strict=True)
        each = ", ".join(f"{count:,} in {name!r}" for name, count in counts if count)
        sentences.append(f"The gaps were {each}. A row counts for less the more its gaps matter.")
    return sentences


def is_by_output(name: str, value: Any) -> bool:
    """Whether an attribute of a model of several targets has an entry for each."""
    return name.endswith("_") and isinstance(value, list)


def _of_classes(model: Any) -> Iterator[str]:
    if len(classes := getattr(model, "classes_", np.zeros(0)).tolist()) == 2:
        yield f"The model gives the probability of {classes[1]!r} against {classes[0]!r}."
    elif classes:
        yield f"The model sets each of the classes {listed(classes)} against all the others."


def _of_target(model: Any, posterior: Posterior, name: str) -> Iterator[str]:
    if isinstance(link := posterior.link, Bounds):
        ends = [
            f"{word} {end:g}"
            for word, end in (("at least", link.low), ("at most", link.high))
            if np.isfinite(end)
        ]
        yield f"Predictions are {' and '.join(ends)}. Values at a bound are only limits."
    if (piles := getattr(model, "piles_", None)) is not None:
        yield advice_on(piles, name)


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
    encoding, inputs = posterior.encoding, posterior.components[0].inputs
    # Other targets' warps are in the encoding too.
    is_read = np.ones(encoding.width, bool) if inputs is None else (inputs.pattern != 0).any(axis=0)
    pairs = zip(encoding.features, encoding.spans, strict=True)
    if warped := [
        f.name
        for f, span in pairs
        if any(w.steps and r for w, r in zip(f.warps, is_read[span], strict=False))
    ]:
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
