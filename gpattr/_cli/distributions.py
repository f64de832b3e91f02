"""How inputs vary, as flags and a small table say it."""

import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpattr._cli.explainers import pairs_named
from gpattr._cli.files.cells import tidy, to_numbers
from gpattr._cli.files.features import read_value
from gpattr._cli.files.names import find_name, normalise, quoted, quoted_list, select_column
from gpattr._cli.files.opening import open_file
from gpattr._cli.files.table import FileBatch, FileTable
from gpattr._cli.tables import read_options, report_notes
from gpattr._inputs.distributions.joint import MOST_INPUTS
from gpattr._inputs.distributions.salib import distribution_named
from gpattr._posterior import Encoding, Feature

#: Each distribution's name in SALib, and its parameters.
_DISTRIBUTIONS = {
    "uniform": ("unif", ("low", "high")),
    "loguniform": ("logunif", ("low", "high")),
    "normal": ("norm", ("mean", "std")),
    "lognormal": ("lognorm", ("mean", "std")),
}
#: The columns of a table of inputs, each with the headings that it may have.
_HEADINGS = {
    "name": ("name", "feature", "input", "parameter", "variable", "factor"),
    "low": ("low", "lower", "min", "minimum"),
    "high": ("high", "upper", "max", "maximum"),
    "mean": ("mean",),
    "std": ("std", "sd"),
    "distribution": ("distribution", "dist"),
    "levels": ("levels",),
}
_PARAMETERS = "low", "high", "mean", "std"


def read_inputs(args: Namespace, encoding: Encoding) -> dict[int, Any]:
    """By the position of each feature."""
    entries = [_of_flag(spec, encoding) for spec in args.input]
    if args.inputs is not None:
        if not (rows := list(_of_table(args.inputs, args, encoding))):
            raise ValueError(f"{args.inputs} has no rows. It must have one for each input.")
        entries += rows
    positions = [position for position, _ in entries]
    for twice in (position for position in positions if positions.count(position) > 1):
        raise ValueError(f"{quoted(encoding.names[twice])} is among the inputs twice. Keep one.")
    return dict(entries)


def read_correlation(args: Namespace, encoding: Encoding) -> Any:
    if args.independent:
        return "none"
    correlations: dict[tuple[int, ...], float] = {}
    for spec in args.correlation:
        names, equals, text = spec.rpartition("=")
        if not equals:
            raise ValueError(f"--correlation must be A,B=NUMBER, such as a,b=0.5; got {spec!r}.")
        pair = tuple(sorted(pairs_named([names], encoding.names, "--correlation")[0]))
        if pair in correlations:
            raise ValueError(f"--correlation names {names} twice. Keep one.")
        correlations[pair] = read_value(Feature(names), text, "--correlation")
    return correlations or None


def _of_flag(spec: str, encoding: Encoding) -> tuple[int, Any]:
    # A name or a level may hold an equals sign, so the first that ends a name is taken.
    splits = [(spec[: sign.start()], spec[sign.end() :]) for sign in re.finditer("=", spec)]
    if not splits:
        raise ValueError(f"--input must be NAME=SPEC, such as dose=0:10; got {spec!r}.")
    named = (own for own in splits if find_name(own[0], encoding.names, "The model") is not None)
    name, text = next(named, splits[0])
    position = select_column(name, encoding.names, "the model", "--input")
    feature = encoding.features[position]
    if feature.levels is not None or ":" not in text:
        return position, _levels(feature, text, ",", "--input")
    kind, *texts = text.split(":") if text.count(":") > 1 else ["uniform", *text.split(":")]
    numbers = [read_value(feature, own, "--input") for own in texts]
    return position, _distribution(kind, numbers, feature, "--input")


def _levels(feature: Feature, text: str, separator: str, where: str) -> list[Any]:
    texts = [text] if text in (feature.levels or ()) else re.split(separator, text)
    return [read_value(feature, own.strip(), where) for own in texts]


def _distribution(kind: str, numbers: Sequence[float], feature: Feature, where: str) -> Any:
    salib_name, parameters = _named(kind, feature, where)
    if len(numbers) != len(parameters):
        raise ValueError(
            f"{where}: {kind} {quoted(feature.name)} needs {' and '.join(parameters)}."
        )
    return distribution_named(salib_name, numbers, feature.name)


def _named(kind: str, feature: Feature, where: str) -> tuple[str, tuple[str, ...]]:
    if (found := _DISTRIBUTIONS.get(re.sub("[- ]", "", normalise(kind)))) is None:
        raise ValueError(
            f"{where}: {quoted(feature.name)} has the distribution {quoted(kind)}. Use one of "
            f"{quoted_list(list(_DISTRIBUTIONS))}."
        )
    return found


def _of_table(path: Path, args: Namespace, encoding: Encoding) -> Iterator[tuple[int, Any]]:
    file = open_file(path, read_options(args), ["name", "low", "high"])
    report_notes(file)
    columns = _columns_of(file)
    for count, (where, cells) in enumerate(_rows_of(file, columns)):
        if count >= MOST_INPUTS:
            raise ValueError(
                f"{path} has over {MOST_INPUTS} rows. It must have one for each input."
            )
        if "name" not in cells:
            raise ValueError(f"{where} has no name. Name its feature, or remove the row.")
        position = find_name(cells["name"], encoding.names, "The model")
        if position is None:
            raise ValueError(
                f"{where}: the model has no feature {quoted(cells['name'])}. It has "
                f"{quoted_list(encoding.names)}."
            )
        feature, numbers = encoding.features[position], [key for key in _PARAMETERS if key in cells]
        if "levels" in cells and not numbers:
            # A comma may be the decimal mark, so it separates levels only where nothing else does.
            is_comma = file.style.decimal == "." and not re.search("[;|]", cells["levels"])
            text = (
                cells["levels"] if feature.levels or is_comma else cells["levels"].replace(",", ".")
            )
            yield position, _levels(feature, text, "," if is_comma else "[;|]", where)
            continue
        kind = cells.get("distribution", "normal" if "std" in cells else "uniform")
        parameters = _named(kind, feature, where)[1]
        if set(numbers) != set(parameters) or "levels" in cells:
            wanted = " and ".join(parameters)
            raise ValueError(f"{where}: a {kind} input needs {wanted}, and no other value.")
        yield position, _distribution(kind, [cells[key] for key in parameters], feature, where)


def _columns_of(file: FileTable) -> dict[str, int]:
    columns: dict[str, int] = {}
    for position, name in enumerate(file.names):
        for key in (key for key, headings in _HEADINGS.items() if normalise(name) in headings):
            if columns.setdefault(key, position) != position:
                raise ValueError(f"{file.path} has two columns for {key}. Keep one.")
    if "name" not in columns or len(columns) < 2:
        raise ValueError(
            f"{file.path} must have a header with the columns name, low and high, or else name and "
            f"distribution, mean, std or levels. It has {quoted_list(file.names)}."
        )
    return columns


def _rows_of(file: FileTable, columns: dict[str, int]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's place, and its cells that are not empty."""
    for batch in file.batches(sorted(columns.values())):
        for row in range(len(batch)):
            where = f"{file.path}, {batch.place(row)}"
            cells = {key: _cell(file, batch, key, j, row, where) for key, j in columns.items()}
            yield where, {key: cell for key, cell in cells.items() if cell != ""}


def _cell(file: FileTable, batch: FileBatch, key: str, column: int, row: int, where: str) -> Any:
    cell = batch.columns[column].slice(row, 1)
    text = tidy(cell.cast(pa.string())[0].as_py() or "")
    if key not in _PARAMETERS or not text:
        return text
    (number,), bad = to_numbers(cell, file.style, file.options.missing)
    if len(bad):
        raise ValueError(f"{where}: {key} must be a number; got {quoted(text)}.")
    return "" if number != number else float(number)
