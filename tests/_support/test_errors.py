"""Messages that carry the names of arguments as data."""

import pickle

import numpy as np
import pandas as pd
import pytest

from gpattr._cli.console import with_flags
from gpattr._support.checks import is_missing
from gpattr._support.errors import Argument, Message


def test_only_marked_names_become_flags_through_wrapping_and_pickling():
    inner = ValueError(Message("Column ' n_draws ' is odd. Lower ", Argument("n_draws"), "!"))
    error = pickle.loads(pickle.dumps(ValueError(Message("In part 2: ", inner))))
    assert str(error) == "In part 2: Column ' n_draws ' is odd. Lower n_draws!"
    assert with_flags(error) == "In part 2: Column ' n_draws ' is odd. Lower --draws!"


@pytest.mark.parametrize("error", [OSError(2, "No such file"), MemoryError(), KeyError("a")])
def test_any_other_error_keeps_its_text(error):
    assert with_flags(error) == str(error)


@pytest.mark.parametrize(
    "cell",
    [
        *(
            None,
            np.nan,
            np.float32("nan"),
            pd.NA,
            pd.NaT,
            np.datetime64("NaT"),
            np.timedelta64("NaT"),
        ),
        *(
            "",
            "nan",
            0,
            False,
            np.inf,
            pd.Timestamp(0),
            np.datetime64(0, "s"),
            np.timedelta64(0, "s"),
        ),
    ],
    ids=repr,
)
def test_what_is_missing_agrees_with_pandas(cell):
    assert is_missing(cell) == pd.isna(cell)
