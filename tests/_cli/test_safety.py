"""Nothing is lost: outputs are whole or absent, and inputs are never overwritten."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest

import gpattr
from gpattr._cli.files import text
from tests.support.command import explained, houses, refusal

EARLIER = b"an earlier result"


@pytest.fixture(params=["out.csv", "out.parquet", "out.npy"])
def earlier(request, tmp_path):
    (tmp_path / request.param).write_bytes(EARLIER)
    return tmp_path / request.param


def in_a_process(*arguments, **options):
    """It caches no bytecode, which a limit on the size of files would cut short."""
    arguments = [sys.executable, "-B", "-m", "gpattr", *map(str, arguments)]
    return subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **options)


def test_a_bad_row_near_the_end_keeps_the_earlier_file(model, csv, earlier, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 200)
    with csv.open("a") as stream:
        stream.write("0060,?,1,flat,0\n")
    assert "row 61" in refusal("explain", model, csv, "-o", earlier, "--force")
    assert earlier.read_bytes() == EARLIER and set(csv.parent.iterdir()) == {model, csv, earlier}


def test_a_full_disk_keeps_the_earlier_file(model, csv, earlier):
    def limit_files():
        # Clang's OpenMP needs a file of 1,024 bytes to start.
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    process = in_a_process("explain", model, csv, "-o", earlier, "--force", preexec_fn=limit_files)
    message = process.communicate(timeout=120)[1]
    assert process.returncode == 1 and f"{earlier}: File too large. Make room" in message
    assert "Traceback" not in message
    assert earlier.read_bytes() == EARLIER and set(csv.parent.iterdir()) == {model, csv, earlier}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_keeps_the_earlier_file(model, csv, tmp_path, number):
    houses(20).to_csv(background := tmp_path / "background.csv", index=False)
    houses(200_000).to_csv(csv, index=False)
    (earlier := tmp_path / "out.csv").write_bytes(EARLIER)
    before = set(tmp_path.iterdir())
    # A shell that starts the tests in the background makes them ignore SIGINT, and nohup SIGHUP.
    process = in_a_process(
        *("explain", model, csv, "-o", earlier, "--force"),
        *("--background", background, "--progress"),
        preexec_fn=lambda: [
            signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)
        ],
    )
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


def test_a_run_under_nohup_outlives_its_terminal(model, csv, monkeypatch):
    def hang_up(*arguments, call=gpattr.Explainer.__call__, **options):
        signal.raise_signal(signal.SIGHUP)
        return call(*arguments, **options)

    monkeypatch.setattr(gpattr.Explainer, "__call__", hang_up)
    earlier = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert len(explained(model, csv)) == 60
        assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, earlier)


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
