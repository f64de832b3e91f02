"""Nothing is lost: outputs are whole or absent, and inputs are never overwritten."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import pytest

from gpattr._cli import explain
from gpattr._cli.files import text
from tests.support.command import command, explained, houses, refusal

EARLIER = b"an earlier result"


@pytest.fixture(params=["out.csv", "out.parquet", "out.npy"])
def earlier(request, tmp_path):
    (tmp_path / request.param).write_bytes(EARLIER)
    return tmp_path / request.param


def test_a_bad_row_near_the_end_keeps_the_earlier_file(model, csv, earlier, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 200)
    with csv.open("a") as stream:
        stream.write("0060,large,1,flat,0\n")
    assert "row 61" in refusal("explain", model, csv, "-o", earlier, "--force")
    assert earlier.read_bytes() == EARLIER and set(csv.parent.iterdir()) == {model, csv, earlier}


def test_a_full_disk_keeps_the_earlier_file(model, csv, earlier, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # The limit would cut it short.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Clang's OpenMP needs a file of 1,024 bytes to start.
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, limits[1]))
    try:
        message = refusal("explain", model, csv, "-o", earlier, "--force")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"{earlier}: File too large. Make room" in message
    assert earlier.read_bytes() == EARLIER and set(csv.parent.iterdir()) == {model, csv, earlier}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_process_keeps_the_earlier_file(model, csv, tmp_path, number):
    houses(20).to_csv(background := tmp_path / "background.csv", index=False)
    header, rows = csv.read_bytes().split(b"\n", 1)
    csv.write_bytes(header + b"\n" + rows * 3500)
    (earlier := tmp_path / "out.csv").write_bytes(EARLIER)
    before = set(tmp_path.iterdir())
    arguments = [sys.executable, "-m", "gpattr", "explain", model, csv, "-o", earlier, "--force"]
    arguments += ["--background", background, "--progress"]
    process = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True)
    assert process.stderr.read(1)  # The bar has started, so the next partial file is the output's.
    while set(tmp_path.iterdir()) == before:
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=120)[1]
    left = [path.name for path in set(tmp_path.iterdir()) - before]
    assert earlier.read_bytes() == EARLIER
    if number == signal.SIGKILL:
        assert len(left) == 1 and left[0].startswith(".") and left[0].endswith(".partial")
    else:
        assert process.returncode == 128 + number and not left


@contextmanager
def signalled_while_writing(number, handler):
    """The handler is set, since a shell may have started the tests with the signal ignored."""

    def write_and_signal(*arguments, watch, **options):
        return write(*arguments, watch=lambda rows: signal.raise_signal(number), **options)

    write, earlier = explain.write_attributions, signal.signal(number, handler)
    try:
        with mock.patch.object(explain, "write_attributions", write_and_signal):
            yield
        assert signal.getsignal(number) == handler
    finally:
        signal.signal(number, earlier)


def test_ctrl_c_and_a_closed_terminal_keep_the_earlier_file(model, csv, tmp_path):
    (earlier := tmp_path / "out.csv").write_bytes(EARLIER)
    arguments = "explain", model, csv, "-o", earlier, "--force"
    with signalled_while_writing(signal.SIGINT, signal.default_int_handler):
        assert command(*arguments).code == 130
    with (
        signalled_while_writing(signal.SIGHUP, signal.SIG_DFL),
        pytest.raises(SystemExit, match="129"),
    ):
        command(*arguments)
    assert earlier.read_bytes() == EARLIER and set(tmp_path.iterdir()) == {model, csv, earlier}


def test_a_run_under_nohup_outlives_its_terminal(model, csv):
    with signalled_while_writing(signal.SIGHUP, signal.SIG_IGN):
        assert len(explained(model, csv)) == 60


@pytest.mark.parametrize("link", [os.symlink, os.link, None], ids=["symbolic", "hard", "itself"])
def test_an_output_never_overwrites_an_input(model, csv, tmp_path, link):
    before = csv.read_bytes(), model.read_bytes()
    output = tmp_path / "link.csv" if link else csv
    if link:
        link(csv, output)
    for arguments in (
        ["fit", csv, "--target", "price", "-o", output],
        ["explain", model, csv, "-o", output],
        ["explain", model, csv, "-o", tmp_path / "out.csv", "--save-model", model],
        ["importance", model, csv, "-o", output],
    ):
        assert "never overwrites an input" in refusal(*arguments)
        assert "never overwrites an input" in refusal(*arguments, "--force")
    assert (csv.read_bytes(), model.read_bytes()) == before


def test_an_output_may_not_join_the_folder_that_is_being_read(model, table, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    table.to_parquet(folder / "0.parquet")
    assert "inside the input" in refusal("explain", model, folder, "-o", folder / "1.parquet")
