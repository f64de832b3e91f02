"""The ``gpattr`` command: running a subcommand, and turning its failures into exit codes."""

import importlib
import io
import os
import signal
import sys
import threading
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gpattr._cli.arguments import build_parser
from gpattr._cli.console import say, with_flags

#: What a closed terminal, a job scheduler or a limit on processor time sends.
_ENDING_SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU)


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 on success, 1 for a problem with a file or a value, and 2 for wrong usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        args = build_parser().parse_args(argv, Namespace(argv=argv))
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
        # Otherwise Python fails again when it flushes standard output at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        say(f"error: {where}{error.strerror or error}")
        return 1
    except (ValueError, ImportError, MemoryError) as error:
        say(f"error: {with_flags(error) or 'There is not enough memory.'}")
        return 1
    return 0


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Unwind on a signal that would end the process, so that temporary files are removed."""
    is_main = threading.current_thread() is threading.main_thread()
    # Under nohup, SIGHUP is ignored and must stay so.
    fatal = [n for n in _ENDING_SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]

    def handle_with(handler: Any) -> None:
        for number in fatal:
            signal.signal(number, handler)

    def unwind(number: int, _: object) -> None:
        # A terminal and its shell each send SIGHUP, and the second would cut the removal short.
        handle_with(lambda *_: None)
        sys.exit(128 + number)

    handle_with(unwind)
    try:
        yield
    finally:
        handle_with(signal.SIG_DFL)
