"""Explaining a partitioned data set on a cluster, and continuing such a run."""

import socket
import subprocess
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import gpattr
from gpattr._cli import main
from gpattr._cli.cluster import explain_dataset
from tests.formats.models import MODELS, training_table
from tests.support.cluster import (
    N_PARTS,
    Gate,
    assert_close,
    assert_frame_holds,
    explain_and_edit,
    explain_file,
    run,
    wait_until,
)
from tests.support.command import succeeds
from tests.support.interface import fit
from tests.support.levels import fitted_on, level_table


@pytest.fixture(scope="module")
def model():
    options = {"noise_variance": 0.05, "optimize": False}
    return gpattr.GaussianProcess(**options).fit(*training_table(40))


@pytest.fixture
def table():
    return training_table(10 * N_PARTS)[0]


def state(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_second_run_does_only_what_is_missing_damaged_or_changed(client, dataset, model, table):
    explainer, out = gpattr.Explainer(model), dataset.with_name("out")
    assert len(run(client, dataset, explainer)) == N_PARTS
    assert run(client, dataset, explainer) == []
    (out / "part.1.parquet").unlink()
    (out / "part.2.parquet").write_bytes(b"PAR1")
    (out / ".part.3.parquet.0123.partial").write_bytes(b"PAR1")
    table[:5].to_parquet(dataset / "part.4.parquet", index=False)
    table[:5].to_parquet(dataset / "part.9.parquet", index=False)
    assert run(client, dataset, explainer) == [f"part.{part}.parquet" for part in (1, 2, 4, 9)]
    assert (out / "_SUCCESS").exists() and not list(out.glob(".*"))
    expected = model.predict(pd.read_parquet(dataset))
    for read in (pd.read_parquet, pl.read_parquet, lambda path: dd.read_parquet(path).compute()):
        assert_close(read(out)["prediction"].to_numpy(), expected)


def test_dasks_arrow_reader_needs_only_the_marker_removed(client, dataset, model, table):
    run(client, dataset, gpattr.Explainer(model))
    out = dataset.with_name("out")
    assert (out / "_SUCCESS").is_file()
    # Dask's Arrow reader takes every file for a part, and lists them in no order.
    parts = sorted(map(str, out.rglob("*.parquet")))
    listed = dd.read_parquet(parts, filesystem=pyarrow.fs.LocalFileSystem()).compute()
    (out / "_SUCCESS").unlink()
    for found in (listed, dd.read_parquet(out, filesystem="arrow").compute()):
        assert_close(np.sort(found["prediction"]), np.sort(model.predict(table)))


def test_a_bad_row_keeps_the_other_partitions_and_the_earlier_output(client, dataset, model, table):
    explainer, out = gpattr.Explainer(model), dataset.with_name("out")
    run(client, dataset, explainer)
    earlier = (out / "part.0.parquet").read_bytes()
    table[:10].assign(age=np.inf).to_parquet(dataset / "part.0.parquet")
    (out / "part.7.parquet").unlink()
    with pytest.raises(ValueError, match=r"(?s)part\.0\.parquet: .*'age'.*1 of 2 partitions"):
        run(client, dataset, explainer)
    assert not (out / "_SUCCESS").exists()
    assert (out / "part.0.parquet").read_bytes() == earlier
    table[:10].to_parquet(dataset / "part.0.parquet")
    assert run(client, dataset, explainer) == ["part.0.parquet"]


def test_other_options_are_refused_once_there_are_results(client, dataset, model):
    with pytest.raises(ValueError, match="8 of 8 partitions failed"):
        run(client, dataset, gpattr.Explainer(fit()), model="wrong")
    explainer, out = gpattr.Explainer(model), dataset.with_name("out")
    run(client, dataset, explainer, groups={"a": [0], "b": [1]})
    before = state(out)
    for options, words in [
        ({"model": "other", "groups": {"a": [0], "b": [1]}}, "model"),
        ({"groups": {"b": [1], "a": [0]}}, "groups"),
        ({}, "groups"),
    ]:
        with pytest.raises(ValueError, match=rf"changed: {words}\)"):
            run(client, dataset, explainer, **options)
    assert state(out) == before


def test_a_folder_from_another_version_is_refused_and_kept(client, dataset, model, monkeypatch):
    explainer, out = gpattr.Explainer(model), dataset.with_name("out")
    with monkeypatch.context() as patch:
        patch.setattr("gpattr._cli.cluster.VERSION", "0.1.0")
        run(client, dataset, explainer, an_old_option=1)
    (out / "part.1.parquet").unlink()
    before = state(out), set(out.rglob("*"))
    with pytest.raises(ValueError, match="holds results from another version of gpattr"):
        run(client, dataset, explainer)
    assert (state(out), set(out.rglob("*"))) == before


def test_the_output_of_a_removed_input_is_neither_kept_in_silence_nor_deleted(
    client, dataset, model
):
    run(client, dataset, gpattr.Explainer(model))
    (dataset / "part.3.parquet").unlink()
    with pytest.raises(ValueError, match=r"no input.*part\.3\.parquet"):
        run(client, dataset, gpattr.Explainer(model))
    assert (dataset.with_name("out") / "part.3.parquet").exists()


def test_an_output_never_overwrites_an_input_or_other_files(client, dataset, model, tmp_path):
    (tmp_path / "link").symlink_to(dataset)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/part.0.parquet").write_text("mine")
    (tmp_path / "spark").mkdir()
    (tmp_path / "spark/_SUCCESS").write_text("a report")
    before = state(tmp_path)
    for output, words in [
        (dataset, "overwrites an input"),
        (tmp_path, "overwrites an input"),
        (tmp_path / "link", "overwrites an input"),
        (dataset / "part.0.parquet", "is a file"),
        (tmp_path / "notes", "not from a gpattr run"),
        (tmp_path / "spark", "not from a gpattr run"),
    ]:
        with pytest.raises(ValueError, match=words):
            run(client, dataset, gpattr.Explainer(model), output)
    assert state(tmp_path) == before


def test_folders_of_a_data_set_are_mirrored_and_paths_may_be_relative(
    client, model, table, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    dataset = type(tmp_path)("years")
    for year in (2023, 2024):
        (dataset / f"year={year}").mkdir(parents=True)
        table.to_parquet(dataset / f"year={year}/0.parquet")
        assert len(run(client, dataset, gpattr.Explainer(model))) == 1
    assert list(pd.read_parquet("out")["year"]) == [2023] * len(table) + [2024] * len(table)


def test_an_input_edited_during_the_run_is_not_marked_finished(client, dataset, model):
    with pytest.raises(ValueError, match="changed during the run"):
        run(client, dataset, gpattr.Explainer(model), explain_file=explain_and_edit)
    assert not (dataset.with_name("out") / "_SUCCESS").exists()


@pytest.mark.parametrize("form", ["tcp://{}:{}", "http://{}:{}", "{}", "{}:port", "{}:99999"])
def test_a_wrong_address_is_named(form, dataset, model):
    parts, out = sorted(dataset.iterdir()), dataset.with_name("out")
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        ours.bind(("127.0.0.1", 0))
        address = form.format(*ours.getsockname())
        with pytest.raises(ValueError, match=f"No Dask scheduler answers at {address}"):
            explain_dataset(address, gpattr.Explainer(model), parts, out, explain_file, {})
    assert not out.exists()


# gpattr explain --scheduler


@pytest.fixture
def command(cluster, model, dataset, tmp_path):
    gpattr.save(model, tmp_path / "model.gpattr")
    arguments = ["explain", tmp_path / "model.gpattr", dataset, "-o", tmp_path / "out"]
    return [*map(str, arguments), "--scheduler", cluster.scheduler_address]


def test_the_command_equals_a_local_run_though_a_worker_is_killed(
    one_worker_dies, command, model, table, tmp_path
):
    options = ["--keep", "kind", "--baseline", "age=1", "--uncertainty", "covariance"]
    assert main([*command, *options]) == 0
    assert main([*command[:3], "-o", str(tmp_path / "local.parquet"), *options]) == 0
    found = pd.read_parquet(tmp_path / "out")
    pd.testing.assert_frame_equal(found, pd.read_parquet(tmp_path / "local.parquet"), rtol=1e-9)
    assert_frame_holds(found, gpattr.explain(model, table, {"age": 1}))
    assert (tmp_path / "out/_SUCCESS").exists()


def test_parts_of_other_names_and_types_give_one_readable_folder(
    command, dataset, model, table, tmp_path
):
    notes = [None] * 10 + ["new"] * (len(table) - 10)
    for part in range(N_PARTS):
        rows = table[10 * part : 10 * part + 10].assign(note=notes[10 * part])
        rows.to_parquet(dataset / f"part.{part}.parquet", index=False)
    (dataset / "part.5.parquet").rename(dataset / "part.5.parquet.gzip")
    assert main([*command, "--keep", "note"]) == 0
    for read in (pd.read_parquet, lambda path: dd.read_parquet(path).compute()):
        assert_frame_holds(read(tmp_path / "out"), gpattr.explain(model, table))
    assert pl.read_parquet(tmp_path / "out")["note"].to_list() == notes


def test_a_killed_command_continues_with_the_unfinished_partitions(
    client, command, model, table, tmp_path, capsys
):
    out, opened = tmp_path / "out", tmp_path / "opened"
    client.register_plugin(Gate(out, opened))
    script = "import sys; from gpattr._cli import main; main(sys.argv[1:])"
    process = subprocess.Popen([sys.executable, "-c", script, *command])
    try:
        wait_until(lambda: process.poll() is not None or len(list(out.glob("*/receipts/*"))) >= 2)
    finally:
        process.kill()
        process.wait()
        wait_until(lambda: not client.cluster.scheduler.tasks)
        opened.touch()
        client.unregister_worker_plugin(Gate.name)
    wait_until(
        lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
    )
    before = {path: stamp for path, stamp in state(out).items() if path.suffix == ".parquet"}
    assert 2 <= len(before) < N_PARTS and not (out / "_SUCCESS").exists()
    assert main(command) == 0
    assert f"{len(before)} were done before" in capsys.readouterr().err
    assert before.items() < state(out).items()
    assert_frame_holds(pd.read_parquet(out), gpattr.explain(model, table))


def test_the_command_refuses_to_continue_with_another_model_or_option(command, tmp_path, capsys):
    assert main(command) == 0
    assert main([*command, "--threads", "2", "--method", "integrated-gradients"]) == 0
    assert f"{N_PARTS} were done before" in capsys.readouterr().err
    before = state(tmp_path / "out")
    for option in "--baseline age=1", "--uncertainty none", "--keep age", "--skip-missing":
        assert main([*command, *option.split()]) == 1
        assert f"changed: {option.split()[0][2:]})" in capsys.readouterr().err
    gpattr.save(MODELS["linear"](), tmp_path / "model.gpattr")
    assert main(command) == 1
    assert "changed: baseline, model)" in capsys.readouterr().err
    assert state(tmp_path / "out") == before


def test_a_part_that_the_user_has_changed_is_replaced_only_by_force(
    command, dataset, tmp_path, capsys
):
    assert main(command) == 0
    (dataset / "part.1.parquet").touch()
    assert main(command) == 0
    part = tmp_path / "out/part.2.parquet"
    pd.read_parquet(part).assign(verdict="good").to_parquet(part)
    assert main(command) == 1 and "part.2.parquet would be overwritten" in capsys.readouterr().err
    assert "verdict" in pd.read_parquet(part)
    assert main([*command, "--force"]) == 0 and "verdict" not in pd.read_parquet(part)
    part.unlink()
    part.symlink_to(dataset / "part.2.parquet")
    assert main([*command, "--force"]) == 1 and "overwrites an input" in capsys.readouterr().err


def test_a_run_of_interactions_continues_only_as_such(command, model, table, tmp_path, capsys):
    assert main([*command, "--interactions", "age,kind"]) == 0
    expected = gpattr.Explainer(model).interactions(table, [("age", "kind")])
    assert_close(pd.read_parquet(tmp_path / "out")["age:kind_std"], expected.std[:, 0])
    before = state(tmp_path / "out")
    for option in [], ["--method", "shapley"], ["--interactions"]:
        assert main([*command, *option]) == 1
        assert "changed: interactions" in capsys.readouterr().err
    assert state(tmp_path / "out") == before
    assert main([*command, "--interactions", "age,kind"]) == 0


def test_a_weighted_run_continues_only_with_its_weights(command, model, table, tmp_path, capsys):
    table[:3].assign(n=[2, 0, 1], m=1).to_csv(path := tmp_path / "background.csv", index=False)
    command += ["--background", str(path)]
    assert main([*command, "--background-weights", "n"]) == 0
    expected = gpattr.explain(model, table, background=table.iloc[[0, 0, 2]])
    assert_frame_holds(pd.read_parquet(tmp_path / "out"), expected)
    for option in [], ["--background-weights", "m"]:
        assert main([*command, *option]) == 1
        assert "changed: background-weights)" in capsys.readouterr().err
    assert main([*command, "--background-weights", "n"]) == 0


@pytest.mark.filterwarnings("default::gpattr.UnknownLevelWarning")
def test_skipped_rows_and_unknown_levels_are_reported_once_for_all_parts(client, tmp_path):
    gpattr.save(fitted_on(*level_table("date", "polars")), model := tmp_path / "model")
    (points := tmp_path / "points").mkdir()
    for part in range(3):
        pq.write_table(level_table("date", "arrow", (0, 3, 1, 3))[0], points / f"{part}.parquet")
    flags = ["--missing=-2", "--skip-missing", "--scheduler", client.scheduler.address]
    said = succeeds("explain", model, points, "-o", tmp_path / "out", *flags).err
    assert said.count("never saw") == 1 and "6 in column 'kind', such as '2024-01-04'" in said
    assert "skipped 3 row(s)" in said and "0.parquet: row 1, column 'x'" in said
    assert "wrote 9 rows in 3 partitions" in said
