"""The explainer: a model, a baseline and options, ready for any number of batches."""

import copy
import dataclasses
from typing import Any, cast

from gpattr._adapters import to_posterior
from gpattr._backends import BACKENDS
from gpattr._backends.backend import checked_threads
from gpattr._explain import joint
from gpattr._explain.importance import measure_importance
from gpattr._explain.request import Request, base_value_of
from gpattr._explain.stream import PointStream
from gpattr._inputs.baselines import (
    Baseline,
    OwnBaselines,
    read_background,
    read_baseline,
    require_match,
)
from gpattr._inputs.extrapolation import warn_if_far
from gpattr._inputs.groups import Grouping, read_pairs
from gpattr._inputs.table import Table, with_names_of
from gpattr._models import FittedModel
from gpattr._posterior.compression import compress
from gpattr._results.attributions import Attributions
from gpattr._results.importance import Importance
from gpattr._results.interactions import Interactions
from gpattr._rules import METHODS, ShapleyInteractions
from gpattr._support.checks import checked_seed, one_of, positive_int, probability, refusal
from gpattr._support.errors import UncertaintyUnavailableError
from gpattr._support.memory import require_memory
from gpattr._support.types import Array, Indices, Seed, Uncertainty


class Explainer:
    """Attributions of a model, with their posterior.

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
    method : {"integrated_gradients", "shapley"}
        "shapley" gives shap's interventional values, exactly. A group or a category is one player.
    uncertainty : {"auto", "none", "variance", "covariance"}
        "auto" is "variance" if the model has one, else "none".
    tol : float, optional
        Let each mean and std move by up to `tol` times the exact std, for speed.
    backend : {"native", "reference"}
    n_threads : int, optional
        The default follows ``OMP_NUM_THREADS``, threadpoolctl, CPU affinity and container quotas.
    """

    def __init__(
        self,
        model: Any,
        baseline: Any = None,
        *,
        background: Any = None,
        groups: Any = None,
        method: str = "integrated_gradients",
        uncertainty: str = "auto",
        tol: float | None = None,
        backend: str = "native",
        n_threads: int | None = None,
    ) -> None:
        one_of(uncertainty, "uncertainty", ("auto", "none", "variance", "covariance"))
        one_of(method, "method", tuple(METHODS))
        one_of(backend, "backend", tuple(BACKENDS))
        if baseline is not None and background is not None:
            raise ValueError("Pass baseline or background, not both.")
        n_threads = checked_threads(n_threads)
        self._posterior = posterior = to_posterior(model)
        grouping = Grouping.read(groups, posterior.encoding.names)
        self._rule = rule = METHODS[method](posterior.encoding, grouping)
        self._wants_variance = uncertainty != "none"
        if uncertainty == "auto":
            uncertainty = "none" if self.why_no_variance else "variance"
        elif uncertainty != "none":
            self._require_variance()
        self._uncertainty = cast(Uncertainty, uncertainty)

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
            self._posterior = compress(posterior, self._tol, lambda c: not rule.why_no_variance(c))
        # Compression and single precision do not both draw on the one tolerance.
        pairs = zip(self._posterior.components, posterior.components, strict=True)
        spare_tol = self._tol if all(new is old for new, old in pairs) else None
        self._backend = BACKENDS[backend](n_threads, spare_tol)
        for component in self._posterior.components:
            self._backend.prepare(rule, component)
        self._base_value = None
        if self._baseline is not None:
            self._base_value = base_value_of(self._baseline, self._posterior)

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
        return self._rule.column_names(self._posterior.encoding.names)

    @property
    def method(self) -> str:
        return self._rule.method

    @property
    def uncertainty(self) -> Uncertainty:
        return self._uncertainty

    @property
    def base_value(self) -> Array | None:
        """The prediction at the baseline or over the background; None if points do not share it."""
        if self._base_value is None or isinstance(self._baseline, OwnBaselines):
            return None
        return self._posterior.outputs_last(self._base_value.copy())

    @property
    def why_no_variance(self) -> str | None:
        """Why this model's attributions can have no error bars, or None if they can."""
        return self._rule.why_no_variance(*self._posterior.components)

    def __repr__(self) -> str:
        return (
            f"Explainer({len(self.feature_names)} features, rank={self.rank}, "
            f"uncertainty={self._uncertainty!r}, tol={self._tol}, backend={self._backend.name!r}, "
            f"method={self.method!r})"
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
        request = self._request(X, baseline, n_threads)
        result = Attributions(request, *request.run(out, progress))
        request.table.report_unknown_levels()
        return result

    def interactions(
        self,
        X: Any,
        pairs: Any = None,
        *,
        baseline: Any = None,
        progress: bool | None = None,
        n_threads: int | None = None,
    ) -> Interactions:
        """Shapley interactions at the rows of X, (P, D, D), whatever the explainer's `method`.

        Each row of a point's matrix sums to that feature's Shapley value.

        Parameters
        ----------
        pairs : list of pairs of names or positions, optional
            Only these entries of the matrix, as (P, pairs). All of them take D²/2 columns.
        baseline, progress, n_threads
            As in calling the explainer.
        """
        chosen = read_pairs(pairs, self.feature_names)
        request = for_pairs(self, chosen)._request(X, baseline, n_threads)  # noqa: SLF001
        size = len(request.table) * len(chosen) * len(self._posterior.outputs)
        what = f"The interactions of {len(request.table):,} points"
        require_memory(4 * size, what, "Explain fewer points at a time, or choose pairs=.")
        entries = Attributions(request, *request.run(None, progress))
        request.table.report_unknown_levels()
        return Interactions(entries, chosen, is_matrix=pairs is None)

    def joint_covariance(self, X: Any, baseline: Any = None) -> Array:
        """The covariance of the attributions between points, (P, D, P, D)."""
        self._require_variance()
        return joint.covariance(self._request(X, baseline))

    def sample(
        self, X: Any, n_samples: int = 1, *, baseline: Any = None, random_state: Seed = None
    ) -> Array:
        """Joint posterior draws of the attributions of all points, (n_samples, P, D)."""
        self._require_variance()
        count, rng = positive_int(n_samples, "n_samples"), checked_seed(random_state)
        return joint.samples(self._request(X, baseline), count, rng)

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
            raise refusal("n_draws", "must be at least 2, or the draws have no spread.")
        points = PointStream(X, lambda table: self._request(table, baseline))
        return measure_importance(points, int(n_draws), checked_seed(random_state), progress)

    def _require_variance(self) -> None:
        if reason := self.why_no_variance:
            raise UncertaintyUnavailableError(f"There is no variance: {reason}.")

    def _request(self, X: Any, baseline: Any = None, n_threads: int | None = None) -> Request:
        posterior, chosen, base_value = self._posterior, self._baseline, self._base_value
        table = Table(X, posterior.encoding)
        if baseline is not None and self._has_background:
            raise ValueError("This explainer has a background, so it cannot take a baseline too.")
        if baseline is not None or chosen is None or base_value is None:
            chosen = read_baseline(baseline, posterior)
            warn_if_far(chosen, posterior)
            base_value = base_value_of(chosen, posterior)
        require_match(chosen, table)
        backend = self._backend.with_threads(n_threads)
        return Request(posterior, self._rule, backend, table, chosen, base_value, self._uncertainty)


def for_pairs(explainer: Explainer, pairs: Indices) -> Explainer:
    """A copy whose columns are these entries of the matrix of Shapley interactions."""
    other, rule = copy.copy(explainer), explainer._rule  # noqa: SLF001
    vars(other).update(_rule=ShapleyInteractions(rule.encoding, rule.grouping, pairs))
    has_variance = explainer._wants_variance and not other.why_no_variance  # noqa: SLF001
    vars(other).update(_uncertainty="variance" if has_variance else "none")
    return other


def assemble(explainer: Explainer, X: Any, arrays: dict[str, Array]) -> Attributions:
    """The result for X, from arrays that copies of the explainer have computed."""
    return Attributions(explainer._request(X), arrays, arrays.pop("base_value"))  # noqa: SLF001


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
