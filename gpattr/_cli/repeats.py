"""A flag that is given twice either accumulates or is refused. No value is ever overridden."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from typing import Any


class Accumulate(Action):
    """Adds a flag's values to those that it was given before."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        earlier = getattr(namespace, self.dest)
        values = values if isinstance(values, list) else [values]
        if self.nargs == "*" and earlier is not None and not (earlier and values):
            raise ArgumentError(self, "without values it means all, so give it only once")
        setattr(namespace, self.dest, [*(earlier or []), *values])


class OnceParser(ArgumentParser):
    """Refuses a second flag for one setting, in any spelling, unless it is to `Accumulate`."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._given: dict[str, Action] = {}
        return super().parse_known_args(args, namespace)

    # argparse has no public hook that sees every flag, whatever its action.
    def _get_values(self, action: Action, arg_strings: list[str]) -> Any:
        earlier = self._given.get(action.dest)
        if earlier is not None and not isinstance(action, Accumulate):
            other = "" if earlier is action else f", and not with {earlier.option_strings[-1]}"
            raise ArgumentError(action, f"give it only once{other}")
        self._given[action.dest] = action
        return super()._get_values(action, arg_strings)
