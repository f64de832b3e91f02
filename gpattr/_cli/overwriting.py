"""A command replaces only its own kind of earlier output, unless it is given --force."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from pathlib import Path

from gpattr._cli import rejects
from gpattr._cli.figures import is_drawn_by
from gpattr._cli.files.writers import output_format, require_named_columns
from gpattr._cli.files.written import is_written_npy, written_columns
from gpattr._storage.container import MAGIC

#: A pattern for the names of each command's columns, joined by commas.
_SUMMARY_COLUMNS = {
    "importance": "(output,)?feature,(of_mean|mean,std,low,high,of_mean,prob_first)",
    "average": "feature,(output,)?mean(,std,low,high)?",
    "effect": "feature,value,(other,other_value,)?(output,)?mean(,std,low,high)?",
    "sensitivity": "kind,feature,other,(output,)?mean,(std,low,high,)?of_mean",
}
_STATISTICS = ("mean", "std", "low", "high", "prob_positive", "is_gap")


def is_model(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(MAGIC)) == MAGIC


def require_own_model(args: Namespace, path: Path | None) -> None:
    _require_own(args, path, "a gpattr model", is_model)


def require_own_plot(args: Namespace) -> None:
    kind = f"a plot as gpattr {args.command} draws it"
    _require_own(args, args.plot, kind, lambda path: is_drawn_by(args.command, path))


def require_own_rejects(args: Namespace) -> None:
    def is_rejects(path: Path) -> bool:
        return tuple(written_columns(path, output_format(path))[-3:]) == rejects.COLUMNS

    require_named_columns(args.rejects)
    _require_own(args, args.rejects, "a table as --rejects writes it", is_rejects)


def require_own_summary(args: Namespace) -> None:
    def is_summary(path: Path) -> bool:
        names = ",".join(written_columns(path, output_format(path)))
        return re.fullmatch(f"{_SUMMARY_COLUMNS[args.command]}(,n_outside)?", names) is not None

    _require_own(args, args.output, f"a table as gpattr {args.command} writes it", is_summary)


def require_own_attributions(args: Namespace, path: Path, form: str, inputs: Iterable[str]) -> None:
    """`inputs` are the columns of POINTS, which --keep may have copied. A user added any other."""

    def is_attributions(path: Path) -> bool:
        if form == "npy":
            return is_written_npy(path)
        return any(map(_are_wide_columns, _after_kept(path, form, inputs)))

    kind = "a table as gpattr explain writes it for these points"
    _require_own(args, path, kind, is_attributions)


def require_own_predictions(args: Namespace, inputs: Iterable[str]) -> None:
    def is_predictions(path: Path) -> bool:
        return any(
            names and re.match("prediction|probability", names[0]) and all(map(is_own, names))
            for names in _after_kept(path, output_format(path), inputs)
        )

    is_own = re.compile(
        r"(prediction|probability|std|is_outside|(mean_)?(low|high))(_.*)?", re.S
    ).fullmatch
    _require_own(args, args.output, "a table as gpattr predict writes it", is_predictions)


def _after_kept(path: Path, form: str, inputs: Iterable[str]) -> Iterator[list[str]]:
    """A file's columns, from each place where those that were copied from the input could end."""
    # Apostrophes are ignored, since one is written before a name that looks like a formula.
    passed = {"row", *(name.replace("'", "") or "index" for name in inputs)}
    names = [name.replace("'", "") for name in written_columns(path, form)]
    n_passed = next((j for j, name in enumerate(names) if name not in passed), len(names))
    return (names[start:] for start in range(n_passed + 1))


def _are_wide_columns(names: list[str]) -> bool:
    """Whether `WideColumns` gives exactly these names for some result."""
    names = names[:-1] if names[-1:] == ["is_outside"] else names
    predictions = [name for name in names if re.fullmatch(r"prediction(_\d+)?", name)]
    if not predictions:
        return False
    suffixes = [name.removeprefix("prediction") for name in predictions]
    first = [name.removesuffix(suffixes[0]) for name in names[: names.index(predictions[0])]]
    features = [name.removesuffix("_mean") for name in first if name.endswith("_mean")]
    if not features:
        return False
    statistics = [statistic for statistic in _STATISTICS if f"{features[0]}_{statistic}" in first]
    each = [*(f"{name}_{statistic}" for name in features for statistic in statistics), "prediction"]
    if names[-1] != predictions[-1]:
        each += [f"{a}_{b}_cov" for a, b in combinations(features, 2)]
    return names == [name + suffix for suffix in suffixes for name in each]


def _require_own(
    args: Namespace, path: Path | None, kind: str, is_own: Callable[[Path], bool]
) -> None:
    # An empty file, such as one from mktemp, holds nothing to lose.
    if path and not args.force and path.is_file() and path.stat().st_size and not is_own(path):
        raise ValueError(
            f"{path} would be overwritten, but it is not {kind}. Give the output another name, "
            "or pass --force to replace that file."
        )
