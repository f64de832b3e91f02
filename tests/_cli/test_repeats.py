"""A flag that is given twice accumulates or is refused, and never keeps just one of its values."""

from collections import defaultdict
from itertools import product

import pytest

from gpattr._cli.arguments import build_parser
from tests.support.command import REQUIRED, VALUES, command, explained, refusal, without

ACCUMULATING = {
    *("drop", "features", "categorical", "keep", "missing", "sheet"),
    *("group", "interactions", "baseline", "grid", "target_names"),
}


@pytest.mark.parametrize("name", REQUIRED)
def test_every_flag_accumulates_or_refuses_a_repeat_in_any_spelling(name, capsys):
    parser, spellings = build_parser(), defaultdict(list)
    for action in parser._subparsers._group_actions[0].choices[name]._actions:
        for flag in action.option_strings:
            value = action.choices[-1] if action.choices else VALUES.get(flag, "1")
            spellings[action.dest].append([flag] if action.nargs == 0 else [flag, value])
    del spellings["help"]
    for setting, uses in spellings.items():
        start = [name, *without(f"--{setting}", REQUIRED[name])]
        for first, second in product(uses, repeat=2):
            once = getattr(parser.parse_args([*start, *first]), setting)
            if setting in ACCUMULATING:
                assert getattr(parser.parse_args([*start, *first, *second]), setting) == once + once
            else:
                with pytest.raises(SystemExit, match="2"):
                    parser.parse_args([*start, *first, *second])
                assert "give it only once" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags",
    [
        "--tol 0.1 --to=0.2",
        "--interactions --interactions a,b",
        "--interactions a,b --interactions",
    ],
)
def test_a_repeat_is_refused_however_it_is_written(flags):
    outcome = command("explain", *REQUIRED["explain"], *flags.split())
    assert outcome.code == 2 and "only once" in outcome.err


@pytest.mark.parametrize(
    "flags",
    [
        "--baseline age=1 --baseline AGE=2",
        "--baseline mean --baseline age=2",
        "--baseline 90,1,flat --baseline 80,2,flat",
        "--group g=age --group g=kind",
        "--group g=age,kind --group h=age",
        "--target-names a --target-names b",
    ],
)
def test_accumulated_values_may_not_contradict_each_other(flags, model, csv):
    refusal("explain", model, csv, "-o", csv.with_name("out.csv"), *flags.split())


def test_accumulated_values_all_count(model, csv):
    apart = explained(model, csv, "--baseline", "age=1", "--baseline", "kind=flat")
    assert apart.equals(explained(model, csv, "--baseline", "age=1", "kind=flat"))
