"""Everything that is not a result goes to standard error, through here."""

import re
import sys

from tqdm import tqdm

from gpattr._results.text import printable

_FLAGS = {
    "RandomFeatureGP": "--model random-features",
    "n_frequencies": "--frequencies",
    "n_draws": "--draws",
    "baseline=": "--baseline",
    "background=": "--background",
}


def say(text: str) -> None:
    tqdm.write("gpattr: " + "\n".join(map(printable, text.split("\n"))), file=sys.stderr)


def with_flags(message: object) -> str:
    """The library's advice names Python's arguments. Here it should name the flags."""
    return re.sub(rf"(?<= )({'|'.join(_FLAGS)})(?=[ ,.])", lambda m: _FLAGS[m[0]], str(message))


def progress_bar(shown: bool | None, total: int | None, unit: str = " rows") -> tqdm:
    """If `shown` is None, the bar appears only in a terminal."""
    hidden = None if shown is None else not shown
    return tqdm(total=total, unit=unit, unit_scale=unit == " rows", disable=hidden)
