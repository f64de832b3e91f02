"""Filling in the page, with its style and its script, and writing it."""

import base64
import hashlib
import re
from importlib.resources import files
from pathlib import Path

from gpattr._report.content import N_STEPS, content_of
from gpattr._report.sentences import joined
from gpattr._report.subject import Subject
from gpattr._results.text import printable
from gpattr._support.atomic import replacing
from gpattr._support.errors import Argument, Message
from gpattr._support.progress import Progress

#: Each module after those that it imports.
_MODULES = (
    *("format", "normal", "kernels", "encoding", "factor", "component", "forecast"),
    *("territory", "drawing", "profiler", "waterfall", "main"),
)
_START = (
    '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta name="generator" content="gpattr report">'
)


def require_own_report(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report {path} must end in .html.")
    if not overwrite and path.is_file() and path.stat().st_size:
        with path.open("rb") as stream:
            if stream.read(len(_START)) != _START.encode():
                why = f"{path} would be overwritten, but it is not a report of gpattr's. Give the "
                remedy = "output another name, or pass ", Argument("overwrite=True")
                raise ValueError(Message(why, *remedy, " to replace that file."))


def write_report(
    subject: Subject,
    path: Path,
    shows_rows: bool,
    title: str | None,
    progress: bool | None,
    n_threads: int | None,
) -> list[str]:
    """Returns the sentences with which the report opens."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    with replacing(path) as partial, Progress(progress, N_STEPS, "steps") as bar:
        content, code = content_of(subject, shows_rows, n_threads, bar), _script()
        page = pages.get_template("report.html").render(
            content,
            title=printable(title or f"What drives {joined(subject.targets)}"),
            code=code,
            code_hash=base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
        )
        partial.write_bytes(page.encode())
    summaries = [" ".join(output["summary"]) for output in content["outputs"]]
    return [*content["warnings"], *summaries, *content["trust"]]


def _script() -> str:
    """The modules as one, since a page in a single file has nothing to import them from."""
    folder = files(__package__) / "page"
    sources = ((folder / f"{name}.mjs").read_text(encoding="utf-8") for name in _MODULES)
    return re.sub(r"^import [^;]*;\n", "", "\n".join(sources), flags=re.MULTILINE)
