"""A result as a wide table, with a row for each point: for files and for Dask."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from gpattr._results.attributions import Attributions
from gpattr._results.gradients import Gradients
from gpattr._support.types import Array


@dataclass(frozen=True)
class WideColumns:
    """What is written beside NAME_mean, NAME_std and prediction."""

    row_numbers: bool = False
    interval: float | None = None
    prob_positive: bool = False
    gaps: bool = False
    outside: bool = False

    def of(self, result: Attributions | Gradients) -> Iterator[tuple[str, Array]]:
        for output in range(result.n_outputs):
            one, suffix = result.output(output), f"_{output}" if result.multi_output else ""
            statistics = {"mean": one.mean}
            if one.uncertainty != "none":
                statistics["std"] = one.std
            if self.interval is not None:
                statistics["low"], statistics["high"] = one.interval(self.interval)
            if self.prob_positive:
                statistics["prob_positive"] = one.prob_positive()
            if self.gaps:
                statistics["is_gap"] = one.gaps.astype(float)
            names = one.feature_names
            for j, name in enumerate(names):
                for statistic, values in statistics.items():
                    yield f"{name}_{statistic}{suffix}", values[:, j]
            yield f"prediction{suffix}", one.prediction
            if one.uncertainty == "covariance":
                for i, j in combinations(range(len(names)), 2):
                    yield f"{names[i]}_{names[j]}_cov{suffix}", one.covariance[:, i, j]
        if self.outside:
            yield "is_outside", result.is_outside.astype(float)
