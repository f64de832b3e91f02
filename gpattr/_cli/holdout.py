"""Choosing the rows on which a model is tested."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpattr._cli.console import say
from gpattr._cli.files.training import gaps_in
from gpattr._inputs.folds import group_equal_rows
from gpattr._results.check import POOR_R2, Check
from gpattr._results.class_check import POOR_AUC, ClassCheck

#: Fewer rows than this say nothing about a model.
_MIN_TEST_ROWS = 2
#: More rows than this would take longer without changing the printed scores.
_MAX_TEST_ROWS = 20_000


def warn_if_poor(report: Check | ClassCheck) -> None:
    if isinstance(report, ClassCheck):
        is_poor = report.auc < POOR_AUC
        finding = f"tells unseen rows' classes apart poorly (AUC {report.auc:.2f})"
    else:
        is_poor = np.min(report.r2) < POOR_R2
        finding = f"predicts unseen rows poorly (R² {np.min(report.r2):.2f})"
    if is_poor:
        say(
            f"warning: the model {finding}. Its attributions would describe the model, and say "
            "little about the data."
        )


def choose_test_rows(
    columns: Sequence[NDArray[Any]], share: float, seed: int, targets: Sequence[NDArray[Any]] = ()
) -> NDArray[np.bool_] | None:
    """Mark about `share` of the rows; None if there are too few.

    Rows with the same features stay together, or the model would be tested on what it has seen.
    """
    n_rows = len(columns[0])
    groups = group_equal_rows(columns)
    n_groups = groups.max() + 1
    rng = np.random.default_rng(seed)
    chosen = rng.permutation(n_groups) < round(min(share, _MAX_TEST_ROWS / n_rows) * n_groups)
    is_test = chosen[groups]
    if n_groups < min(20, n_rows):
        # A design that repeats a few settings cannot spare one, so single trials are held out.
        is_test = rng.permutation(n_rows) < share * n_rows
    columns = [*columns, *targets]
    for column in columns:
        if gaps_in(column)[~is_test].all():
            is_test &= gaps_in(column)  # Filling a column's gaps needs some of its values.
    for column in (column for column in columns if column.dtype == object):
        # A model cannot predict an unseen category or class.
        levels = group_equal_rows([column])
        is_test &= np.isin(levels, levels[~is_test]) | gaps_in(column)
    return is_test if _MIN_TEST_ROWS <= is_test.sum() <= n_rows - _MIN_TEST_ROWS else None
