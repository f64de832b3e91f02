"""Gaussian process classification."""

from typing import Any, Literal

import numpy as np

from gpattr._backends.prediction import predict_classes
from gpattr._inputs.outputs import target_names
from gpattr._inputs.targets import read_classes
from gpattr._models.arguments import warn_if_column
from gpattr._models.exact import fit_exactly
from gpattr._models.kernel_estimator import KernelEstimator
from gpattr._models.problem import Problem
from gpattr._models.sparse import fit_given_kernel, fit_sparsely_by_default
from gpattr._models.targets import Attributes, Target
from gpattr._posterior import Encoding, Sigmoid
from gpattr._support.checks import positive_int, refusal
from gpattr._support.errors import Argument, Message
from gpattr._support.memory import require_memory
from gpattr._support.types import Array, Seed
from gpattr.kernels import Kernel


class GaussianProcessClassifier(KernelEstimator):
    """GP classification, for a table of any size: exact on a small one, and sparse on a large one.

    A class's probability is Φ(F) for a latent function F, which an explainer explains unless you
    pass ``quantity="probability"``. Of two classes, F is for the second. With more, each has its
    own F against all the others, and their probabilities are divided by their sum.

    Parameters
    ----------
    kernel, optimize, n_draws, random_state
        As in `GaussianProcess`. Draws are for the exact model only.
    n_inducing : int
        The most rows of the exact model. A larger table is fitted through this many of its rows.

    Attributes
    ----------
    classes_ : array
        In sorted order, which is that of the columns of `predict_proba`.
    target_name_ : str or None
        The name of y's column, if it had one.
    kernel_, log_marginal_likelihood_, kernel_draws_, copied_rows_, gaps_
        As in `GaussianProcess`. With over two classes, all but the last are lists.
    """

    classes_: np.ndarray
    #: The prior mean of F, which `Problem` reads.
    mean = "constant"

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        optimize: bool = True,
        n_draws: int | Literal["auto"] = "auto",
        n_inducing: int = 1000,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.optimize = optimize
        self.n_draws = n_draws
        self.n_inducing = n_inducing
        self.random_state = random_state

    def predict_proba(self, X: Any) -> Array:
        """(P, classes): each class's probability, averaged over the doubt about F."""
        posterior = self._fitted()
        if isinstance(X, np.ndarray) and X.ndim == 1 < self.n_features_in_ and not X.dtype.names:
            # scikit-learn's estimator checks look for these words.
            raise ValueError("X must be a table. Reshape your data with X[None] for one row.")
        found = predict_classes(posterior, table := self._table_of(X, 2))
        table.report_outside()
        return found

    def predict(self, X: Any) -> Any:  # type: ignore[override]
        """(P,): the most probable class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted, each with its weight if it has one."""
        predicted = self.predict(X)
        weights = self._score_weights(sample_weight, y, len(predicted))
        return float(weights @ (predicted == np.ravel(y)))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.multi_output = "classifier", False
        tags.regressor_tags, tags.classifier_tags = None, ClassifierTags()
        return tags

    def _targets(self, y: Any, encoding: Encoding, n_rows: int) -> tuple[list[Target], Attributes]:
        classes, codes = read_classes(y, n_rows)
        warn_if_column(y)
        link, rows = Sigmoid(is_normalised=len(classes) > 2), np.arange(n_rows)
        # Each row says only that F plus a standard normal noise is above 0, or below.
        targets = [
            Target(rows, np.zeros(n_rows), str(classes[k]), link, np.where(codes == k, 1.0, -1.0))
            for k in range(len(classes) == 2, len(classes))
        ]
        return targets, {"classes_": classes, "target_name_": (target_names(y, []) or [None])[0]}

    def _noise(self, n_rows: int) -> Array:
        return np.ones(n_rows)

    def _fit(self, problem: Problem, rng: np.random.Generator, progress: bool | None) -> Attributes:
        count, problem = positive_int(self.n_inducing, "n_inducing"), problem.with_default_fit()
        if len(problem.X) <= count:
            fitted = fit_exactly(problem, self.n_draws, rng, progress)
        elif self.n_draws not in ("auto", 1):
            why = f"is for an exact model, of at most {count:,} rows. Leave it out, or raise "
            raise refusal("n_draws", Message(why, Argument("n_inducing"), "."))
        else:
            remedy = Message("Lower ", Argument("n_inducing"), ".")
            require_memory(24 * count**2, f"A model of {count:,} inducing points", remedy)
            fit = fit_sparsely_by_default if problem.takes_default_fit else fit_given_kernel
            fitted = fit(problem, count, rng, progress)
        posterior = fitted["_posterior"].with_each(lambda part: part.observed(noise=None))
        kept = "kernel_", "log_marginal_likelihood_", "kernel_draws_", "copied_rows_"
        return {name: fitted[name] for name in kept if name in fitted} | {"_posterior": posterior}
