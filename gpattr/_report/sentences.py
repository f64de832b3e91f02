"""What a report found, in plain words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpattr._posterior import Logarithm, Transformed
from gpattr._report.charts import Estimate
from gpattr._report.controls import Control
from gpattr._report.subject import Subject
from gpattr._results.check import POOR_R2, Check, miscalibration
from gpattr._results.class_check import POOR_AUC, ClassCheck, unreliability
from gpattr._results.rounding import total_format
from gpattr._results.sensitivity_indices import SensitivityIndices
from gpattr._results.text import count
from gpattr._support.types import Array

#: An input matters little if even its interval ends below this share, and is named from the second.
_LITTLE, _NOTABLE = 0.03, 0.05
#: With this chance of coming first, the first input is not in doubt.
_SURE = 0.9
_MOST_NAMED = 6


class Verdict(NamedTuple):
    text: str
    #: Whether the reader must know this before anything else.
    is_warning: bool = False


def percent(share: float) -> str:
    return f"{100 * share:.1f}%" if 0.9945 <= share < 0.9995 else f"{round(100 * share)}%"


def share_texts(shares: Estimate) -> list[str]:
    """Such as "45% (38 to 52%)"."""
    mean, *ends = (np.round(100 * values).astype(int) for values in shares.known)
    if not ends:
        return [f"{share}%" for share in mean]
    return [f"{m}% ({low} to {high}%)" for m, low, high in zip(mean, *ends, strict=True)]


def joined(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]


def with_unit(text: str, unit: str) -> str:
    return f"{text} {unit}".strip()


def two_digits(value: float) -> str:
    return f"{float(f'{value:.2g}'):.12g}"


def trust_in(found: Check | ClassCheck, target: str, unit: str) -> list[Verdict]:
    caution = "What follows describes the model, and says little about the real world."
    if isinstance(found, ClassCheck):
        commonest = np.unique(found.y.astype(str), return_counts=True)[1].max() / len(found.y)
        score = (
            f"The model chose the right class in {percent(found.accuracy)} of rows that it had not "
            f"seen. Always choosing the commonest would be right in {percent(commonest)}."
        )
        is_poor = not found.auc >= POOR_AUC
        poor = f"The model predicts {target} poorly. {score} {caution}"
        verdicts = [Verdict(poor, True) if is_poor else Verdict(score)]
        return verdicts + [Verdict(text, True) for text in [unreliability(found)] if text]
    miss = f"typically misses by {with_unit(two_digits(found.rmse), unit)}"
    if not found.r2 >= POOR_R2:
        part = f"only {percent(found.r2)}" if found.r2 >= 0.005 else "none"
        score = (
            f"In rows that it had not seen, it accounts for {part} of the variation, and {miss}."
        )
        return [Verdict(f"The model predicts {target} poorly. {score} {caution}", True)]
    part = "over 99.9%" if found.r2 >= 0.9995 else percent(found.r2)
    score = (
        f"In rows that it had not seen, the model accounts for {part} of the variation in "
        f"{target}, and {miss}."
    )
    if found.why_no_coverage:
        return [Verdict(score)]
    held = f"Its 95% intervals held {percent(found.coverage)} of those measurements"
    if miscalibration(found) and found.coverage < 0.95:
        narrow = f"The model is too sure of itself about {target}. {held}, so the truth is often"
        return [
            Verdict(f"{narrow} further away than the intervals here suggest.", True),
            Verdict(score),
        ]
    return [
        Verdict(f"{score} {held}{', which is on the safe side' * bool(miscalibration(found))}.")
    ]


def what_matters(title: str, controls: list[Control], shares: SensitivityIndices) -> Iterator[str]:
    """`shares` are one output's Shapley effects."""
    own = Estimate.of(shares).at([control.position for control in controls])
    order, names = np.argsort(-own.mean, kind="stable").tolist(), [c.name for c in controls]
    if len(controls) == 1:
        return
    first, second, *_ = order
    interval = ""
    if own.low is not None and own.high is not None:
        interval = f", and very likely {round(100 * own.low[first])} to {percent(own.high[first])}"
    yield (
        f"The input that matters most for the predicted {title} is {names[first]}. It accounts for "
        f"about {percent(own.mean[first])} of the variation{interval}."
    )
    if others := [
        f"{names[j]} ({percent(own.mean[j])})" for j in order[1:4] if own.mean[j] >= _NOTABLE
    ]:
        yield f"Next {'come' if others[1:] else 'comes'} {joined(others)}."
    if shares.has_posterior:
        chances = shares.rank_probability[[control.position for control in controls], 0]
        rival = max(order[1:], key=lambda j: (chances[j], j == second))
        if chances[first] >= _SURE:
            chance = "over 99%" if chances[first] > 0.99 else percent(chances[first])
            yield f"The chance that {names[first]} truly comes first is {chance}."
        else:
            yield (
                "The order is not certain: the chance of coming first is "
                f"{percent(chances[first])} for {names[first]}, and "
                f"{percent(chances[rival])} for {names[rival]}."
            )
    most = own.mean if own.high is None else own.high
    if little := [names[j] for j in order if most[j] < _LITTLE]:
        yield f"At most {percent(_LITTLE)} {'each ' * bool(little[1:])}is due to {joined(little)}."


def shape_of(title: str, unit: str, control: Control, grid: Array, effect: Estimate) -> str:
    """A sentence on one effect, which also stands for its chart to those who cannot see it."""
    mean, top, bottom = effect.mean, int(effect.mean.argmax()), int(effect.mean.argmin())
    widths = 0 * mean if effect.low is None or effect.high is None else effect.high - effect.low
    number, doubt = total_format(mean, widths / 4, 3), np.median(widths)

    def height(k: int) -> str:
        return with_unit(number(mean[k]), unit)

    def place(k: int) -> str:
        return with_unit(control.text(control.rounded(grid)[k]), control.unit)

    start, rise = f"The predicted {title}", mean[top] - mean[bottom]
    if rise <= max(doubt / 2, 1e-9 * abs(mean[top])):
        return f"{start} shows no clear change with {control.name}."
    if control.levels:
        return (
            f"{start} is highest where {control.name} is {place(top)}, at {height(top)}, and "
            f"lowest where it is {place(bottom)}, at {height(bottom)}."
        )
    # A turn counts if it is large beside both the whole change and the band.
    least = max(0.15 * rise, doubt / 2)
    for k, word in (top, "peaks"), (bottom, "dips"):
        if np.abs(mean[k] - mean[[0, -1]]).min() > least:
            return f"{start} {word} at about {height(k)}, where {control.name} is near {place(k)}."
    return (
        f"As {control.name} goes from {place(0)} to {place(-1)}, the predicted {title} "
        f"{'rises' if mean[-1] > mean[0] else 'falls'} from about {height(0)} to {height(-1)}."
    )


def noise_of(subject: Subject, output: int) -> str:
    mixture, unit = subject.posterior.outputs[output], subject.unit_of(output)
    link, noises = (
        subject.posterior.link_of(output),
        [c.observation.noise for c in mixture.components],
    )
    if (
        not link.is_regression
        or isinstance(link, Transformed)
        or noises[0] is None
        or None in noises
    ):
        return ""
    variances = [
        n.variance * c.scale**2 for n, c in zip(noises, mixture.components, strict=True) if n
    ]
    stds = np.sqrt(mixture.shares @ variances * np.array(noises[0].factors or [1]))
    if isinstance(link, Logarithm):
        stds, unit = 100 * (link.base**stds - 1), "percent"
    size = " to ".join(dict.fromkeys(map(two_digits, (stds.min(), stds.max()))))
    varies = ", depending on the prediction" if np.ptp(stds) else ""
    return (
        f"The noise is about {with_unit(size, unit)}{varies}. Repeated "
        "measurements at the same settings would typically miss their average by that much, and "
        "no model of these inputs can do better."
    )


def unknown_limits(subject: Subject, output: int) -> Iterator[str]:
    piles = subject.attribute("piles_", output)
    for value, n_rows, _ in () if piles is None else piles:
        yield (
            f"In {n_rows:,.0f} rows it is exactly {value:.12g}. The model does not take that for a "
            "limit, so it may predict beyond it."
        )


def rows_counting_less(subject: Subject, output: int) -> Iterator[str]:
    """Only the command line knows how the rows of a fit are numbered."""
    is_own_table = subject.origin.estimator is not None
    for name, what in (
        (
            "discounted_rows_",
            "as likely mistakes, since they lie far from what the others predict",
        ),
        ("copied_rows_", "as exact copies of other rows"),
    ):
        if (rows := subject.attribute(name, output)) is not None and len(rows):
            numbers = ", ".join(
                map(str, (subject.numbers[rows] if is_own_table else rows + 1)[:100])
            )
            more = f" and {len(rows) - 100:,} more" * (len(rows) > 100)
            where = "" if is_own_table else " of the table that it was fitted to, counting from 1"
            yield f"The fit set aside {count(len(rows), 'row')} {what}: {numbers}{more}{where}."
        elif rows is not None and name == "discounted_rows_":
            yield "No row lay so far from the others that the fit set it aside as a mistake."
