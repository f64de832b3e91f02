"""Fitting copies of a model to some of a table's rows."""

import copy
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._adapters.libraries import class_names
from gpattr._inputs.folds import Split, splits_of
from gpattr._inputs.reading import open_table, require_matrix
from gpattr._inputs.table import Table
from gpattr._inputs.training import training_table
from gpattr._models.estimator import Estimator
from gpattr._models.kernel_estimator import KernelEstimator
from gpattr._posterior import Posterior
from gpattr._support.checks import as_floats
from gpattr._support.errors import Message, NotFittedError, UnsupportedModelError, warn
from gpattr._support.progress import Progress
from gpattr._support.types import Array, Indices


class Refitter:
    """A model's arguments, and the columns of X that it is fitted to."""

    def __init__(self, model: Any, X: Any) -> None:
        _require_refittable(model)
        self._model = model
        #: The model's own fit, if it has one.
        self.fitted: Posterior | None = None
        with suppress(NotFittedError):
            self.fitted = to_posterior(model)
        self._read(X)
        self.n_rows = len(self._features[0]) if self._features else 0
        if not self.n_rows:
            raise ValueError("X is empty. Cross-validation needs some rows and a feature.")
        #: The arguments that give each row its own noise variance.
        self._row_noise = dict(_row_noise(model, self.n_rows))

    def _read(self, X: Any) -> None:
        matrix, columns, _ = open_table(X, "X")
        features = self.fitted.encoding.features if self.fitted else ()
        if self.fitted:
            n_rows = len(Table(X, self.fitted.encoding))  # Refuses a table that lacks a feature.
            matrix = None if matrix is None else matrix.reshape(n_rows, len(features))
        if matrix is not None:
            require_matrix(matrix, "X")
            columns = dict(enumerate(np.asarray(matrix).T))
        if self.fitted and self.fitted.encoding.named:
            names = self.fitted.encoding.names
            if any(isinstance(name, str) for name in columns):
                # Any other column, which may well be the target, must stay out of the fits.
                columns = {name: columns[name] for name in names if name in columns}
            elif isinstance(self._model, Estimator):
                matrix, columns = None, dict(zip(names, columns.values(), strict=True))
        ignored = [feature.name for feature in features if feature.ignored]
        self._features = [column for name, column in columns.items() if name not in ignored]
        self.X: Any = columns if matrix is None else matrix
        if not all(isinstance(column, np.ndarray) for column in columns.values()):
            import narwhals as nw

            self.X = nw.concat([column.to_frame() for column in columns.values()], how="horizontal")

    def take(self, rows: Indices | slice = slice(None)) -> Any:
        """These rows of X, in the kind of table that it is."""
        if isinstance(self.X, dict):
            return {name: cells[rows] for name, cells in self.X.items()}
        return self.X[rows] if isinstance(self.X, np.ndarray) else self.X[rows].to_native()

    def extra_noise(self, split: Split) -> Array | None:
        """How far each tested row's own noise variance is above the fitted rows' average."""
        own = next(iter(self._row_noise.values()), None)
        return None if own is None else own[split[1]] - own[split[0]].mean()

    def fits(self, y: Array, cv: Any, progress: bool | None) -> Iterator[tuple[Split, Posterior]]:
        """A fit for each split. What several of them warn of is said once, at the end."""
        if isinstance(self._model, Estimator):
            training_table(self.take())  # Names a bad cell by its row in the whole table.
        splits = splits_of(cv, self.take(), y, self._features)
        given: dict[tuple[type[Warning], str], dict[int, Any]] = defaultdict(dict)
        with Progress(progress, len(splits), "fits") as bar:
            for k, split in enumerate(splits):
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    # This bar appears only between fits, so a long first fit shows its own.
                    posterior = self._fit(split[0], y, False if bar.is_visible else progress)
                for found in caught:
                    without_numbers = re.sub(r"[\d.,]+", "", str(found.message))
                    given[found.category, without_numbers].setdefault(k, found.message)
                yield split, posterior
                bar.advance()
        for (category, _), messages in given.items():
            which = f"In {len(messages)} of the {len(splits)} fits of the cross-validation: "
            warn(Message(which, next(iter(messages.values()))), category)

    def _fit(self, rows: Indices, y: Array, progress: bool | None) -> Posterior:
        if isinstance(self._model, Estimator):
            # A generator among the arguments would otherwise be advanced.
            model: Any = type(self._model)(**copy.deepcopy(self._model.get_params()))
        else:
            from sklearn.base import clone

            model = clone(self._model)
        model.set_params(**{name: noise[rows] for name, noise in self._row_noise.items()})
        options = {"progress": progress} if isinstance(model, KernelEstimator) else {}
        try:
            model.fit(self.take(rows), y[rows], **options)
        except ValueError as error:
            which = f"A fit to {len(rows):,} of the {self.n_rows:,} rows failed: "
            raise ValueError(Message(which, error)) from error
        posterior = to_posterior(model)
        if self.fitted and isinstance(model, Estimator):
            pairs = zip(self.fitted.encoding.features, posterior.encoding.features, strict=True)
            for old, new in pairs:
                if bool(old.levels) != bool(new.levels):
                    kind = "a category" if old.levels else "numbers"
                    raise ValueError(f"Make X's column {old.name!r} {kind}, as it was in the fit.")
        return posterior


def is_refittable(model: Any) -> bool:
    try:
        _require_refittable(model)
    except UnsupportedModelError:
        return False
    return True


def _require_refittable(model: Any) -> None:
    if isinstance(model, Estimator):
        return
    if "sklearn.BaseEstimator" not in class_names(model) or not hasattr(model, "fit"):
        what = "a class" if isinstance(model, type) else f"a {type(model).__name__}"
        raise UnsupportedModelError(
            f"cv refits copies of the model, and gpattr cannot refit {what}. Pass one estimator "
            "from gpattr or scikit-learn, or leave out cv and pass rows that it has not seen."
        )
    for part in (model, *model.get_params().values()):
        if "sklearn.FrozenEstimator" in class_names(part) and hasattr(part, "predict"):
            raise UnsupportedModelError(
                "cv cannot refit a FrozenEstimator, which would be tested on rows that it has "
                "seen. Pass the estimator inside it."
            )


def _row_noise(model: Any, n_rows: int) -> Iterator[tuple[str, Array]]:
    """The arguments, of the model or a step in it, that hold a noise variance for each row."""
    arguments = model.get_params()
    for name, value in arguments.items():
        path, _, last = name.rpartition("__")
        is_gp = "sklearn.GaussianProcessRegressor" in class_names(arguments.get(path, model))
        if last == ("alpha" if is_gp else "noise_variance") and np.ndim(value) == 1:
            noise = as_floats(value, name)
            if len(noise) != n_rows and len(set(noise)) != 1:
                raise ValueError(
                    f"The model's {name} has a value for each of {len(noise):,} rows, but X has "
                    f"{n_rows:,}. Cross-validate it on those rows, in their order."
                )
            yield name, np.resize(noise, n_rows)
