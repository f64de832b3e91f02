"""``gpattr fit`` leaves out, or refuses, the columns that would spoil its model."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gpattr
from tests.support.command import FEATURES, QUICK, explained, houses, refusal, succeeds, without
from tests.support.regression import by_likelihood

RNG = np.random.default_rng(0)
#: A linear model that fits its target exactly warns of that.
FITS_EXACTLY = pytest.mark.filterwarnings("ignore::gpattr.ConvergenceWarning")
FIT = ["fit", "in.csv", "--target=price", "--model=linear", "--holdout=0", "-o", "new"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(n_rows=80, **columns):
    table = houses(n_rows).drop(columns="id").sort_values("price").assign(**columns)
    table.to_csv("in.csv", index=False)
    return table


def features():
    return list(gpattr.load("new").feature_names_in_)


def advised(flag, message):
    """The flag with its values, as a shell would split them."""
    return shlex.split(re.search(rf"{flag} [^.,\n]+", message)[0])


def thinned(n_rows, share):
    return 1 + np.sort(RNG.choice(round(n_rows / share), n_rows, replace=False))


COUNTERS = {
    "from 0": ("c", np.arange(80)),
    "from 1": ("c", 1.0 + np.arange(80)),
    "descending": ("c", np.arange(80, 0, -1)),
    "a few rows removed": ("c", thinned(80, 0.9)),
    "most rows removed": ("c", thinned(80, 0.35)),
    "a small table": ("c", [1, 2, 3, 4, 5]),
    "a small table with a gap": ("c", [1, 2, 3, 5, 6, 7]),
    "with an empty cell": ("c", [*range(20), None, *range(21, 40)]),
    "shuffled": ("c", RNG.permutation(12) + 1),
    "a random sample": ("c", RNG.permutation(thinned(80, 0.8))),
    "from 1001, by its name": ("Sample No.", 1001 + np.arange(20)),
    "scattered, by its name": ("house_ID", RNG.choice(10**6, 20, replace=False)),
    "joined tables, by its name": ("Unnamed: 0", [*range(12), *range(9)]),
}


@pytest.mark.parametrize(("name", "values"), COUNTERS.values(), ids=COUNTERS)
def test_a_counter_is_left_out(name, values):
    save(len(values), **{name: values})
    assert f"'{name}' counts the rows, and is left out" in succeeds(*FIT).err
    assert features() == FEATURES


@pytest.mark.parametrize("case", ["with an empty cell", "scattered, by its name"])
def test_a_counter_changes_nothing_unless_it_is_named(case, tmp_path):
    name, values = COUNTERS[case]
    table = save(len(values), **{name: values})
    succeeds(*FIT, "--drop", name)
    expected = gpattr.load("new").predict(table)
    said = succeeds(*FIT).err
    assert_array_equal(gpattr.load("new").predict(table), expected)
    assert len(explained(tmp_path / "new", "in.csv")) == len(table)
    for flags in advised("--features", said), ["--categorical", name]:
        succeeds(*FIT, *flags, "--skip-missing")
        assert features() == [*FEATURES, name]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_count_may_restart_or_run_on_in_each_file_and_sheet(restarts):
    parts = [save(30)[start : start + 10] for start in (0, 10, 20)]
    with pd.ExcelWriter("in.xlsx") as book:
        for k, part in enumerate(parts):
            part = part.assign(c=np.arange(10) + (0 if restarts else 10 * k))
            part.to_excel(book, sheet_name=f"s{k}", index=False)
            part.to_csv(f"{k}.csv", index=False)
    for data in "0.csv 1.csv 2.csv", "in.xlsx --sheet s0 --sheet s1 --sheet s2":
        assert "on 30 rows" in succeeds("fit", *data.split(), *FIT[2:]).out
        assert features() == FEATURES


def test_without_a_header_the_model_still_explains_its_file(tmp_path):
    table = houses().assign(id=range(60))
    table.to_csv("in.csv", index=False, header=False)
    succeeds("fit", "in.csv", "--target=5", *FIT[3:])
    assert features() == ["column2", "column3", "column4"]
    expected = gpattr.load("new").predict(table[FEATURES].to_numpy())
    # The two sum the same terms in another order.
    assert explained(tmp_path / "new", "in.csv")["prediction"].to_numpy() == pytest.approx(expected)


REAL_FEATURES = {
    "a sweep in steps of 5": np.arange(0, 100, 5),
    "days of curing": [1, 2, 3, 7, 14, 28, 56, 90],
    "a factor of a full design": np.tile([1, 2, 3, 4, 5], 8),
    "sorted counts": np.sort(RNG.poisson(20, 40)),
    "sorted measurements that all differ": np.sort(RNG.choice(3000, 60, replace=False)),
    "a few levels in any order": [3, 1, 4, 2, 5],
    "fractions": np.arange(30) + 0.5,
}


@pytest.mark.parametrize("values", REAL_FEATURES.values(), ids=REAL_FEATURES)
def test_other_numbers_stay_features(values):
    save(len(values), n=values)
    succeeds(*FIT)
    assert features() == [*FEATURES, "n"]


@pytest.mark.parametrize(
    "columns",
    [
        {"year": np.arange(1990, 2020)},
        {"celsius": RNG.permutation(np.arange(-10, 20))},
        {"u": RNG.permutation(30), "v": RNG.permutation(30)},
        {"hours": [0, 1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24]},
    ],
    ids=["years", "a sweep", "a Latin hypercube", "a schedule"],
)
def test_what_could_be_a_counter_or_a_feature_is_left_to_the_user(columns):
    save(len(pd.DataFrame(columns)), **columns)
    line = refusal(*FIT)
    succeeds(*FIT, *advised("--drop", line))
    assert features() == FEATURES
    succeeds(*FIT, *advised("--features", line))
    assert features() == [*FEATURES, *columns]


def gapped(rows, n_rows=80):
    return np.where(np.isin(np.arange(n_rows), rows), np.nan, RNG.random(n_rows))


@pytest.mark.parametrize("flags", ["", "--skip-missing", "--impute", "--impute --skip-missing"])
@pytest.mark.parametrize("notes", [["damp", "damp"], [0.5, 2.5]])
def test_a_mostly_empty_column_is_refused_by_name(notes, flags):
    save(**{"my cellar": [*notes, *[None] * 78]})
    line = refusal(*FIT, *flags.split()).splitlines()[0]
    assert advised("--drop", line) == ["--drop", "my cellar"] and "--skip-missing" not in line
    assert "on 80 rows" in succeeds(*FIT, *flags.split(), "--drop", "my cellar").out


def test_columns_that_together_cost_most_rows_are_refused():
    save(u=gapped(range(25)), v=gapped(range(25, 55)), w=gapped([79]))
    line = refusal(*FIT, "--skip-missing")
    assert "only 24 of the 80 rows" in line and advised("--drop", line) == ["--drop", "v"]
    assert "on 54 rows" in succeeds(*FIT, "--skip-missing", "--drop", "v").out
    assert "on 80 rows" in succeeds(*FIT, "--impute").out


def test_a_column_that_is_asked_for_may_cost_most_rows_but_not_nearly_all():
    save(u=gapped(range(50)), v=gapped(range(78)))
    assert "on 30 rows" in succeeds(*FIT, "--skip-missing", "--features", "age", "u").out
    assert "on 80 rows" in succeeds(*FIT, "--impute", "--features", "age", "u").out
    assert "--drop 'v'" in refusal(*FIT, "--skip-missing", "--features", "age", "v")


def test_rows_without_a_target_count_against_no_column():
    save(price=gapped(range(60)), u=gapped(range(62)))
    assert "on 18 rows" in succeeds(*FIT, "--skip-missing").out


def test_a_column_that_costs_many_rows_is_named_whichever_gap_comes_first():
    save(price=gapped([0]), u=gapped(range(50, 80)))
    said = succeeds(*FIT, "--skip-missing").err
    assert "'u' is empty in 30 of the 79 rows" in said and "--drop 'u'" in said


def test_a_few_complete_rows_are_explained_but_do_not_stand_for_the_table(model, tmp_path):
    save(age=gapped(range(50)))
    assert len(explained(model, "in.csv", "--skip-missing")) == 30
    for name in "importance", "average":
        line = refusal(name, model, "in.csv", "--skip-missing")
        assert "only 30 of its 80 rows" in line and "'age' is empty in 50" in line
    save(age=gapped(range(40)))
    assert "40 points" in succeeds("importance", model, "in.csv", "--skip-missing").out
    save(age=None)
    assert "only 0 of" in refusal("explain", model, "in.csv", "--skip-missing", "-o", "out.csv")
    assert not (tmp_path / "out.csv").exists()


@FITS_EXACTLY
def test_columns_that_restate_the_target_are_refused_unless_they_are_named():
    price = save()["price"]
    first, second = (price + RNG.normal(0, 30, 80) for _ in range(2))
    for copies in {"dollars": (1.1 * price).round(1)}, {"u": first, "v": 2 * price - first}:
        save(estimate=second, **copies)
        assert advised("--drop", refusal(*FIT)) == ["--drop", *copies]
        succeeds(*FIT, "--drop", *copies)
        succeeds(*FIT, "--features", "age", *copies)


def test_copied_rows_count_once_but_repeated_trials_all_count():
    table, fit = save(30), [*without("--model", FIT), *QUICK]
    expected = by_likelihood().fit(table[FEATURES], table["price"]).predict(table)
    pd.concat([table, table[:15]]).to_csv("in.csv", index=False)
    assert "15 row(s) are exact copies" in succeeds(*fit).err
    assert gpattr.load("new").predict(table) == pytest.approx(expected)
    assert "on 45 rows" in succeeds(*fit, "--noise-variance", 400).out
    pd.concat([table, table[:14], table[14:15].assign(price=0)]).to_csv("in.csv", index=False)
    assert "on 31 rows" in succeeds(*fit).out
    again = table[:15].assign(price=table["price"][:15] + np.resize([17.3, -21.9], 15))
    pd.concat([table, again]).to_csv("in.csv", index=False)
    assert "on 45 rows" in succeeds(*fit).out


@FITS_EXACTLY
def test_a_target_without_noise_is_no_copy():
    save(price=lambda table: table["floor area"] + table["age"])
    succeeds(*FIT)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"price": 3.0}, "is 3 in every row"),
        ({"price": None}, "is empty in every row"),
        ({"kind": ["Flat", "flat"] * 6}, "'Flat', 'flat', which differ only in letter case"),
        ({"kind": ["flat.", "flat"] * 6}, "'flat', 'flat.', which differ only in"),
    ],
)
def test_a_column_that_cannot_mean_what_it_says_is_refused(columns, cause):
    save(12, **columns)
    assert cause in refusal(*FIT, "--skip-missing")
    if "kind" in columns:
        succeeds(*FIT, "--categorical", "kind")
