"""The ``gpattr`` command: running a subcommand, and turning its failures into exit codes."""

import importlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpattr._cli.arguments import build_parser
from gpattr._cli.console import say, with_flags


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 on success, 1 for a problem with a file or a value, and 2 for wrong usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = build_parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        with warnings.catch_warnings(), _exit_on_termination():
            warnings.showwarning = lambda text, *_, **__: say(f"warning: {with_flags(text)}")
            if args.command != "demo":
                importlib.import_module("gpattr._cli.files")  # Names the extra, if it is missing.
            importlib.import_module(f"gpattr._cli.{args.command}").run(args)
            sys.stdout.flush()
    except KeyboardInterrupt:
        say("interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python would fail again as it flushes on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        say(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
        return 1
    except (ValueError, ImportError, MemoryError) as error:
        say(f"error: {with_flags(error) or 'There is not enough memory.'}")
        return 1
    return 0


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Unwind on SIGTERM, as job schedulers send it, so that temporary files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
