"""``gpattr explain`` and ``gpattr importance`` give what the library gives."""

import matplotlib.image
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVR

import gpattr
from gpattr._cli.files import binary, text
from gpattr.kernels import Matern
from tests.support.command import FEATURES, assert_holds, explained, houses, refusal, succeeds
from tests.support.interface import X, fit, two_output_model


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--uncertainty", "none"], {"uncertainty": "none"}),
        (["--backend", "reference", "--threads", 2], {}),
        (["--baseline", "AGE=5,kind=Flat"], {"baseline": {"age": 5, "kind": "flat"}}),
        (["--baseline", "age=5", "kind=flat"], {"baseline": {"age": 5, "kind": "flat"}}),
        (["--baseline", "100,5,house"], {"baseline": [100, 5, "house"]}),
        (["--group", "size=floor area,kind"], {"groups": {"size": ["floor area", "kind"]}}),
        (["--tol", 1e-2], {"tol": 1e-2}),
    ],
)
def test_flags_give_the_librarys_result(model, csv, fitted, table, flags, options):
    result, found = gpattr.explain(fitted, table, **options), explained(model, csv, *flags)
    assert_holds(found, result)
    assert found.shape[1] == 1 + result.mean.shape[1] * (1 + (result.uncertainty != "none"))


@pytest.mark.parametrize(("flag", "n_rows"), [("baseline", 1), ("background", 7)])
def test_baselines_come_from_a_table(model, csv, fitted, table, tmp_path, flag, n_rows):
    rows = table[:n_rows]
    rows.to_csv(tmp_path / "rows.csv", sep=";", index=False)
    found = explained(model, csv, f"--{flag}", tmp_path / "rows.csv")
    assert_holds(found, gpattr.explain(fitted, table, background=rows))


def test_the_further_columns(model, csv, fitted, table):
    flags = ["--uncertainty", "covariance", "--interval", 0.9, "--prob-positive", "--row-numbers"]
    found = explained(model, csv, *flags, "--keep", "ID")
    result = gpattr.explain(fitted, table, uncertainty="covariance")
    assert list(found["id"]) == list(table["id"]) and list(found["row"]) == list(range(1, 61))
    assert_allclose(found["age_low"], result.interval(0.9)[0][:, 1])
    assert_allclose(found["age_high"], result.interval(0.9)[1][:, 1])
    assert_allclose(found["kind_prob_positive"], result.prob_positive()[:, 2])
    assert_allclose(found["floor area_kind_cov"], result.covariance[:, 0, 2])


def write_points(points, path):
    frame = pd.DataFrame(points, columns=["a", "b", "c"])
    if path.suffix == ".npy":
        np.save(path, points)
    elif path.suffix == ".parquet":
        frame.to_parquet(path, row_group_size=11)
    elif path.suffix:
        frame.to_csv(path, index=False)
    else:
        path.mkdir()
        for part, rows in enumerate(np.array_split(frame.index, 12)):
            frame.loc[rows].to_parquet(path / f"part.{part}.parquet", index=False)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("in.csv", "out.npy"),
        ("in.csv.gz", "out.parquet"),
        ("in.parquet", "out.tsv"),
        ("in.npy", "out.csv"),
        ("folder", "out.parquet"),
    ],
)
def test_every_format_streams_in_order(source, target, tmp_path, monkeypatch):
    monkeypatch.setattr(binary, "BATCH_CELLS", 21)
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 300)
    gpattr.save(fit(), tmp_path / "model")
    write_points(X, tmp_path / source)
    succeeds(
        "explain",
        tmp_path / "model",
        tmp_path / source,
        "-o",
        path := tmp_path / target,
        "--row-numbers",
    )
    if path.suffix == ".npy":
        found = np.load(path)
    elif path.suffix == ".parquet":
        found = pd.read_parquet(path)
    else:
        found = pd.read_csv(path, sep="," if path.suffix == ".csv" else "\t")
    result = gpattr.explain(fit(), X)
    expected = np.c_[np.stack([result.mean, result.std], axis=2).reshape(-1, 6), result.prediction]
    assert_allclose(found, np.c_[1 + np.arange(len(X)), expected], rtol=0, atol=1e-11)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_arrows_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(binary, "BATCH_CELLS", 2**13)
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 2**16)
    monkeypatch.setattr(text, "_SAMPLE_CHARACTERS", 2**10)
    gpattr.save(fit(), tmp_path / "model")
    held, call = {}, gpattr.Explainer.__call__

    def watched(*arguments, **options):
        held[n_rows] = max(held.get(n_rows, 0), pa.total_allocated_bytes() - before)
        return call(*arguments, **options)

    monkeypatch.setattr(gpattr.Explainer, "__call__", watched)
    for n_rows in (12_000, 60_000):
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 3)), columns=[*"abc"])
        path = tmp_path / f"points{suffix}"
        if suffix == ".csv":
            frame.to_csv(path, index=False)
        else:
            frame.to_parquet(path, use_dictionary=False, data_page_size=2**14)
        before = pa.total_allocated_bytes()
        assert (
            len(explained(tmp_path / "model", path, "--uncertainty=none", "--baseline=mean"))
            == n_rows
        )
    assert 0 < held[60_000] <= 1.3 * held[12_000]


def test_no_rows_give_a_table_of_no_rows(model, csv, table):
    table[:0].to_csv(csv, index=False)
    assert explained(model, csv).shape == (0, 7)


def test_several_outputs_get_a_suffix(tmp_path):
    gpattr.save(two_output_model(), tmp_path / "model")
    write_points(X, tmp_path / "points.csv")
    found = explained(tmp_path / "model", tmp_path / "points.csv")
    assert_allclose(found[["prediction_0", "prediction_1"]], two_output_model().predict(X))


def test_a_model_without_variances_says_why(tmp_path):
    gpattr.save(fit(kernel=Matern(nu=0.5)), tmp_path / "model")
    np.save(tmp_path / "points.npy", X)
    explain = ["explain", tmp_path / "model", tmp_path / "points.npy", "-o", tmp_path / "out.csv"]
    assert "no NAME_std columns, because" in succeeds(*explain).err
    assert "need variances" in refusal(*explain, "--interval", 0.9)


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    labels = ["=1+1", "+SUM(A1)", "@cmd", "-2+3", "-2.5", "plain"]
    points = pd.DataFrame(X[:6], columns=["=a", "b", "c"])
    gpattr.save(fit(points, X[:6, 0]), tmp_path / "model")
    points.assign(id=labels).to_csv(tmp_path / "points.csv", index=False)
    inputs = [tmp_path / "model", tmp_path / "points.csv"]
    succeeds("explain", *inputs, "--keep", "id", "-o", tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found["id"]) == [f"'{label}" for label in labels[:4]] + labels[4:]
    assert found.columns[1] == "'=a_mean"
    assert list(explained(*inputs, "--keep", "id")["id"]) == labels
    succeeds("importance", *inputs, "-o", tmp_path / "ranks.csv")
    assert pd.read_csv(tmp_path / "ranks.csv")["feature"][0] == "'=a"


@pytest.mark.parametrize(
    "flags", ["", "--plot-row 3", "--plot-kind waterfall", "--plot-feature age"]
)
def test_plots_are_drawn(model, csv, tmp_path, flags):
    explained(model, csv, "--plot", tmp_path / "plot.png", *flags.split())
    pixels = matplotlib.image.imread(tmp_path / "plot.png")
    assert (np.ptp(pixels[..., :3], axis=2) > 0.3).any()


def test_progress_goes_to_standard_error_only_when_wanted(model, csv, tmp_path):
    explain = ["explain", model, csv, "-o", tmp_path / "out.csv"]
    shown = succeeds(*explain, "--progress")
    assert "100%" in shown.err and not shown.out
    assert "100%" not in succeeds(*explain).err


def test_importance_is_the_librarys(model, csv, fitted, tmp_path):
    table = houses(300)
    table.to_csv(csv, index=False)
    outputs = ["-o", tmp_path / "out.parquet", "--plot", tmp_path / "plot.svg"]
    printed = succeeds("importance", model, csv, "--draws", 20, "--seed", 3, *outputs).out
    expected = gpattr.Explainer(fitted).importance(table, n_draws=20, random_state=3)
    assert printed == f"{expected}\n" and "<svg" in (tmp_path / "plot.svg").read_text()
    found = pd.read_parquet(tmp_path / "out.parquet")
    assert_array_equal(found["feature"], FEATURES)
    assert_allclose(found["of_mean"], np.abs(gpattr.explain(fitted, table).mean).mean(axis=0))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--baseline height=2", "Name each feature at most once"),
        ("--baseline kind=barn", "'kind' must be one of"),
        ("--baseline age=nan", "must be a number"),
        ("--baseline 1,2", "a value for each of the 3 features"),
        ("--group a=age --group b=age", "age"),
        ("--keep name", "no column 'name'"),
        ("--plot-row 2", "--plot picture.png"),
        ("--plot picture.gif", "must end in .png"),
        ("--background absent.csv", "absent.csv: No such file"),
        ("-o out.json", "must end in .csv"),
        ("-o out.npy --keep id", "holds only floats"),
        ("-o absent/out.csv", "folder does not exist"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(model, csv, tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    output = [] if flags.startswith("-o") else ["-o", "out.csv"]
    assert cause in refusal("explain", model, csv, *output, *flags.split())
    assert set(tmp_path.iterdir()) == {model, csv}


def test_swapped_arguments_are_refused(model, csv, tmp_path):
    assert "not a gpattr model" in refusal("explain", csv, model, "-o", tmp_path / "out.csv")


def test_advice_names_flags_and_leaves_the_users_own_words(tmp_path):
    names = ["a n_draws b", "x baseline= y", "c"]
    table = pd.DataFrame(X, columns=names)
    gpattr.save(SVR().fit(table, X[:, 0]), tmp_path / "model")
    table.to_csv(tmp_path / "points.csv", index=False)
    line = refusal("explain", tmp_path / "model", tmp_path / "points.csv", "-o", tmp_path / "a.csv")
    assert f"Pass --baseline with a value for each of {names}" in line
