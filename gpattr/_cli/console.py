"""Everything that is not a result goes to standard error, through here."""

import sys

from tqdm import tqdm

from gpattr._results.text import printable
from gpattr._support.errors import Argument, Message

_FLAGS = {
    "SparseGP": "--model sparse",
    "the default GaussianProcess()": "no --model, --kernel or --draws",
    "GaussianProcessClassifier": "that column as the only --target, with no flag of a regression",
    "GaussianProcess": "no --categorical for the target",
    "target_range": "--target-range",
    "n_inducing": "--inducing",
    "groups=": "--group",
    'method="integrated_gradients"': "--method integrated-gradients",
    'method="shapley"': "--method shapley",
    "background_weights": "--background-weights",
    'uncertainty="none"': "--uncertainty none",
    "n_frequencies": "--frequencies",
    "n_draws": "--draws",
    "tol": "--tol",
    "baseline=": "--baseline",
    'baseline="mean"': "--baseline mean",
    "background=": "--background",
    "overwrite=True": "--force",
    "grid=": "--grid",
    "grid": "--grid",
    "inputs": "--input",
    "correlation": "--correlation",
    "pairs": "--pairs",
    'quantity="std"': "--quantity std",
    'quantity="probability"': "--quantity probability",
    'quantity="response"': "--quantity response",
}


def say(text: str) -> None:
    tqdm.write("gpattr: " + "\n".join(map(printable, text.split("\n"))), file=sys.stderr)


def flag_of(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def with_flags(problem: object) -> str:
    """The library's advice names Python's arguments. Here it should name the flags."""
    parts = Message(problem).parts
    return "".join(_FLAGS.get(part, part) if isinstance(part, Argument) else part for part in parts)
