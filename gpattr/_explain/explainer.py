"""The explainer: a model, a baseline and options, ready for any number of batches."""

import dataclasses
from typing import Any

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._backends import BACKENDS
from gpattr._explain import joint
from gpattr._explain.engine import Engine
from gpattr._explain.importance import measure_importance
from gpattr._explain.request import Anchor, Job
from gpattr._explain.stream import Points
from gpattr._inputs.baselines import (
    Baseline,
    OwnBaselines,
    read_background,
    read_baseline,
    require_match,
)
from gpattr._inputs.extrapolation import warn_if_far
from gpattr._inputs.groups import Grouping
from gpattr._inputs.table import Table, with_names_of
from gpattr._models.arguments import checked_seed
from gpattr._models.base import FittedModel
from gpattr._posterior.compression import compress
from gpattr._results.importance import Importance
from gpattr._results.pointwise import Attributions
from gpattr._support.checks import one_of, positive_int, probability
from gpattr._support.errors import UncertaintyUnavailableError
from gpattr._support.threads import MAX_THREADS, single_threaded_blas
from gpattr._support.types import Array, Seed, Uncertainty


class Explainer:
    """Integrated Gradients attributions of a model, with their posterior.

    Parameters
    ----------
    model
        A fitted gpattr, scikit-learn, GPyTorch or BoTorch model, or a list of them as an
        equal-weight mixture. Later changes to the model do not reach the explainer.
    baseline : row or mapping by name, optional
        What the points are compared with. The default is the training mean, which also fills
        in any feature that a mapping leaves out.
    background : (M, D) array or table, optional
        Instead of a baseline, up to 1,000 of them to average over.
    groups : mapping, optional
        ``{"name": [columns]}``, by name or position. Each is reported as one feature.
    uncertainty : {"auto", "none", "variance", "covariance"}
        "auto" is "variance" if the model has one, else "none".
    tol : float, optional
        Let each mean and std move by up to `tol` times the exact std, for speed.
    backend : {"native", "reference"}
    n_threads : int, optional
        The default follows ``OMP_NUM_THREADS``, CPU affinity and the container's quota.
    """

    def __init__(
        self,
        model: Any,
        baseline: Any = None,
        *,
        background: Any = None,
        groups: Any = None,
        uncertainty: str = "auto",
        tol: float | None = None,
        backend: str = "native",
        n_threads: int | None = None,
    ) -> None:
        one_of(uncertainty, "uncertainty", ("auto", "none", "variance", "covariance"))
        one_of(backend, "backend", BACKENDS)
        if baseline is not None and background is not None:
            raise ValueError("Pass baseline or background, not both.")
        self._n_threads = _thread_count(n_threads)
        self._posterior = posterior = to_posterior(model)
        self._level: Uncertainty = "none" if posterior.why_no_variance else "variance"
        if uncertainty != "auto":
            self._level = uncertainty  # type: ignore[assignment]
        if self._level != "none":
            self._require_variance()
        grouping = Grouping.read(groups, posterior.encoding.names)

        self._baseline: Baseline | None = None
        if background is not None:
            self._baseline = read_background(background, posterior.encoding)
        elif baseline is not None or posterior.training_mean is not None:
            self._baseline = read_baseline(baseline, posterior)
        self._has_background = background is not None
        if isinstance(self._baseline, OwnBaselines):
            self._baseline.table.copy_if_small()
        if self._baseline is not None:
            warn_if_far(self._baseline, posterior)

        self._tol = None if tol is None else probability(tol, "tol")
        if self._tol is not None:
            self._posterior = compress(posterior, self._tol)
        # Compression and single precision do not both draw on the one tolerance.
        pairs = zip(self._posterior.components, posterior.components, strict=True)
        spare_tol = self._tol if all(new is old for new, old in pairs) else None
        self._engine = Engine(self._posterior, grouping, backend, spare_tol)
        self._anchor = None if self._baseline is None else self._anchor_of(self._baseline)

    @property
    def model(self) -> FittedModel:
        """The model as it is explained. Under `tol` it is the compressed one, which saves small."""
        return FittedModel(self._posterior)

    @property
    def rank(self) -> int:
        """The number of basis functions in use: the training rows, or fewer under `tol`."""
        return max(component.basis.size for component in self._posterior.components)

    @property
    def feature_names(self) -> list[str]:
        return self._engine.grouping.names(self._posterior.encoding.names)

    @property
    def uncertainty(self) -> Uncertainty:
        return self._level

    def __repr__(self) -> str:
        return (
            f"Explainer({len(self.feature_names)} features, rank={self.rank}, "
            f"uncertainty={self._level!r}, tol={self._tol}, backend={self._engine.backend!r})"
        )

    def __call__(
        self,
        X: Any,
        baseline: Any = None,
        *,
        out: Any = None,
        progress: bool | None = None,
        n_threads: int | None = None,
    ) -> Attributions:
        """Attribute the rows of X.

        Parameters
        ----------
        X : (P, D) array or table, or one row
        baseline : optional
            For this call only: one baseline, or a row for each point.
        out : optional
            Float64 arrays or memory maps to write into: one for the means, a tuple
            ``(mean, variance)`` or ``(mean, covariance)``, or a dict by those names,
            "prediction" and "base_value".
        progress : bool, optional
            By default a bar appears after two seconds, in a terminal or a notebook.
        n_threads : int, optional
            For this call only.
        """
        return self._job(X, baseline, n_threads).run(out, progress)

    def joint_covariance(self, X: Any, baseline: Any = None) -> Array:
        """The covariance of the attributions between points, (P, D, P, D)."""
        self._require_variance()
        return joint.covariance(self._job(X, baseline))

    def sample(
        self, X: Any, n_samples: int = 1, *, baseline: Any = None, random_state: Seed = None
    ) -> Array:
        """Joint posterior draws of the attributions of all points, (n_samples, P, D)."""
        self._require_variance()
        count, rng = positive_int(n_samples, "n_samples"), checked_seed(random_state)
        return joint.samples(self._job(X, baseline), count, rng)

    def importance(
        self,
        X: Any,
        *,
        n_draws: int = 100,
        random_state: Seed = 0,
        baseline: Any = None,
        progress: bool | None = None,
    ) -> Importance:
        """Each feature's mean absolute attribution over the rows of X, with its posterior.

        Parameters
        ----------
        X : (P, D) array or table, or an iterator of them
            Batches give the same result as the one table they would make.
        n_draws : int
            How many functions to draw from the posterior.
        random_state : int, Generator or None
        baseline, progress
            As in calling the explainer.
        """
        if positive_int(n_draws, "n_draws") < 2:
            raise ValueError("n_draws must be at least 2, or the draws have no spread.")
        points = Points(X, lambda batch: self._job(batch, baseline), progress)
        return measure_importance(points, int(n_draws), checked_seed(random_state))

    def _require_variance(self) -> None:
        if reason := self._posterior.why_no_variance:
            raise UncertaintyUnavailableError(f"There is no variance: {reason}.")

    def _job(self, X: Any, baseline: Any = None, n_threads: int | None = None) -> Job:
        table = Table(X, self._posterior.encoding)
        chosen, anchor = self._baseline, self._anchor
        if baseline is not None and self._has_background:
            raise ValueError("This explainer has a background, so it cannot take a baseline too.")
        if baseline is not None or chosen is None or anchor is None:
            chosen = read_baseline(baseline, self._posterior)
            warn_if_far(chosen, self._posterior)
            anchor = self._anchor_of(chosen)
        require_match(chosen, table)
        threads = _thread_count(n_threads) or self._n_threads
        return Job(self._engine, table, chosen, anchor, self._level, threads)

    def _anchor_of(self, baseline: Baseline) -> Anchor:
        if not isinstance(baseline, OwnBaselines):
            rows = baseline.encoded
        elif self._posterior.training_mean is not None:
            rows = self._posterior.training_mean[None]
        else:
            rows = np.zeros((1, self._posterior.encoding.width))
        with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
            return Anchor(rows[None, :1], self._posterior.predict(rows).mean(axis=0))


def explain(
    model: Any,
    X: Any,
    baseline: Any = None,
    *,
    out: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Attributions:
    """Attribute the rows of X in one step. The arguments are those of `Explainer` and its call."""
    posterior = to_posterior(model)
    posterior = dataclasses.replace(posterior, encoding=with_names_of(X, posterior.encoding))
    return Explainer(posterior, baseline, **options)(X, out=out, progress=progress)


def _thread_count(n_threads: int | None) -> int | None:
    return None if n_threads is None else min(positive_int(n_threads, "n_threads"), MAX_THREADS)
