"""The default fit on some standardised rows: its peaks, the rows it keeps, and their noise."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import special
from scipy.linalg import LinAlgError

from gpattr._models.default.gross_errors import gross_errors, has_many_ties, suspects
from gpattr._models.default.kernel import DefaultKernel
from gpattr._models.default.residuals import Residuals, held_out_residuals, noise_profile
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.density import HyperparameterPosterior, Peak
from gpattr._models.fitting.hyperparameters import NOISE_FLOOR
from gpattr._models.fitting.likelihood import least_squares, solve
from gpattr._posterior import Noise
from gpattr._posterior.observation import EVEN_NOISE
from gpattr._support.memory import blocks
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array

#: A row is predicted from a block of at most this many others, so the time is linear in the rows.
_BLOCK_ROWS = 800
#: Up to this many rows steps are cheap, and a climb goes on to the very peak.
_CHEAP_ROWS = 500
#: The rows, their noise and the peak each depend on the others, and are found this many times.
_ROUNDS = 2
#: After an error of this many spreads of the target, a climb starts afresh.
_SPOILING_ERROR = 1.0
#: Uneven noise may raise the squared errors by at most this factor.
_MOST_LOSS = 2.0
#: As a share of the variance of the target.
_SMALL_NOISE = 0.05**2
#: A signal is a log Bayes factor above the first, or a correlation with a p-value below the second.
_LEAST_EVIDENCE, _CHANCE = -0.5, 0.01
#: A little over 95%, since the peak was fitted to those rows too. Fewer rows have no such quantile.
_HELD_SHARE, _FEWEST_FOR_A_QUANTILE = 0.955, 100


@dataclass(frozen=True)
class Trial:
    kernel: DefaultKernel
    #: In a random order, so that the first rows are a fair sample. Their noise follows `profile`.
    data: Data
    #: If set, the noise is known, and every row is taken as it is.
    row_noise: Array | None
    progress: Progress
    is_kept: np.ndarray
    profile: Noise = EVEN_NOISE
    #: The highest first.
    peaks: tuple[Peak, ...] = ()
    may_be_uneven: bool = True

    @property
    def position(self) -> Array:
        return self.peaks[0].position

    @property
    def value(self) -> float:
        return self.peaks[0].value

    def posterior(self) -> HyperparameterPosterior:
        return self.kernel.posterior(self.data.take(np.flatnonzero(self.is_kept)), self.row_noise)

    def climbed(self, *starts: Array) -> "Trial":
        density = self.posterior()
        tolerance, steps = (0.05, 40) if len(self.is_kept) <= _CHEAP_ROWS else (0.5, 12)
        peaks = (density.climb(start, tolerance, steps, self.progress) for start in starts)
        return replace(self, peaks=tuple(sorted(peaks, key=lambda peak: -peak.value)))

    def cleaned(self) -> "Trial":
        """Without its gross errors, with its noise's profile, and with its peaks climbed again."""
        trial = self
        for _ in range(_ROUNDS):
            before, judged = trial, trial.judged(refit=True)
            if not np.array_equal(judged.is_kept, before.is_kept):
                # The errors may have led the search to the wrong peak.
                trial = judged.climbed(judged.position, self.kernel.starts[1])
            elif judged.profile.factors or before.profile.factors:
                trial = judged.climbed(*(peak.position for peak in before.peaks))
            else:
                break
        return trial.with_noise_checked(self.position)

    def with_noise_checked(self, start: Array) -> "Trial":
        """Back to even noise, climbed from `start`, if that predicts the rows clearly better.

        Errors also grow with the prediction at a peak that the rows are too few to follow. Taking
        those for noise would give up on the peak, and hide that from the error bars.
        """
        if not self.profile.factors:
            return self
        data = self.data._replace(noise_factors=None)
        even = replace(self, data=data, profile=EVEN_NOISE, may_be_uneven=False).climbed(start)
        own, of_even = (np.sum(t.residuals()[1].errors[t.is_kept] ** 2) for t in (self, even))
        return even if own > _MOST_LOSS * of_even else self

    def judged(self, refit: bool = False) -> "Trial":
        """With the rows and the noise that its residuals suggest. Its peaks are out of date."""
        if self.row_noise is not None or self.value == -np.inf:
            return self
        # Without noise, other rows than those of the last climb may not factor. All of them stay.
        with suppress(LinAlgError):
            return self._without_gross_errors(refit)
        return self

    def _without_gross_errors(self, refit: bool) -> "Trial":
        whole, errors, scores = self.reviewed()
        trial, among_all = whole, errors
        # One gross error can hide another, so suspects are set aside more than once.
        for _ in range(_ROUNDS):
            is_new = suspects(errors, scores) & trial.is_kept
            if not is_new.any():
                break
            is_spoilt = np.abs(errors[is_new]).max() > _SPOILING_ERROR
            start = self.kernel.starts[0] if is_spoilt else trial.position
            trial, errors, scores = trial.keeping(trial.is_kept & ~is_new, start, refit).reviewed()
        # Suspects that predict each other are a rare but real part of the function.
        among_all = np.minimum(np.abs(among_all), self._errors_together(~trial.is_kept))
        is_supported = ~trial.is_kept & (among_all < np.abs(errors) / 2)
        if is_supported.any():
            trial = trial.keeping(trial.is_kept | is_supported, self.position, refit)
            trial, errors, scores = trial.reviewed()
        if trial.is_kept.all():
            return trial
        is_gross = gross_errors(self.data, errors, scores, ~trial.is_kept)
        if not is_gross.any():
            return replace(whole, is_kept=np.ones(len(errors), bool))
        return replace(trial, is_kept=~is_gross)

    def keeping(self, is_kept: np.ndarray, start: Array, refit: bool) -> "Trial":
        trial = replace(self, is_kept=is_kept)
        return trial.climbed(start) if refit else trial

    def looks_like_noise(self) -> bool:
        """Whether neither the evidence nor a plain correlation shows a signal.

        The evidence pays for every term that the signal does not use, so alone it misses weak ones.
        """
        data = self.data.take(np.flatnonzero(self.is_kept))
        n, columns = len(data.X), data.X[:, np.ptp(data.X, axis=0) > 0]
        if columns.size and np.ptp(data.target):
            X, y = columns - columns.mean(axis=0), data.target - data.target.mean()
            explained = min(np.max((y @ X) ** 2 / np.sum(X**2, axis=0)) / (y @ y), 1)
            if X.shape[1] * special.betainc(n / 2 - 1, 0.5, 1 - explained) < _CHANCE:
                return False
        return self._evidence_over_noise() < _LEAST_EVIDENCE

    def _evidence_over_noise(self) -> float:
        """The log Bayes factor against a target of pure noise, by Laplace's method."""
        density, peak = self.posterior(), self.peaks[0]
        volumes = (np.linalg.slogdet(m)[1] for m in (density.prior_precision, peak.precision))
        evidence = peak.value + (next(volumes) - next(volumes)) / 2
        data = density.search.data
        null, variance = likelihood_of_noise(data)
        mean, std = density.prior_mean[-1], density.prior_std[-1]
        null -= ((np.log(variance) - mean) / std) ** 2 / 2 + np.log1p(len(data.X) * std**2 / 2) / 2
        return float(evidence - null)

    def fitted_function(self) -> tuple[Callable[[Array], Array], float]:
        """At the peak: the kernel's part of the mean, and the usual std of f at a new row."""
        density = self.posterior()
        data, (kernel, noise) = density.search.data, density.settings(self.position)
        alpha = solve(kernel, noise, data).alpha
        variances = held_out_residuals(kernel, noise, data, np.ones(len(alpha), bool)).variances
        return lambda X: kernel._gram(X, data.X) @ alpha, float(np.sqrt(variances.mean()))

    def _errors_together(self, is_suspect: np.ndarray) -> Array:
        """The sizes of the suspects' errors in one block, if they were in different ones."""
        sizes, rows = np.full(len(is_suspect), np.inf), np.flatnonzero(is_suspect)
        if len(is_suspect) > _BLOCK_ROWS:
            settings = self.posterior().settings(self.position)
            others = np.flatnonzero(~is_suspect)[:_CHEAP_ROWS]
            for part in blocks(len(rows), 1, _CHEAP_ROWS // 8):
                block = self.data.take(np.r_[rows[part], others])
                errors = held_out_residuals(*settings, block, np.ones(len(block.X), bool)).errors
                sizes[rows[part]] = np.abs(errors[: -len(others)])
        return sizes

    def share_of_detail(self, has_draws: bool) -> float:
        """How much of a small noise may be a simulator's weak interactions, which need error bars.

        It may all be, if the function is known less well than that noise. At the noise's floor, it
        is as much as the errors show, unless draws of the weak terms cover that already.
        """
        if self.row_noise is not None or self.value == -np.inf:
            return 0.0
        noise, (errors, variances) = self.residuals()
        if noise < 4 * NOISE_FLOOR:
            return 0.0 if has_draws else min(1.0, float(np.mean(errors[self.is_kept] ** 2)) / noise)
        return float(noise < min(_SMALL_NOISE, 2 * variances[self.is_kept].mean()))

    def noise_shortfall(self) -> float:
        """What a new row's noise must gain for 95% intervals to hold the held-out rows.

        Real errors have heavier tails than the normal ones that set the noise.
        """
        if self.row_noise is not None or len(self.is_kept) < _FEWEST_FOR_A_QUANTILE:
            return 0.0
        noise, (errors, variances) = self.residuals()
        needed = ((errors / 1.96) ** 2 - variances) / self.data.row_noise(1.0)
        return max(float(np.quantile(needed, _HELD_SHARE)) - noise, 0.0)

    def residuals(self) -> tuple[float, Residuals]:
        """The noise at the peak, and each row's residual."""
        kernel, noise = self.posterior().settings(self.position)
        n, parts = len(self.is_kept), []
        with single_threaded_blas():
            for rows in np.array_split(np.arange(n), -(-n // _BLOCK_ROWS)):
                block = self.data.take(rows)
                parts.append(held_out_residuals(kernel, noise, block, self.is_kept[rows]))
                self.progress.advance(0)
        return cast(float, noise), Residuals(*np.concatenate(parts, axis=1))

    def reviewed(self) -> "tuple[Trial, Array, Array]":
        """With the noise's profile fitted, and each row's held-out error, as it is and in stds."""
        data, is_kept = self.data, self.is_kept
        noise, (errors, variances) = self.residuals()
        predictions, kept = data.target - errors, Residuals(errors[is_kept], variances[is_kept])
        profile = EVEN_NOISE
        if self.may_be_uneven and data.sites is None and not has_many_ties(data.target):
            profile = noise_profile(predictions[is_kept], kept, noise)
        factors = profile.at(predictions)
        trial = replace(self, data=data._replace(noise_factors=factors), profile=profile)
        return trial, errors, errors / np.sqrt(variances + noise * factors)


def likelihood_of_noise(data: Data) -> tuple[float, float]:
    """The log likelihood of a model without a kernel, and its noise variance."""
    stds = np.sqrt(data.row_noise(1.0))
    H, target = data.H / stds[:, None], data.target / stds
    variance = max(float(np.mean((target - H @ least_squares(H, target)) ** 2)), NOISE_FLOOR)
    return -len(stds) * np.log(2 * np.pi * np.e * variance) / 2 - np.log(stds).sum(), variance
