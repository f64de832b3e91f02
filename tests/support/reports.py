"""Reading a report, and running its script without a browser."""

import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

import gpattr

PAGE = Path(gpattr.__file__).parent / "_report" / "page"


def program(name):
    return shutil.which(name) or pytest.skip(f"The report's tests need {name}.")


def run_in_node(module, expression, data):
    """The value of an expression in the module's exports, as `page`, and `data`."""
    script = (
        f'import * as page from "{(PAGE / module).as_uri()}"; import fs from "node:fs";'
        f'const data = JSON.parse(fs.readFileSync(0, "utf8"));'
        f"console.log(JSON.stringify({expression}));"
    )
    command = [program("node"), "--input-type=module", "--eval", script]
    done = subprocess.run(command, input=json.dumps(data), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Report(HTMLParser):
    """Its text by section, its tags, the cells of its table of rows, and its embedded data."""

    def __init__(self, path):
        super().__init__()
        self.source = Path(path).read_text(encoding="utf-8")
        self.tags, self.rows, self.data = [], [], None
        self._texts, self._section, self._tag = {}, "", ""
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        attributes, self._tag = dict(attributes), tag
        self.tags.append((tag, attributes))
        if tag in ("section", "script"):
            self._section = attributes.get("id", "code")
        if self._section == "rows" and tag == "tr":
            self.rows.append([])
        if self._section == "rows" and tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._tag = ""
        self._texts.setdefault(self._section, []).append(" " * (tag in ("td", "th", "li", "dt")))

    def handle_data(self, text):
        self._texts.setdefault(self._section, []).append(text)
        if self._section == "rows" and self._tag in ("td", "th"):
            self.rows[-1][-1] += text
        if self._section == "data" and self._tag == "script":
            self.data = json.loads(text)

    def __getitem__(self, section):
        return re.sub(r"\s+", " ", "".join(self._texts.get(section, []))).strip()
