"""The posterior of each feature's mean absolute attribution."""

from dataclasses import dataclass

from gpattr._results.draws import Draws
from gpattr._results.text import count


@dataclass(eq=False, repr=False)
class Importance(Draws):
    """How much each of D features or groups matters: its mean absolute attribution over points.

    Uncertainty alone lifts `mean` above `of_mean`, so a feature with a large `mean` and a small
    `of_mean` is one that the data cannot rule out. Arrays are in the units of the model's output.
    A model with several outputs adds a last axis to each.

    Attributes
    ----------
    n_points : int
        The rows that were averaged over.
    """

    n_points: int

    _NAME = "importance"
    _DETAILS = "feature_names", "n_points"

    def _title(self, units: str) -> str:
        return f"Mean |attribution| ({units}) over {count(self.n_points, 'point')}"
