"""Working out a text table's separator, header and number style from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, tee

from gpattr._cli.files.faults import Fault
from gpattr._cli.files.names import normalise, quoted
from gpattr._cli.files.numbers import detect_style, is_word, spells_number
from gpattr._cli.files.table import NumberStyle, ReadOptions
from gpattr._cli.files.units import is_second_header, units_in

SPACES = " "
#: Two or more spaces, so that a single one may stand inside a value.
WIDE_SPACES = "  "
_SEPARATORS = ("\t", ";", "|", ",", SPACES, WIDE_SPACES)

#: Rows that decide the separator and the header. The number style is taken from the whole sample.
_DECIDING_ROWS = 200
#: Without a limit, one unclosed quote would read the rest of a file into memory.
MAX_CELL_CHARACTERS = 10**7


@dataclass(frozen=True)
class Row:
    first_line: int
    last_line: int
    cells: list[str]


@dataclass
class Dialect:
    separator: str
    names: list[str] | None
    width: int
    #: How many lines come before the first row of data.
    skip: int
    #: None if the first lines do not show which mark is the decimal one.
    style: NumberStyle | None = None
    notes: list[str] = field(default_factory=list)
    units: dict[int, str] = field(default_factory=dict)


def split_rows(lines: Iterable[str], separator: str, lines_before: int = 0) -> Iterator[Row]:
    """Split lines that may hold quotes. A quoted value may run over several of them."""
    if separator == SPACES:
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    elif separator == WIDE_SPACES:
        lines = (re.sub(r"\s{2,}|\t", "\t", line.strip()) + "\n" for line in lines)
    delimiter = "\t" if separator == WIDE_SPACES else separator
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    lines, copies = tee(lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    done = lines_before
    padding = re.compile(f'" +(?={re.escape(delimiter)}|$)')
    try:
        for cells in reader:
            last = lines_before + reader.line_num
            if len(own := list(islice(copies, last - done))) > 1:
                # An unclosed quote would be ended by a later row's opening quote, and swallow the
                # rows between. Strict parsing notices that.
                next(csv.reader((padding.sub('"', s) for s in own), reader.dialect, strict=True))
            yield Row(done + 1, last, cells)
            done = last
    except csv.Error as error:
        problem = f"line {done + 1} opens a quote that is not closed"
        if "limit" in str(error):
            problem += f", or has a cell of over {MAX_CELL_CHARACTERS:,} characters"
        raise csv.Error(problem) from error


def detect_dialect(
    sample: list[str], options: ReadOptions, expected: Sequence[str], source: object
) -> Dialect:
    """The dialect of a table that starts with the lines `sample`.

    `expected` are names that the header should hold. They tell it from the rows around it.
    """
    # In a header such as # "a","b", the first quote would not count as one after the #.
    sample = [re.sub(r'^#[ ]*(?=")', "", line) for line in sample]
    # Excel may name the separator on a line of its own.
    hint = re.fullmatch(r'"?sep=(.)"?\s*', sample[0]) if sample else None
    separator = options.separator or (hint and hint[1])
    start = options.header - 1 if options.header else int(bool(hint))
    splits = {s: _first_rows(sample, s, start) for s in ([separator] if separator else _SEPARATORS)}
    separator = max(splits, key=lambda s: _plausibility(splits[s], s))
    rows = splits[separator]
    if not rows:
        where = f" from line {options.header} on" if options.header else ""
        cause = "starts with an unclosed quote" if '"' in "".join(sample[start:]) else "is empty"
        raise ValueError(f"{source} {cause}{where}.")

    width = _usual_width(rows)
    if separator == SPACES:
        rows = [_with_spaced_names(row, sample, width) for row in rows]
    numeric = _numeric_columns(rows, width)
    if options.header is None:
        header = _find_header(rows, width, numeric, expected, source)
    else:
        header = rows[0] if options.header else None

    if header is None:
        first = next((row for row in rows if _could_be_data(row, width, numeric)), rows[0])
        skip = start if first is rows[0] else first.first_line - 1
        dialect, top = Dialect(separator, None, width, skip), first
    else:
        names = _names(header, [r for r in rows if r.first_line > header.first_line], width, source)
        dialect, top = Dialect(separator, names, len(names), header.last_line), header
        for under in [row for row in rows if row.first_line > header.last_line][:2]:
            if not is_second_header(under.cells, numeric, options.missing):
                break
            dialect.skip = under.last_line
            dialect.units |= units_in(under.cells, numeric)
            dialect.notes.append(f"line {under.first_line} is taken for part of the header")
    if top is not rows[0]:
        dialect.notes.append(f"the table starts on line {top.first_line}; what is above is ignored")
    body = [row.cells for row in _first_rows(sample, separator, dialect.skip, len(sample))]
    # Without a header, empty columns at the right are not part of the table.
    while header is None and not any(any(cells[dialect.width - 1 :]) for cells in body):
        dialect.width -= 1
    if options.decimal:
        dialect.style = NumberStyle(options.decimal, grouped=True)
    else:
        dialect.style = detect_style({row[j] for row in body for j in numeric if j < len(row)})
    return dialect


def _first_rows(
    sample: list[str], separator: str, start: int, limit: int = _DECIDING_ROWS
) -> list[Row]:
    rows: list[Row] = []
    try:
        for row in split_rows(sample[start:], separator, start):
            if any(cells := [cell.strip() for cell in row.cells]):
                rows.append(Row(row.first_line, row.last_line, cells))
            if len(rows) == limit:
                break
    except csv.Error:
        pass  # Either the separator is wrong, or reading the rows will report the line.
    return rows


def _usual_width(rows: list[Row]) -> int:
    # Titles and comments come first, so later rows count for a little more.
    weights: Counter[int] = Counter()
    for position, row in enumerate(rows):
        weights[len(row.cells)] += 1 if row.cells[0].startswith("#") else len(rows) + 4 * position
    return weights.most_common(1)[0][0]


def _plausibility(rows: list[Row], separator: str) -> float:
    """The right separator gives rows of one width, cells that are numbers, and a header."""
    if not rows or (width := _usual_width(rows)) == 1:
        return 0.0
    fitting = [row for row in rows if len(row.cells) == width]
    cells = [cell for row in fitting[len(fitting) // 2 :] for cell in row.cells if cell]
    numbers = sum(map(spells_number, cells)) / len(cells)
    has_header = sum(map(is_word, fitting[0].cells)) > 0.8 * sum(map(bool, fitting[0].cells))
    # Spaces also occur within values, so they must score clearly better than another separator.
    penalty = 0.2 if separator in (SPACES, WIDE_SPACES) else 0.0
    return len(fitting) / len(rows) + numbers + (0.3 if has_header else 0.0) - penalty


def _with_spaced_names(row: Row, sample: list[str], width: int) -> Row:
    """Among aligned spaces, a header may start with a lone # or have spaces within its names."""
    if len(row.cells) <= width:
        return row
    line = sample[row.first_line - 1].strip().removeprefix("#")
    for separator in (SPACES, WIDE_SPACES):
        cells = next(split_rows([line], separator)).cells
        if len(cells) == width and not all(map(spells_number, cells)):
            return Row(row.first_line, row.last_line, cells)
    return row


def _numeric_columns(rows: list[Row], width: int) -> list[int]:
    body = [row.cells for row in rows[len(rows) // 2 :] if len(row.cells) == width]
    return [
        j
        for j, cells in enumerate(zip(*body, strict=True))
        if sum(map(spells_number, cells)) > sum(map(is_word, cells))
    ]


def _count(test: Callable[[str], bool], row: Row, columns: list[int]) -> int:
    return sum(test(row.cells[j]) for j in columns if j < len(row.cells))


def _could_be_data(row: Row, width: int, numeric: list[int]) -> bool:
    if not numeric:
        return len(row.cells) == width
    numbers, words = _count(spells_number, row, numeric), _count(is_word, row, numeric)
    # A first row with missing values is data. Taken for a title, it would be lost in silence.
    return numbers > words or (len(row.cells) == width and not words and not is_word(row.cells[0]))


def _find_header(
    rows: list[Row], width: int, numeric: list[int], expected: Sequence[str], source: object
) -> Row | None:
    wanted = {normalise(name) for name in expected}

    def fullest(candidates: list[Row]) -> Row:
        return max(candidates, key=lambda row: (len(row.cells) == width, sum(map(bool, row.cells))))

    # A single number, as in --target 5, is more likely a column's position than its name.
    is_name = len(wanted) > 1 or not all(map(spells_number, wanted))
    named = [row for row in rows if is_name and wanted <= set(map(normalise, row.cells))]
    # A row of data may hold one of the names, but it has no words where numbers belong.
    if sure := [row for row in named if len(wanted) > 1 or _count(is_word, row, numeric)]:
        return fullest(sure)
    if not numeric:
        return fullest(named or rows)

    first = next((i for i, r in enumerate(rows) if _could_be_data(r, width, numeric)), len(rows))
    above = [row for row in rows[:first] if sum(map(bool, row.cells)) > len(numeric) / 2]
    above = [row for row in above if any(row.cells[1:]) or width == 1]
    if above:
        return fullest(above)
    if first < len(rows):
        row = rows[first]
        if row in named:
            return row
        cells = [cell for cell in row.cells if cell]
        is_numbering = len(cells) > 1 and cells == [str(i) for i in range(len(cells))]
        if is_numbering or _count(is_word, row, numeric):
            raise Fault(
                f"{source}: line {row.first_line} ({quoted(', '.join(cells))}) could be column "
                f"names or data. Pass --header {row.first_line} or --no-header.",
                {"--header": [str(row.first_line)]},
            )
    return None


def _names(header: Row, body: list[Row], width: int, source: object) -> list[str]:
    names = [re.sub(r"^#\s*(?=\S)", "", header.cells[0]), *header.cells[1:]]
    body = [row for row in body if len(row.cells) == width]
    labels = [row.cells[0] for row in body]
    counted = any(labels == [str(i + start) for i in range(len(body))] for start in (0, 1))
    if len(names) == width - 1 and len(body) > 2 and counted and body[0].cells[-1]:
        # R and pandas leave the column of row numbers out of the header.
        return ["", *names]
    while names and not names[-1] and len(names) > width:
        names.pop()
    if body and (len(names) > width or any(body[0].cells[len(names) :])):
        raise ValueError(
            f"{source}: the header on line {header.first_line} has {len(names)} names, but line "
            f"{body[0].first_line} has {width} values. Quote what holds a separator, or pass "
            "--separator, --header LINE or --no-header if one of these was misjudged."
        )
    return names
