"""The rows of a sheet that hold an error such as #N/A, which calamine gives as an empty cell."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


def rows_with_errors(path: Path, sheet: str) -> set[int] | None:
    """Their positions from 0, or None for the binary formats, which are not looked into.

    A formula that was saved without its value counts as an error.
    """
    try:
        with ZipFile(path) as archive:
            scan = _in_open_document if "content.xml" in archive.namelist() else _in_office_xml
            return set(scan(archive, sheet))
    except (BadZipFile, KeyError, ElementTree.ParseError):  # .xlsb is an archive without the XML.
        return None


def _in_office_xml(archive: ZipFile, sheet: str) -> Iterator[int]:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    entry = {entry.get("name"): entry for entry in book.iterfind(".//{*}sheet")}[sheet]
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    target = targets[next((v for key, v in entry.items() if key.endswith("}id")), "")]
    xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    # Parsing takes several times as long as reading the sheet, and most have nothing to find.
    if not re.search(rb"""t=["']e["']|[<:]f[ >]""", xml):
        return
    number = 0
    for _, row in ElementTree.iterparse(io.BytesIO(xml)):
        if row.tag.rpartition("}")[2] == "row":
            number = int(row.get("r", number + 1))
            if any(map(_lacks_value, row)):
                yield number - 1
            row.clear()


def _lacks_value(cell: ElementTree.Element) -> bool:
    # A formula of the type "str" may well give the empty text, which is how people blank a row.
    is_formula = cell.get("t") != "str" and cell.find("{*}f") is not None
    return cell.get("t") == "e" or (is_formula and not cell.findtext("{*}v"))


def _in_open_document(archive: ZipFile, sheet: str) -> Iterator[int]:
    found: list[int] = []
    done = 0
    with archive.open("content.xml") as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag == f"{_TABLE}table-row":
                repeats = int(element.get(f"{_TABLE}number-rows-repeated", 1))
                if any(map(_shows_error, element)):
                    found += range(done, done + repeats)
                done += repeats
                element.clear()
            elif element.tag == f"{_TABLE}table":
                if element.get(f"{_TABLE}name") == sheet:
                    yield from found
                    return
                found, done = [], 0


def _shows_error(cell: ElementTree.Element) -> bool:
    # Only LibreOffice gives errors a type. Other programs show them as a formula's text.
    is_formula = f"{_TABLE}formula" in cell.attrib
    shown = "".join(cell.itertext()).strip()
    return cell.get(_CALC_TYPE) == "error" or (is_formula and shown.startswith("#"))
