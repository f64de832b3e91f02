"""The training table as the default fit searches it, and the way back to the user's units."""

from dataclasses import replace

import numpy as np

from gpattr._inputs.training import robust_spread
from gpattr._models.default.bends import bends
from gpattr._models.default.kernel import DefaultKernel
from gpattr._models.default.scales import column_spreads, rounded, unskewing_warp
from gpattr._models.default.trial import Trial
from gpattr._models.fitting.data import Data, new_sites
from gpattr._models.fitting.likelihood import least_squares
from gpattr._models.problem import Problem
from gpattr._posterior import Noise, Warp
from gpattr._support.progress import Progress
from gpattr._support.types import Array
from gpattr.kernels import Kernel, SquaredExponential

#: In log density: what all warps together must gain, and what each one must.
_GAIN_OF_WARPS, _GAIN_OF_A_WARP = 2.0, 0.5
#: The most that a warp may move an attribution, as a share of the std of a prediction.
_MOST_BEND = 0.4
#: Rare effects are looked for among at most this many rows.
_MOST_SCREENED = 50_000

Settings = tuple[Kernel, float | Array]


class StandardTable:
    """A table in units and in an order that depend on neither its own units nor its own order."""

    def __init__(self, problem: Problem, progress: Progress) -> None:
        self._problem, self._progress = problem, progress
        encoding, (X, target, H, _, extra, _) = problem.encoding, problem.data
        self._kernel = DefaultKernel(encoding.owners)
        self._centre, self._spreads = np.median(X, axis=0), column_spreads(X, encoding)
        #: The target's spread is that of what the mean leaves, unless that is only rounding.
        left = target - H @ least_squares(H, target) if H.shape[1] > 1 else target
        self._level = float(np.median(target)) if H.shape[1] else 0.0
        size = robust_spread(left) if H.shape[1] else np.hypot(robust_spread(left), np.median(left))
        self._spread = max(size, 1e-6 * robust_spread(problem.y))
        if problem.data.sides.all():  # Thresholds have no scale, but the noise of classes is 1.
            self._spread = 1.0

        Z, scaled = self._columns(X, {}), rounded((target - self._level) / self._spread)
        self._order = np.lexsort([problem.data.sides, scaled, *Z.T])[
            np.random.default_rng(0).permutation(len(X))
        ]
        extra = None if extra is None else extra / self._spread**2
        self._data = Data(Z, scaled, rounded(H), None, extra, new_sites(problem.sides))
        self._data = self._data.take(self._order)
        self._row_noise = None
        if isinstance(problem.noise, np.ndarray):
            self._row_noise = problem.noise[self._order] / self._spread**2
        #: By column. A mean of the user's own, or a linear one, is a function of X as it is.
        self._warps: dict[int, Warp] = {}
        if isinstance(problem.mean, str) and problem.mean != "linear":
            numbers = [
                j for j, own in enumerate(encoding.owners) if not encoding.features[own].levels
            ]
            self._warps = {j: warp for j in numbers if (warp := unskewing_warp(X[:, j]))}

    def trial(self, size: int, earlier: Trial | None = None) -> Trial:
        """On the first rows, with the peaks of an earlier trial."""
        rows, noise = np.arange(size), self._row_noise
        noise = None if noise is None else noise[rows]
        trial = Trial(
            self._kernel, self._data.take(rows), noise, self._progress, np.ones(size, bool)
        )
        trial = self._with_warps(trial, self._warps)
        if earlier is None:
            return trial
        return replace(trial, peaks=earlier.peaks, may_be_uneven=earlier.may_be_uneven)

    def first_trial(self, size: int) -> Trial:
        """The search from all starts, on the first rows.

        A rare but real effect that they lack would look like gross errors in the other rows. So
        some rows that do look like that join the first ones, and the search is repeated.
        """
        trial, n_screened = self._search(size), min(len(self._order), _MOST_SCREENED)
        if size == n_screened:
            return trial
        odd = np.flatnonzero(~self.trial(n_screened, trial).judged().is_kept)
        if not (odd >= size).any():
            return trial
        first = odd[: size // 20]
        order = np.r_[first, np.delete(np.arange(len(self._order)), first)]
        self._order, self._data = self._order[order], self._data.take(order)
        return self._search(size)

    def _search(self, size: int) -> Trial:
        """This also settles which warps stay."""
        starts = self._kernel.starts
        if isinstance(self._problem.noise, float) and self._problem.noise:
            starts[0][-1] = np.log(self._problem.noise / self._spread**2)
        trial = self.trial(size).climbed(*starts).cleaned()
        if not self._warps:
            return trial
        plain = self._with_warps(trial, {}).climbed(trial.position, starts[0])
        is_better = trial.value > plain.value + _GAIN_OF_WARPS
        kept = self._harmless(trial, self._useful(trial)) if is_better else {}
        is_unchanged, self._warps = kept == self._warps, kept
        if is_unchanged:
            return trial
        if kept:
            plain = self._with_warps(trial, kept).climbed(trial.position, plain.position)
        return plain.cleaned()

    def _useful(self, trial: Trial) -> dict[int, Warp]:
        warps, value = self._warps, trial.value
        for column in self._warps:
            fewer = {j: warp for j, warp in warps.items() if j != column}
            found = self._with_warps(trial, fewer).posterior().value(trial.position)
            if found > value - _GAIN_OF_A_WARP:
                warps, value = fewer, found
        return warps

    def _harmless(self, trial: Trial, warps: dict[int, Warp]) -> dict[int, Warp]:
        """Those that move no attribution by much of its error bar, so that the bar still holds."""
        trial, size = self._with_warps(trial, warps), len(trial.is_kept)
        f, std = trial.fitted_function()
        rows = self._problem.X[self._order[:size]]
        moves = bends(f, lambda X: self._columns(X, warps), rows, list(warps))
        # Error bars shrink at about this rate as the other rows come in.
        limit = _MOST_BEND * std * (size / len(self._order)) ** 0.4
        return {
            j: warp for (j, warp), move in zip(warps.items(), moves, strict=True) if move < limit
        }

    def _with_warps(self, trial: Trial, warps: dict[int, Warp]) -> Trial:
        X = self._columns(self._problem.X[self._order[: len(trial.is_kept)]], warps)
        return replace(trial, data=trial.data._replace(X=X))

    def settings(self, position: Array, detail: float) -> Settings:
        """A term in all columns is added, whose variance is `detail` times that of the noise."""
        kernel = self._kernel.written_out(position, self._spreads, self._spread**2)
        known = self._problem.noise
        if isinstance(known, np.ndarray):
            return kernel, known
        noise = float(np.exp(position[-1])) * self._spread**2
        if detail:
            # About a quarter of the usual distance between two rows
            lengths = 0.35 * np.sqrt(len(self._problem.encoding.features)) * self._spreads
            kernel += SquaredExponential(lengths, detail * noise)
        return kernel, noise

    def problem_of(self, trial: Trial, noise_shortfall: float) -> Problem:
        """The trial must have all rows."""
        problem, back = self._problem.warped(self._warps), np.argsort(self._order)
        problem = replace(problem, noise_shortfall=noise_shortfall * self._spread**2)
        if trial.profile.factors:
            known = problem.trend.known(problem.X[:1]).item()
            at = known + self._level + self._spread * np.array(trial.profile.predictions)
            profile = replace(trial.profile, predictions=tuple(at.tolist()))
            if not isinstance(problem.mean, str):  # The profile is of f less the user's mean.
                profile = Noise(1.0, is_average=True)
            problem = replace(
                problem, profile=profile, noise_factors=trial.data.row_noise(1.0)[back]
            )
        return problem.take(np.flatnonzero(trial.is_kept[back]))

    def _columns(self, X: Array, warps: dict[int, Warp]) -> Array:
        X = X.copy()
        for column, warp in warps.items():
            X[:, column] = warp(X[:, column])
        return rounded((X - self._centre) / self._spreads)
