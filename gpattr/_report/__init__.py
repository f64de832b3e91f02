"""A report in one HTML file: `subject` says what about, and `rendering` writes the page."""

import os
from pathlib import Path
from typing import Any

from gpattr._report.rendering import require_own_report, write_report
from gpattr._report.subject import Origin, Subject
from gpattr._support.checks import checked_flag


def report(
    model: Any,
    X: Any = None,
    y: Any = None,
    path: str | os.PathLike[str] = "report.html",
    *,
    data: bool = True,
    title: str | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> Path:
    """Write a report on a model, as one HTML file that works offline, and return its path.

    It says in plain words what matters and how far to trust the model. It holds a check, each
    feature's share and effect, a profiler that runs the model in the page, and each row's
    waterfall. The file includes the rows that it lists, unless `data` is False.

    Parameters
    ----------
    model
        Any fitted model that `Explainer` takes, with up to 200 features and 12 outputs.
    X : (P, D) array or table, optional
        The training rows, or new ones. The default is the rows that the model keeps. Columns that
        the model does not read are named in the report, but their values never enter it.
    y : (P,) array, or (P, outputs), optional
        Their observed targets or classes, for the check.
    path : path
        It must end in ``.html``.
    data : bool
        False leaves out every row. The profiler then shows fixed curves, and there is no waterfall.
    title : str, optional
        The default names the targets.
    overwrite : bool
        Whether to replace a file that is not an earlier report.
    progress, n_threads
        As in calling an `Explainer`.
    """
    path, shows_rows = Path(path), checked_flag(data, "data")
    require_own_report(path, checked_flag(overwrite, "overwrite"))
    arguments = ["model", *["X"] * (X is not None), *["y"] * (y is not None), f"path={path.name!r}"]
    arguments += ["data=False"] * (not shows_rows) + [f"title={title!r}"] * (title is not None)
    origin = Origin(f"gpattr.report({', '.join(arguments)})")
    write_report(Subject.of(model, X, y, origin), path, shows_rows, title, progress, n_threads)
    return path
