"""A flag that was shortened in a script still means what it meant."""

import json
from pathlib import Path

import pytest

from gpattr._cli.arguments import build_parser
from tests.support.command import REQUIRED, VALUES, command, without

RELEASES = sorted((Path(__file__).parents[1] / "formats").glob("release-*/command_line.json"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.parent.name)
def test_every_prefix_that_a_release_took_keeps_its_flag(release):
    parse = build_parser().parse_args
    for name, entries in json.loads(release.read_text()).items():
        flags = [flag for flag in entries if flag.startswith("--")]
        for flag in set(flags) - {"--help"}:
            entry, start = entries[flag], [name, *without(flag, REQUIRED[name])]
            value = (entry["choices"][-1:] or [VALUES.get(flag, "1")]) * (entry["values"] != 0)
            for prefix in (flag[:n] for n in range(3, len(flag))):
                if sum(other.startswith(prefix) for other in flags) == 1:
                    assert parse([*start, prefix, *value]) == parse([*start, flag, *value])


@pytest.mark.parametrize("name", ["explain", "importance", "average", "effect"])
def test_later_flags_can_be_shortened_too(name):
    args = build_parser().parse_args([name, *REQUIRED[name], "--backg=rows", "--background-w", "n"])
    assert (args.background, args.background_weights) == (Path("rows"), "n")


def test_an_ambiguous_prefix_is_wrong_usage():
    outcome = command("explain", *REQUIRED["explain"], "--back", "rows")
    assert outcome.code == 2 and "ambiguous" in outcome.err
