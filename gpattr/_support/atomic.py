"""Writing a file whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PARTIAL_SUFFIX = ".partial"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty temporary file beside `path`, which becomes `path` if the block succeeds.

    Close the file inside the block. Its name is hidden and ends in ``.partial``, so that what a
    kill leaves behind is not taken for a result: tell writers the format, as they cannot guess it.
    """
    # Renaming over a link would cut it, and leave the file that it points to out of date.
    target = Path(os.path.realpath(path))
    _require_replaceable(target, path)
    # Forty characters take at most 160 of the 255 bytes that a name may have.
    partial = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}{_PARTIAL_SUFFIX}")
    try:
        partial.touch(exist_ok=False)
        # Before any data is written, so that a private file is never readable by others.
        with suppress(OSError):
            shutil.copymode(target, partial)
        yield partial
        _sync(partial)
        os.replace(partial, target)
    except BaseException as error:
        with suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError):
            _name_output(error, partial, path)
        raise
    # The file is in place by now, and some file systems cannot sync a folder.
    with suppress(OSError):
        _sync(target.parent)


def remove_partial_files(folder: Path) -> None:
    """Remove what killed writers left under `folder`. Nothing may still be writing there."""
    for partial in folder.rglob(f".*{_PARTIAL_SUFFIX}"):
        partial.unlink(missing_ok=True)


def _name_output(error: OSError, partial: Path, path: str | os.PathLike[str]) -> None:
    """Make the error name the user's file, where it names none or the temporary one."""
    if error.filename is None and error.errno in _NO_ROOM:
        error.strerror = f"{os.strerror(error.errno)}. Make room, or write to another disk"
        error.filename = os.fspath(path)
    elif str(error.filename) == str(partial):
        error.filename = os.fspath(path)


def _require_replaceable(target: Path, given: str | os.PathLike[str]) -> None:
    """Refuse now what would fail after hours of work, or what a rename would destroy."""
    name = os.fspath(given)
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist. Create it first", name)
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "This is a folder. Give the name of a file", name)
    if os.path.exists(name) and not target.is_file():
        raise ValueError(f"{name} is a device or a pipe. Give the name of an ordinary file.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only. Choose another name", name)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
