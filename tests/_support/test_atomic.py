import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from gpattr._support.atomic import remove_partial_files, replacing


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    return path


def write(path, text="new"):
    with replacing(path) as partial:
        partial.write_text(text)


def test_the_target_changes_only_when_the_block_ends(earlier):
    with replacing(earlier) as partial:
        partial.write_text("new")
        assert earlier.read_text() == "earlier"
    assert earlier.read_text() == "new"
    assert list(earlier.parent.iterdir()) == [earlier]


@pytest.mark.parametrize("fault", [ValueError, KeyboardInterrupt, SystemExit])
def test_a_failure_keeps_the_earlier_file_and_leaves_nothing(earlier, fault):
    with pytest.raises(fault), replacing(earlier) as partial:
        partial.write_text("half")
        raise fault
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


@pytest.mark.parametrize(("number", "is_ours"), [(errno.ENOSPC, True), (errno.EIO, False)])
def test_a_full_disk_names_the_output_but_a_failed_read_does_not(earlier, number, is_ours):
    with pytest.raises(OSError) as caught, replacing(earlier):
        raise OSError(number, os.strerror(number))
    assert (str(earlier) in str(caught.value)) == is_ours and caught.value.errno == number


def test_a_kill_keeps_the_earlier_file_and_no_half_file_looks_finished(earlier):
    script = """
import os, signal, sys
from gpattr._support.atomic import replacing
with replacing(sys.argv[1]) as partial:
    partial.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script, earlier]).returncode == -signal.SIGKILL
    assert earlier.read_text() == "earlier"
    (left,) = set(earlier.parent.iterdir()) - {earlier}
    assert left.name.startswith(".") and left.suffix == ".partial"
    remove_partial_files(earlier.parent)
    assert list(earlier.parent.iterdir()) == [earlier]


def test_overlapping_writers_do_not_mix_their_bytes(earlier):
    with replacing(earlier) as slow:
        slow.write_text("slow")
        write(earlier, "quick and long")
    assert earlier.read_text() == "slow"


def test_permissions_are_those_of_an_ordinary_write(earlier):
    write(earlier.with_name("fresh"))
    assert earlier.with_name("fresh").stat().st_mode == earlier.stat().st_mode
    earlier.chmod(0o640)
    write(earlier)
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o640


def test_a_link_is_written_through(earlier):
    link = earlier.with_name("latest.csv")
    link.symlink_to(earlier.name)
    write(link)
    assert link.is_symlink()
    assert earlier.read_text() == "new"


def test_the_longest_name_works(tmp_path):
    path = tmp_path / ("é" * 127)
    write(path)
    assert path.read_text() == "new"


def test_a_target_that_cannot_be_a_file_is_refused_before_the_work(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path, fault, words in [
        (tmp_path / "absent" / "out.csv", FileNotFoundError, "folder does not exist.*out.csv"),
        (tmp_path, IsADirectoryError, "is a folder"),
        (tmp_path / "pipe", ValueError, "pipe"),
    ]:
        with pytest.raises(fault, match=words), replacing(path):
            pytest.fail("the work began")
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
def test_a_read_only_file_is_kept(earlier):
    earlier.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        write(earlier)
    assert earlier.read_text() == "earlier"
