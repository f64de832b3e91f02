"""Stored answers from mpmath. README.md gives their format and tolerance."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent


def stored(name):
    return {case["name"]: case for case in json.loads((FOLDER / f"{name}.json").read_text())}
