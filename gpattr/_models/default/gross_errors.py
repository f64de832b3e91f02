"""Which rows are gross errors.

Each row has a held-out error, in spreads of the target, and a score, which is that error in its
own predicted stds. Both must be large: a simulator's rows can have high scores for tiny errors.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from gpattr._models.fitting.data import Data
from gpattr._support.types import Array

#: With fewer rows than this, none is judged.
_FEWEST_ROWS = 15
#: A row is a suspect with a score above the first, or with a score and an error above the second.
_SUSPECT, _LARGE = 4.0, 2.5
_MOST_SUSPECTS = 0.1
#: The chance that a clean table has a row taken for a gross error, if its scores are Student's t.
_FALSE_ALARM = 0.005
#: That t is fitted to the other rows, and to suspects with a score below this.
_END_OF_TAIL = 7.0
_DEGREES_OF_FREEDOM = np.array([1.5, 2, 2.5, 3, 4, 6, 10, 15, 30])
#: For the score times the error. Below the first a row is harmless. Up to the second it is too,
#: unless it holds half of all squared scores. Above the third it is gross, whatever the tails.
_HARMLESS, _MINOR, _BLATANT = 1.0, 6.0, 60.0
#: No score below the first is blatant. An error above the second needs only half the usual score.
_HIGH_SCORE, _HUGE_ERROR = 5.5, 3.0
#: A row among this share of the highest predictions may be this many times as far from the median.
_EXTREME, _STEEPEST = 0.07, 3.0
_ROWS_PAST_A_STEP = 3
#: A target has many ties if one value has more than this share of the rows.
_TIED_SHARE = 0.2


def suspects(errors: Array, scores: Array) -> np.ndarray:
    """A gross error hides in the fit that it spoils, so this is lenient."""
    if len(scores) < _FEWEST_ROWS:
        return np.zeros(len(scores), bool)
    errors, scores = np.abs(errors), _rescaled(scores)
    is_odd = (scores > _SUSPECT) | (np.minimum(scores, errors) > _LARGE)
    is_among_worst = scores > np.quantile(scores, 1 - _MOST_SUSPECTS, method="lower")
    return is_odd & is_among_worst & (scores * errors > _HARMLESS)


def gross_errors(data: Data, errors: Array, scores: Array, is_suspect: np.ndarray) -> np.ndarray:
    """The suspects that the tails of the other rows cannot account for, in a fit without them.

    Beside a kink or a step, true values have high scores too. Such a table has heavy tails, and
    then a row must lie much further out.
    """
    target, scores = data.target, _rescaled(scores)
    harm = scores * np.abs(errors)
    dof, scale = _fit_student(scores[~is_suspect | (scores < _END_OF_TAIL)])
    limit = scale * special.stdtrit(dof, 1 - _FALSE_ALARM / 2 / len(scores))
    is_huge = (np.abs(errors) > _HUGE_ERROR) & (scores > limit / 2)
    is_blatant = (scores > _HIGH_SCORE) & ((harm > _BLATANT) | is_huge)
    matters = harm > np.where(scores**2 > len(scores), _HARMLESS, _MINOR)
    is_gross = is_suspect & (is_blatant | (matters & (scores > limit)))
    is_gross &= ~_continues_a_rise(target, target - errors)
    if is_gross.any():
        is_gross &= ~_begins_a_step(data, errors)
    if has_many_ties(target) and is_gross.any():
        # Counts and rare events have no usual error. Only a value far off their scale is wrong.
        low, high = target[~is_gross].min(), target[~is_gross].max()
        is_gross &= (high > low) & (np.maximum(low - target, target - high) > high - low)
    return is_gross


def has_many_ties(target: Array) -> bool:
    """Where all rows share one value, a fit would take them for proof that there is no noise."""
    return bool(np.unique(target, return_counts=True)[1].max() > _TIED_SHARE * len(target))


def _continues_a_rise(target: Array, predictions: Array) -> np.ndarray:
    """A peak or a steep edge is predicted to be extreme, and turns out a few times more so."""
    low, middle, high = np.quantile(predictions, [_EXTREME, 0.5, 1 - _EXTREME])
    expected, found = predictions - middle, target - middle
    is_beyond = (expected * (found - expected) > 0) & (np.abs(found) < _STEEPEST * np.abs(expected))
    return is_beyond & ((predictions < low) | (predictions > high))


def _begins_a_step(data: Data, errors: Array) -> np.ndarray:
    """In the order of some column, the next few rows on one side all have about this value."""
    found = np.zeros(len(errors), bool)
    for column in data.X.T:
        order = np.argsort(column, kind="stable")
        for rows in order, order[::-1]:
            values = sliding_window_view(data.target[rows], 1 + _ROWS_PAST_A_STEP)
            firsts = rows[: len(values)]
            found[firsts] |= np.ptp(values, axis=1) < np.abs(errors[firsts]) / 4
    return found


def _rescaled(scores: Array) -> Array:
    """Sizes, in units of their 70% quantile, which for a standard normal is about 1."""
    return np.abs(scores) / (np.quantile(np.abs(scores), 0.7) or 1.0)


def _fit_student(values: Array) -> tuple[float, float]:
    """The degrees of freedom and the scale of the likeliest Student's t."""
    squares, dofs = values**2 + 1e-12, _DEGREES_OF_FREEDOM[:, None]
    variances = np.ones(dofs.shape)
    for _ in range(20):  # Expectation maximisation
        weights = (dofs + 1) / (dofs + squares / variances)
        variances = np.mean(weights * squares, axis=1, keepdims=True)
    logs = -(dofs + 1) / 2 * np.log1p(squares / variances / dofs) - np.log(variances * dofs) / 2
    likelihoods = np.sum(logs - special.betaln(dofs / 2, 0.5), axis=1)
    # Few rows say little about a tail, so light ones are preferred.
    best = np.argmax(likelihoods + np.log(_DEGREES_OF_FREEDOM))
    return float(_DEGREES_OF_FREEDOM[best]), float(np.sqrt(variances[best, 0]))
