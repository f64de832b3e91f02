"""The plots that the commands save."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpattr._cli.files.features import Rows
from gpattr._cli.files.names import select_columns
from gpattr._cli.questions import Question
from gpattr._support.atomic import replacing
from gpattr._support.errors import import_extra

_FORMATS = (".png", ".svg", ".pdf")
#: Where matplotlib writes the program's name. These do not match a document that embeds the plot.
_SIGNATURES = {
    ".png": rb"\A\x89PNG.{33}tEXtSoftware\x00gpattr NAME",
    ".svg": rb"\A<\?xml[^<]*<!DOCTYPE[^<]*<svg[^<]*<metadata>.{0,999}?<dc:title>gpattr NAME<",
    ".pdf": rb"/Creator \(gpattr NAME\)[^>]*>>\s*endobj\s*xref[^%]*%%EOF\s*\Z",
}
#: The most rows that a beeswarm draws.
_SAMPLE_ROWS = 2000


def import_plot(path: Path) -> Any:
    """The module `gpattr.plot`, after checking that it can write `path`."""
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"--plot {path} must end in {', '.join(_FORMATS)}.")
    import_extra("matplotlib", "plot").use("agg")
    return import_extra("gpattr.plot", "plot")


def save_figure(figure: Any, path: Path, command: str) -> None:
    form = path.suffix[1:].lower()
    metadata = {"Software" if form == "png" else "Creator": f"gpattr {command}"}
    try:
        with replacing(path) as partial:
            figure.savefig(partial, format=form, dpi=200, bbox_inches="tight", metadata=metadata)
    finally:
        import_extra("matplotlib.pyplot", "plot").close(figure)


def is_drawn_by(command: str, path: Path) -> bool:
    signature = _SIGNATURES[path.suffix.lower()].replace(b"NAME", command.encode())
    return re.search(signature, path.read_bytes(), re.DOTALL) is not None


class RowPlot:
    """Picks rows as they stream past, and draws them at the end."""

    def __init__(self, args: Namespace, question: Question) -> None:
        self._path = args.plot
        self._question = question
        explainer = question.explainer
        implied = "bar" if args.plot_row else "dependence" if args.plot_feature else None
        self._kind = args.plot_kind or implied
        self._row = (args.plot_row or 1) if self._kind in ("bar", "waterfall") else None
        if question.pairs is not None and (args.plot_kind or args.plot_feature):
            raise ValueError("--interactions has its own plot, of all rows or of --plot-row.")
        if args.plot_row and self._row is None:
            raise ValueError("--plot-row goes with --plot-kind bar or waterfall.")
        if bool(args.plot_feature) != (self._kind == "dependence"):
            raise ValueError("--plot-kind dependence and --plot-feature go together.")
        typed = [args.plot_feature] if args.plot_feature else []
        self._feature = select_columns(
            typed, explainer.feature_names, "the result", "--plot-feature"
        )[:1]
        self._points: NDArray[Any] = np.empty((0, explainer.model.n_features_in_))
        self._keys = np.empty(0)
        self._rng = np.random.default_rng(0)

    def watch(self, rows: Rows) -> None:
        if self._row is not None:
            self._points = np.concatenate([self._points, rows.matrix()[rows.numbers == self._row]])
            return
        # Each row gets a random key. Those with the lowest keys are a uniform sample of all so far.
        keys = np.concatenate([self._keys, self._rng.random(len(rows.numbers))])
        lowest = np.sort(np.argsort(keys)[:_SAMPLE_ROWS])
        self._points = np.concatenate([self._points, rows.matrix()])[lowest]
        self._keys = keys[lowest]

    def save(self) -> None:
        if not len(self._points):
            which = f"no complete row {self._row}" if self._row else "no rows"
            raise ValueError(f"--plot: the table has {which} to draw.")
        plot = import_plot(self._path)
        if (pairs := self._question.pairs) is not None:
            matrix = self._question.explainer.interactions(self._points, pairs, progress=False)
            ax = plot.interactions(matrix)
        else:
            draw = getattr(plot, self._kind or ("bar" if len(self._points) == 1 else "beeswarm"))
            ax = draw(self._question(self._points), *self._feature)
            if self._row is not None:
                ax.set_title(f"Row {self._row}", fontsize="medium")
        save_figure(ax.figure, self._path, "explain")
