"""The rows of a sheet that hold an error such as #N/A, which calamine gives as an empty cell."""

import io
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


def rows_with_errors(path: Path, sheets: Sequence[str]) -> dict[str, set[int]]:
    """For each of the sheets, the positions from 0. The binary formats give no entries.

    A formula that was saved without its value counts as an error.
    """
    try:
        with ZipFile(path) as archive:
            if "content.xml" in archive.namelist():
                return dict(_in_open_document(archive, sheets))
            members = _sheet_members(archive)
            return {name: set(_in_office_xml(archive.read(members[name]))) for name in sheets}
    except (BadZipFile, KeyError, ElementTree.ParseError):  # .xlsb is an archive without the XML.
        return {}


def _sheet_members(archive: ZipFile) -> dict[str, str]:
    """The member of an .xlsx archive that holds each sheet."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    return {
        sheet.attrib["name"]: posixpath.join("/xl", targets.get(link, "")).lstrip("/")
        for sheet in book.iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }


def _in_office_xml(xml: bytes) -> Iterator[int]:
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


def _in_open_document(archive: ZipFile, sheets: Sequence[str]) -> Iterator[tuple[str, set[int]]]:
    remaining = set(sheets)
    found: set[int] = set()
    done = 0
    with archive.open("content.xml") as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag == f"{_TABLE}table-row":
                repeats = int(element.get(f"{_TABLE}number-rows-repeated", 1))
                if any(map(_shows_error, element)):
                    found.update(range(done, done + repeats))
                done += repeats
                element.clear()
            elif element.tag == f"{_TABLE}table":
                yield (name := element.get(f"{_TABLE}name", "")), found
                remaining.discard(name)
                if not remaining:
                    return
                found, done = set(), 0


def _shows_error(cell: ElementTree.Element) -> bool:
    # Only LibreOffice gives errors a type. Other programs show them as a formula's text.
    is_formula = f"{_TABLE}formula" in cell.attrib
    shown = "".join(cell.itertext()).strip()
    return cell.get(_CALC_TYPE) == "error" or (is_formula and shown.startswith("#"))
