"""A parser that guesses at no flag and never lets one value override another."""

from argparse import Action, ArgumentError, ArgumentParser
from itertools import takewhile
from typing import Any


class StrictParser(ArgumentParser):
    """Refuses a shortened flag, and a repeated one unless its action is "extend" or "append"."""

    def __init__(self, **options: Any) -> None:
        # An abbreviation in a script would break as soon as a new flag starts in the same way.
        super().__init__(allow_abbrev=False, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._given: dict[str, tuple[Action, list[str]]] = {}
        # What follows the name of a command goes to that command's own parser.
        own = args[:1] if self._subparsers else args
        for argument in takewhile(lambda argument: argument != "--", own):
            self._refuse_abbreviation(argument.partition("=")[0])
        return super().parse_known_args(args, namespace)

    def _refuse_abbreviation(self, typed: str) -> None:
        flags = [flag for flag in self._option_string_actions if flag.startswith(typed)]
        if typed.startswith("--") and flags and typed not in flags:
            self.error(f"{typed}: flags cannot be shortened. Write {' or '.join(flags)}")

    # argparse has no public hook that sees every flag, whatever its action.
    def _get_values(self, action: Action, arg_strings: list[str]) -> Any:
        if action.dest in self._given:
            earlier, earlier_strings = self._given[action.dest]
            if not isinstance(action, self._registries["action"]["append"]):
                other = "" if earlier is action else f", and not with {earlier.option_strings[-1]}"
                raise ArgumentError(action, f"give it only once{other}")
            if not (earlier_strings and arg_strings):
                raise ArgumentError(action, "without values it means all, so give it only once")
        self._given[action.dest] = action, arg_strings
        return super()._get_values(action, arg_strings)
