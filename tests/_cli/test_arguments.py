"""The help, and flags that are repeated, shortened or wrong."""

from collections import defaultdict
from itertools import product

import pytest

from gpattr import kernels
from gpattr._cli.arguments import build_parser
from gpattr._cli.kernel_names import parse_kernel
from gpattr.kernels._protocol import STORED_KERNELS
from tests.support.command import command, explained, refusal, succeeds, without

#: The least that each command's parser takes.
REQUIRED = {
    "demo": [],
    "report": ["data"],
    "fit": ["data", "--target=y", "--output=out"],
    "check": ["model", "data"],
    "predict": ["model", "points"],
    "explain": ["model", "points", "--output=out"],
    "importance": ["model", "points"],
    "average": ["model", "points"],
    "effect": ["model", "--feature=x"],
    "sensitivity": ["model"],
}
#: Values for the flags that have no choices and do not take 1.
VALUES = {
    **dict.fromkeys(["--holdout", "--tol", "--interval"], "0.5"),
    **dict.fromkeys(["--group", "--groups"], "a=b"),
    "--kernel": "rq",
    "--cv": "3",
    "--encoding": "cp1252",
}
ACCUMULATING = {
    *("drop", "features", "categorical", "keep", "missing", "sheet", "skip_lines"),
    *("group", "interactions", "baseline", "grid", "target_names"),
    *("other_grid", "input", "correlation", "pairs", "target", "target_range"),
}


@pytest.mark.parametrize("name", REQUIRED)
def test_every_flag_accumulates_or_refuses_a_repeat_in_any_spelling(name, capsys):
    parser, spellings = build_parser(), defaultdict(list)
    for action in parser._subparsers._group_actions[0].choices[name]._actions:
        for flag in action.option_strings:
            value = action.choices[-1] if action.choices else VALUES.get(flag, "1")
            n_values = action.nargs if isinstance(action.nargs, int) else 1
            spellings[action.dest].append([flag, *[value] * n_values])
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
        "--tol 0.1 --tol=0.2",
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


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("--vers", "Write --version"),
        ("fit data --targ=y -o out", "--targ: flags cannot be shortened. Write --target"),
        ("average model points --backg rows", "Write --background or --background-weights"),
    ],
)
def test_a_shortened_flag_is_refused_with_its_full_name(line, advice):
    outcome = command(*line.split())
    assert outcome.code == 2 and advice in outcome.err


def test_a_file_may_be_named_like_a_shortened_flag():
    assert str(build_parser().parse_args(["average", "--", "model", "--back"]).points) == "--back"


@pytest.mark.parametrize("flags", ["--kernel cubic", "--threads 0", "--tol 2", "--unknown"])
def test_wrong_usage_exits_with_two(flags):
    outcome = command("fit", *REQUIRED["fit"], *flags.split())
    assert outcome.code == 2 and flags.split()[0] in outcome.err


def test_the_help_names_both_methods_and_has_an_example_of_each_command():
    assert "Integrated Gradients or Shapley values" in " ".join(succeeds("--help").out.split())
    for name in REQUIRED:
        assert f"example:\n  gpattr {name}" in succeeds(name, "--help").out


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("se RBF SquaredExponential squared_exponential", kernels.SquaredExponential()),
        ("rq rational-quadratic", kernels.RationalQuadratic()),
        ("matern12 Matern-1/2", kernels.Matern(nu=0.5)),
        ("matern52 matern", kernels.Matern(nu=2.5)),
        (
            "linear+polynomial*periodic",
            kernels.Linear() + kernels.Polynomial() * kernels.Periodic(),
        ),
    ],
)
def test_a_kernel_has_several_spellings(names, expected):
    assert {repr(parse_kernel(name)) for name in names.split()} == {repr(expected)}


def test_a_kernel_is_offered_as_soon_as_it_is_public_and_can_be_saved(monkeypatch):
    class NewShape(kernels.SquaredExponential):
        pass

    monkeypatch.setitem(STORED_KERNELS, "new_shape", NewShape)
    assert "new-shape" not in succeeds("fit", "--help").out
    monkeypatch.setattr(kernels, "__all__", [*kernels.__all__, "NewShape"])
    assert type(parse_kernel("new-shape")) is NewShape
    assert "new-shape" in command("fit", "--kernel", "cubic").err
