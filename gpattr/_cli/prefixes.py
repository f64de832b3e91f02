"""Shortened flags, which must keep their meaning when a later flag starts in the same way."""

from typing import Any

from gpattr._cli.repeats import OnceParser

_COMMON = (
    "help threads progress no-progress output drop tol skip-missing missing separator decimal "
    "names encoding header no-header"
)
_EXPLAINING = f"{_COMMON} baseline background group groups backend interval plot"
#: The flags that had their prefixes first, by command.
_FIRST = {
    "fit": f"{_COMMON} target features categorical holdout seed model kernel isotropic mean "
    "noise-variance frequencies max-rows",
    "explain": f"{_EXPLAINING} keep row-numbers uncertainty prob-positive save-model scheduler "
    "plot-kind plot-row plot-feature",
    "importance": f"{_EXPLAINING} draws seed",
    "effect": f"{_EXPLAINING} feature",
}


class CommandParser(OnceParser):
    """Takes ``--backg`` for ``--background``, though ``--background-weights`` starts so too."""

    # argparse has no public way to choose among the flags that a prefix matches.
    def _get_option_tuples(self, option_string: str) -> list[Any]:
        matches = super()._get_option_tuples(option_string)
        first = _FIRST.get(self.prog.split()[-1], _EXPLAINING).split()
        return [match for match in matches if match[1].removeprefix("--") in first] or matches
