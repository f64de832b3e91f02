"""The explainer: a model, a baseline and options, ready for any number of batches."""

import dataclasses
from functools import partial
from typing import Any, cast

from gpattr._adapters import to_posterior
from gpattr._backends import BACKENDS, Backend
from gpattr._backends.backend import checked_threads
from gpattr._backends.cuda.backend import CudaBackend
from gpattr._backends.cuda.device import checked_device
from gpattr._backends.executor import base_value_of, no_baseline
from gpattr._background.reach import points_for
from gpattr._background.sample import rows_for_effects
from gpattr._explain import joint
from gpattr._explain.average import measure_average, read_weights
from gpattr._explain.drawn_quantity import ModelDraws
from gpattr._explain.effect import KINDS, measure_effect
from gpattr._explain.importance import measure_importance
from gpattr._explain.quantity import derive, read_quantity
from gpattr._explain.request import Request
from gpattr._explain.sensitivity.measure import SensitivityRequest
from gpattr._explain.stream import PointStream
from gpattr._explain.tolerance import warn_if_tol_is_idle
from gpattr._inputs.baselines import (
    Baseline,
    OwnBaselines,
    SharedBaseline,
    default_baseline,
    own_baseline,
    read_background,
    read_baseline,
    require_match,
)
from gpattr._inputs.distributions.reading import by_name, read_distribution
from gpattr._inputs.extrapolation import warn_if_far
from gpattr._inputs.grids import Column
from gpattr._inputs.groups import Grouping, groups_as_lists, needs_names, position_of, read_pairs
from gpattr._inputs.outputs import with_output_names
from gpattr._inputs.table import Table, with_names_of
from gpattr._models import FittedModel
from gpattr._posterior import Background, Posterior
from gpattr._posterior.background import SEARCH_SPACE, TRAINING_TABLE
from gpattr._posterior.compression import compress
from gpattr._results.attributions import Attributions
from gpattr._results.average import Average
from gpattr._results.effect import Effect
from gpattr._results.gradients import Gradients, gradients_from
from gpattr._results.importance import Importance
from gpattr._results.interactions import Interactions
from gpattr._results.labels import Labels
from gpattr._results.sensitivity import Sensitivity
from gpattr._rules import METHODS, Gradient, Rule, ShapleyInteractions, Value
from gpattr._storage.settings import Settings
from gpattr._support.checks import (
    checked_flag,
    checked_seed,
    one_of,
    positive_int,
    probability,
    refusal,
)
from gpattr._support.errors import UncertaintyUnavailableError, UnsupportedModelError
from gpattr._support.memory import require_memory
from gpattr._support.pickling import ForOneVersion
from gpattr._support.types import Array, Seed, Uncertainty


class Explainer(ForOneVersion):
    """Attributions of a model, with their posterior.

    Parameters
    ----------
    model
        A fitted gpattr, scikit-learn, GPyTorch or BoTorch model, or a list of them as an
        equal-weight mixture. Or an optimiser's run: an Ax `Client`, a BayBE `Campaign` or
        surrogate, a BoFire strategy or surrogate, a `BayesianOptimization`, or an Optuna `Study`.
        Later changes to the model do not reach the explainer.
    baseline : "mean", row or mapping by name, optional
        What the points are compared with. The default is a few weighted rows that stand for the
        training table. "mean" is the training mean, which is faster but may be no real case. It
        also fills in any feature that a mapping leaves out.
    background : (M, D) array or table, optional
        Instead of a baseline, up to 1,000 of them to average over.
    background_weights : (M,) array, optional
        How much each row of the background counts. The result of ``shap.kmeans`` brings its own.
    groups : mapping, optional
        ``{"name": [columns]}``, by name or position. Each is reported as one feature, ahead of
        the others. For a model without names, they are the names of the table's columns.
    method : {"integrated_gradients", "shapley"}
        "shapley" gives shap's interventional values, exactly. A group or a category is one player.
    quantity : {"mean", "std", "probability", "response", "latent"} or an acquisition function
        What is explained: the posterior mean or std, a classifier's probability, y for a model of
        log(y), or the value of an analytic acquisition of BoTorch's. For a model with a
        `target_range`, "mean" keeps to that range, and "latent" is the function before it.
    output_names : str or list of str, optional
        What to call the target, or each output, in place of any names that the model knows.
    uncertainty : {"auto", "none", "variance", "covariance"}
        "auto" is "variance" if the model has one, else "none".
    tol : float, optional
        Let each mean and std move by up to `tol` times the exact std, for speed. If that can
        save little time, there is a `SlowPathWarning`.
    backend : {"native", "reference"}
        "reference" is the same maths in plain NumPy, which is far slower.
    n_threads : int, optional
        The default follows ``OMP_NUM_THREADS``, threadpoolctl, CPU affinity and container quotas.
    device : "cpu", "cuda" or such as "cuda:1"
        Where the native backend runs. A GPU needs CuPy.
    """

    def __init__(
        self,
        model: Any,
        baseline: Any = None,
        *,
        background: Any = None,
        background_weights: Any = None,
        groups: Any = None,
        method: str = "integrated_gradients",
        quantity: Any = "mean",
        output_names: Any = None,
        uncertainty: str = "auto",
        tol: float | None = None,
        backend: str = "native",
        n_threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        one_of(uncertainty, "uncertainty", ("auto", "none", "variance", "covariance"))
        one_of(method, "method", tuple(METHODS))
        one_of(backend, "backend", tuple(BACKENDS))
        if checked_device(device) != "cpu" and backend != "native":
            reason = "is for the native backend. The reference runs in NumPy."
            raise refusal("device", reason)
        if baseline is not None and background is not None:
            raise ValueError("Pass baseline or background, not both.")
        if background is None and background_weights is not None:
            raise ValueError("background_weights weigh the rows of a background. Pass one too.")
        n_threads = checked_threads(n_threads)
        exact = with_output_names(to_posterior(model), output_names)
        self._quantity = read_quantity(quantity, exact)

        given: Baseline | None = None
        if background is not None:
            given = read_background(background, background_weights, exact)
        elif baseline is not None:
            given = read_baseline(baseline, exact)
        self._has_background, self._has_own_baseline = background is not None, given is not None
        self._effect_rows: tuple[Baseline, Array] | None = None
        if isinstance(given, OwnBaselines):
            given.table.copy_if_small()

        groups, names = groups_as_lists(groups), None if given is None else given.own_names
        #: Groups by names that the model lacks, which each table's own columns must supply.
        self._groups_by_table = None
        self._rules_by_table: dict[tuple[str, ...], Rule] = {}
        if not needs_names(groups, exact.encoding):
            grouping = Grouping.read(groups, exact.encoding.names)
        elif names:
            grouping = Grouping.by_table(groups, names, exact.encoding)
        else:
            grouping, self._groups_by_table = None, groups
        self._rule = rule = METHODS[method](exact.encoding, grouping)
        self._gradient = Gradient(exact.encoding)

        self._tol, self._model = None if tol is None else probability(tol, "tol"), exact
        if self._tol is not None:
            # Chosen later, the default background would keep the whole model in memory.
            chosen = exact.with_rows_chosen()
            self._model = compress(chosen, self._tol, lambda c: not rule.why_no_variance(c))
        # Compression and single precision do not both draw on the one tolerance.
        pairs = zip(self._model.components, exact.components, strict=True)
        spare_tol = self._tol if all(new is old for new, old in pairs) else None
        if grouping is not None:
            groups = dict(zip(grouping.group_names, map(list, grouping.members), strict=False))
        name = quantity if isinstance(quantity, str) else ""  # An acquisition has none.
        #: What makes it again from `model`, but for the baseline.
        self._settings = Settings(None, groups, method, name, uncertainty, spare_tol)
        kind = BACKENDS[backend] if device == "cpu" else partial(CudaBackend, device=device)
        self._backend, self._device = kind(n_threads, spare_tol), device
        self._draws = ModelDraws(self._model, self._backend)
        #: What the rules are applied to.
        self._posterior = derive(self._draws, self._quantity, self._backend)
        if uncertainty not in ("auto", "none"):
            self._require_variance()
        self._asked = cast(Uncertainty, "variance" if uncertainty == "auto" else uncertainty)
        self._uncertainty = self._uncertainty_for(rule)

        #: With its base value. The default is found on first use, since slopes need none.
        self._baseline = None if given is None else self._with_base_value(given, exact)
        if self._groups_by_table is None:
            self._prepare(rule)
        if spare_tol is not None:
            warn_if_tol_is_idle(spare_tol, self._backend, rule, self._posterior, self._uncertainty)

    @property
    def model(self) -> FittedModel:
        """The model as it is explained. Under `tol` it is the compressed one, which saves small."""
        return FittedModel(self._model)

    @property
    def rank(self) -> int:
        """The number of basis functions in use: the training rows, or fewer under `tol`."""
        return max(component.basis.size for component in self._model.components)

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of a result: any groups, then the other features."""
        return self._rule_for(None).column_names(self._posterior.encoding.names)

    @property
    def method(self) -> str:
        """Either "integrated_gradients" or "shapley"."""
        return self._rule.method

    @property
    def uncertainty(self) -> Uncertainty:
        """What a call computes beside the means: "none", "variance" or "covariance"."""
        return self._uncertainty

    @property
    def base_value(self) -> Array | None:
        """The prediction at the baseline or over the background; None if points do not share it."""
        model = self._model
        if not (self._baseline or model.training_mean is not None or model.default_background):
            return None
        baseline, base_value = self._read_baseline(None)
        if isinstance(baseline, OwnBaselines):
            return None
        return self._posterior.outputs_last(base_value.copy())

    @property
    def why_no_variance(self) -> str | None:
        """Why this model's attributions can have no error bars, or None if they can."""
        return self._rule.why_no_variance(*self._posterior.components)

    def __repr__(self) -> str:
        quantity = "" if self._quantity is None else f", explaining {self._quantity.units!r}"
        device = "" if self._device == "cpu" else f", device={self._device!r}"
        quantity += f", of {self._model.trials.origin}" if self._model.trials else ""
        return (
            f"Explainer({self._rule.n_columns} features, rank={self.rank}, "
            f"uncertainty={self._uncertainty!r}, tol={self._tol}, backend={self._backend.name!r}, "
            f"method={self.method!r}{device}{quantity})"
        )

    def __call__(
        self,
        X: Any = None,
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
            With a GPU as the device, also a CuPy array or a CUDA tensor. For an optimiser's run,
            the default is its completed trials, here and in every other method.
        baseline : optional
            For this call only: "mean", one baseline, or a row for each point.
        out : optional
            Float64 arrays or memory maps to write into: one for the means, a tuple
            ``(mean, variance)`` or ``(mean, covariance)``, or a dict by those names,
            "prediction" and "base_value". With a GPU as the device, they may be on it.
        progress : bool, optional
            By default a bar appears after two seconds, in a terminal or a notebook.
        n_threads : int, optional
            For this call only.
        """
        request = self._request(X, baseline, n_threads)
        result = Attributions(request, *request.run(out, progress))
        request.table.report_unknown_levels()
        request.table.report_outside()
        return result

    def interactions(
        self,
        X: Any = None,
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
        request = self._request(X, baseline, n_threads)
        table, grouping = request.table, request.rule.grouping
        chosen = read_pairs(
            pairs, grouping.names(table.names), grouping.names(table.encoding.names)
        )
        rule = ShapleyInteractions(table.encoding, grouping, chosen)
        request = dataclasses.replace(request, rule=rule, uncertainty=self._variance_for(rule))
        size = len(request.table) * len(chosen) * len(self._posterior.outputs)
        what = f"The interactions of {len(request.table):,} points"
        require_memory(4 * size, what, "Explain fewer points at a time, or choose pairs=.")
        entries = Attributions(request, *request.run(None, progress))
        request.table.report_unknown_levels()
        request.table.report_outside()
        return Interactions(entries, chosen, is_matrix=pairs is None)

    def gradient(
        self,
        X: Any = None,
        *,
        out: Any = None,
        progress: bool | None = None,
        n_threads: int | None = None,
    ) -> Gradients:
        """The slope in each feature at the rows of X, (P, D), in the user's own units.

        The baseline, the groups and the method play no part. A category has no slope, and is NaN.
        The arguments are as in calling the explainer.
        """
        posterior, backend = self._on_threads(n_threads)
        table, rule = self._table(X), self._gradient
        uncertainty = self._uncertainty_for(rule)
        request = Request(posterior, rule, backend, table, *no_baseline(posterior), uncertainty)
        result = gradients_from(request, request.run(out, progress)[0])
        table.report_unknown_levels()
        table.report_outside()
        return result

    def effect(
        self,
        feature: int | str | tuple[int | str, ...],
        grid: Any = None,
        *,
        kind: str = "partial_dependence",
        relative: bool = False,
        baseline: Any = None,
        progress: bool | None = None,
        n_threads: int | None = None,
    ) -> Effect:
        """The prediction as one feature varies, or two, with an exact band.

        The other features are averaged over the background, or stay at the baseline. Without
        either, they are averaged over the training rows, or over 512 that stand for them.

        Parameters
        ----------
        feature : name or position, or a pair of them
            Among the model's own features, whatever the groups. A pair gives a `PairEffect`.
        grid : list of values, or for a pair two lists, optional
            The default is a category's levels, or 50 numbers across the training rows' range, and
            20 in a pair. They follow the quantiles of a skewed feature. For "ale", they are the
            edges of the bins, and the default makes up to 20 bins with equally many rows.
        kind : {"partial_dependence", "ale"}
            "ale" gives the accumulated local effects of one number, which stay among the data
            when features are correlated. Their mean over the rows is 0.
        relative : bool
            Give the change from the base value. Its band leaves out the doubt about the curve's
            level, and is often far tighter.
        baseline, progress, n_threads
            As in calling the explainer.
        """
        one_of(kind, "kind", tuple(KINDS))
        posterior, backend = self._on_threads(n_threads)
        chosen, base_value = self._baseline_of_effect(baseline, kind)
        names = chosen.own_names or posterior.encoding.names
        features = feature if isinstance(feature, (tuple, list)) else [feature]
        positions = [position_of(own, names, "feature") for own in features]
        if not len(set(positions)) == len(positions) in (1, 2):
            raise refusal(
                "feature", f"must be one feature, or two different ones; got {feature!r}."
            )
        columns = [Column(self._model, j, names[j], chosen) for j in positions]
        asked = KINDS[kind](columns, grid, checked_flag(relative, "relative"))
        rule, table, uncertainty = asked.rule, asked.table, self._variance_for(asked.rule)
        request = Request(posterior, rule, backend, table, chosen, base_value, uncertainty)
        return measure_effect(asked, request, progress)

    def average(
        self,
        X: Any = None,
        weights: Any = None,
        *,
        baseline: Any = None,
        random_state: Seed = 0,
        progress: bool | None = None,
        n_threads: int | None = None,
    ) -> Average:
        """The attributions of a cohort, (D,), with the covariance between its points.

        The mean is exact. So is the std of a small cohort, and that of a large one is within 10%,
        in time linear in the points.

        Parameters
        ----------
        X : (P, D) array or table
            The cohort's rows.
        weights : (P,) array, optional
            They are used as given. The default is 1/P each. For the difference between two
            cohorts, give one's rows 1/n and the other's -1/m.
        random_state : int, Generator or None
            For the std of a large cohort.
        baseline, progress, n_threads
            As in calling the explainer.
        """
        request, rng = self._request(X, baseline, n_threads), checked_seed(random_state)
        return measure_average(request, read_weights(weights, request.table), rng, progress)

    def joint_covariance(
        self,
        X: Any = None,
        baseline: Any = None,
        *,
        progress: bool | None = None,
        n_threads: int | None = None,
    ) -> Array:
        """The covariance of the attributions between points, (P, D, P, D).

        Its time grows with the square of the points. For a sum over them, use `average`. The
        arguments are as in calling the explainer.
        """
        self._require_variance()
        return joint.covariance(self._request(X, baseline, n_threads), progress)

    def sample(
        self,
        X: Any = None,
        n_samples: int = 1,
        *,
        baseline: Any = None,
        random_state: Seed = None,
        progress: bool | None = None,
        n_threads: int | None = None,
    ) -> Array:
        """Joint posterior draws of the attributions of all points, (n_samples, P, D).

        Parameters
        ----------
        X : (P, D) array or table
            The points.
        n_samples : int
            How many draws.
        random_state : int, Generator or None
            The default gives new draws in each call.
        baseline, progress, n_threads
            As in calling the explainer.
        """
        self._require_variance()
        count, rng = positive_int(n_samples, "n_samples"), checked_seed(random_state)
        return joint.samples(self._request(X, baseline, n_threads), count, rng, progress)

    def importance(
        self,
        X: Any = None,
        *,
        n_draws: int = 100,
        random_state: Seed = 0,
        baseline: Any = None,
        progress: bool | None = None,
        n_threads: int | None = None,
    ) -> Importance:
        """Each feature's mean absolute attribution over the rows of X, with its posterior.

        The explainer's `uncertainty` plays no part.

        Parameters
        ----------
        X : (P, D) array or table, or an iterator of them
            Batches give the same result as the one table they would make.
        n_draws : int
            How many functions to draw from the posterior.
        random_state : int, Generator or None
            A seed gives the same result on any number of threads.
        baseline, progress, n_threads
            As in calling the explainer.
        """
        points = PointStream(X, lambda table: self._request(table, baseline, n_threads))
        return measure_importance(points, n_draws, checked_seed(random_state), progress)

    def sensitivity(
        self,
        inputs: Any = None,
        *,
        correlation: Any = None,
        pairs: Any = None,
        n_draws: int = 400,
        random_state: Seed = 0,
        progress: bool | None = None,
        n_threads: int | None = None,
    ) -> Sensitivity:
        """Each input's share of the prediction's variance: Sobol' indices and Shapley effects.

        A group is one input. The explainer's method, baseline and `uncertainty` play no part.

        Parameters
        ----------
        inputs : mapping, or a problem of SALib's, optional
            By name or position: a tuple ``(low, high)``, a frozen `scipy.stats` distribution, a
            list of equally likely levels, a dict of levels and their weights, or one fixed value.
            The other features vary as they do in the training rows, or over a run's search space.
        correlation : matrix, labelled table, mapping of pairs or "none", optional
            That of a Gaussian copula between the features. By default, the features that `inputs`
            names are independent, and the others are joined where their columns plainly are.
        pairs : bool or list of pairs, optional
            Which get second-order indices. The default is all, with up to 20 inputs. If inputs are
            dependent, the default's are rough, and those asked for here are as exact as the rest.
        n_draws : int
            How many functions to draw from the posterior.
        random_state : int, Generator or None
            A seed gives the same result on any number of threads.
        progress, n_threads
            As in calling the explainer.
        """
        request = self._sensitivity_request(inputs, correlation, pairs, n_threads)
        return request.run(n_draws, checked_seed(random_state), progress)

    def _sensitivity_request(
        self, inputs: Any, correlation: Any, pairs: Any, n_threads: int | None
    ) -> SensitivityRequest:
        posterior, backend = self._on_threads(n_threads)
        given, names, groups = by_name(inputs, self._model)
        grouping = self._rule_for(names).grouping
        if groups and grouping.group_names:
            raise refusal("inputs", "has groups, and so has the explainer. Keep one of the two.")
        grouping = Grouping.read(groups, names) if groups else grouping
        table = self._population()
        distribution, assumed = read_distribution(given, correlation, names, self._model, table)
        rule = Value(posterior.encoding, grouping)
        labels = Labels.of(posterior, rule, no_baseline(posterior)[0], names)
        return SensitivityRequest(
            posterior, self._model, backend, distribution, assumed, labels, pairs
        )

    def _prepare(self, rule: Rule) -> None:
        for component in self._posterior.components:
            self._backend.prepare(rule, component)

    def _rule_for(self, names: list[str] | None) -> Rule:
        """The rule for a table with these columns, which differs only if the groups need them."""
        if self._groups_by_table is None:
            return self._rule
        key, encoding = tuple(names or ()), self._rule.encoding
        if key not in self._rules_by_table:
            grouping = Grouping.by_table(self._groups_by_table, names, encoding)
            rule = METHODS[self.method](encoding, grouping)
            self._prepare(rule)
            self._rules_by_table[key] = rule
        return self._rules_by_table[key]

    def _require_variance(self) -> None:
        if reason := self.why_no_variance:
            raise UncertaintyUnavailableError(f"There is no variance: {reason}.")

    def _uncertainty_for(self, rule: Rule) -> Uncertainty:
        return "none" if rule.why_no_variance(*self._posterior.components) else self._asked

    def _variance_for(self, rule: Rule) -> Uncertainty:
        """For a result that has no place for covariances."""
        return "none" if self._uncertainty_for(rule) == "none" else "variance"

    def _on_threads(self, n_threads: int | None) -> tuple[Posterior, Backend]:
        if n_threads is None:
            return self._posterior, self._backend
        backend = self._backend.with_threads(n_threads)
        return derive(self._draws, self._quantity, backend), backend

    def _read_baseline(self, baseline: Any) -> tuple[Baseline, Array]:
        """That of one call, and its base value."""
        if baseline is None:
            if self._baseline is None:
                self._baseline = self._with_base_value(default_baseline(self._model), self._model)
            return self._baseline
        if self._has_background:
            raise ValueError("This explainer has a background, so it cannot take a baseline too.")
        return self._with_base_value(read_baseline(baseline, self._model), self._model)

    def _baseline_of_effect(self, baseline: Any, kind: str) -> tuple[SharedBaseline, Array]:
        # For a linear model, the mean gives the partial dependence that all rows would.
        needs_rows = kind == "ale" or not all(part.is_linear for part in self._model.components)
        is_default = baseline is None and not self._has_own_baseline and needs_rows
        if is_default and self._effect_rows is None and (rows := rows_for_effects(self._model)):
            own = own_baseline(rows, self._model.encoding)
            self._effect_rows = self._with_base_value(own, self._model)
        chosen, base_value = (is_default and self._effect_rows) or self._read_baseline(baseline)
        if isinstance(chosen, OwnBaselines):
            raise ValueError(
                "An effect has no points, so it cannot take a baseline for each. Pass one "
                "baseline, or these rows as background=."
            )
        return chosen, base_value

    def _population(self) -> Background | None:
        """The training rows. For a model without those, a background is better than stand-ins."""
        sample = self._model.training_sample
        if not self._has_background or (
            sample and sample.stands_for in (TRAINING_TABLE, SEARCH_SPACE)
        ):
            return sample
        given = cast(SharedBaseline, self._read_baseline(None)[0])
        rows = Background.of(given.encoded, "background")
        return rows if given.weights is None else dataclasses.replace(rows, weights=given.weights)

    def _with_base_value(self, baseline: Baseline, model: Posterior) -> tuple[Baseline, Array]:
        if not baseline.is_default:
            warn_if_far(baseline, model)
        return baseline, base_value_of(baseline, self._posterior)

    def _table(self, X: Any) -> Table:
        if X is None and self._model.trials:
            X = self._model.trials.X
        elif X is None:
            raise ValueError("Pass X, the rows to explain. Only an optimiser's run brings its own.")
        return points_for(self._model, self._backend.adopt(X))

    def _request(self, X: Any, baseline: Any = None, n_threads: int | None = None) -> Request:
        table = self._table(X)
        chosen, base_value = self._read_baseline(baseline)
        require_match(chosen, table)
        posterior, backend = self._on_threads(n_threads)
        rule = self._rule_for(table.own_names)
        return Request(posterior, rule, backend, table, chosen, base_value, self._uncertainty)


def assemble(explainer: Explainer, X: Any, arrays: dict[str, Array]) -> Attributions:
    """The result for X, from arrays that copies of the explainer have computed."""
    request = explainer._request(X)  # noqa: SLF001
    request.table.check()
    request.table.report_outside()
    return Attributions(request, arrays, arrays.pop("base_value"))


def settings_of(explainer: Explainer) -> Settings:
    """What a file needs beside the explainer's model."""
    settings, is_given = explainer._settings, explainer._has_own_baseline  # noqa: SLF001
    baseline = explainer._read_baseline(None)[0] if is_given else None  # noqa: SLF001
    if isinstance(baseline, OwnBaselines) or not settings.quantity:
        what = "a baseline for each point" if settings.quantity else "an acquisition function"
        raise UnsupportedModelError(
            f"A file cannot hold an explainer with {what}. Save explainer.model instead."
        )
    return settings._replace(baseline=baseline)


def sensitivity_within(
    explainer: Explainer, work: float, correlation: Any = None, pairs: Any = None
) -> Sensitivity:
    """The default, with a limit on its sampling and without default pairs of dependent inputs."""
    request = explainer._sensitivity_request(None, correlation, pairs, None)  # noqa: SLF001
    pairs = False if request.assumptions.dependent else pairs
    request = dataclasses.replace(request, pairs=pairs, most_work=work)
    return request.run(400, checked_seed(0), False)


def explain(
    model: Any,
    X: Any = None,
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
