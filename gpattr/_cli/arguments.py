"""The commands and their flags. Building the parser needs no extras."""

from argparse import ArgumentParser, BooleanOptionalAction, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

from gpattr._cli import values
from gpattr._cli.prefixes import CommandParser
from gpattr._cli.repeats import Accumulate
from gpattr._support.version import VERSION

_TABLE = "CSV or other delimited text, a workbook, Parquet (a file or a folder), or .npy"
_ON_COLUMNS = "A COLUMN is a name in any letter case, a number from 1, or a range such as 4-9."

#: Fitting an exact GP takes minutes here, and eight times as long for twice the rows.
MAX_EXACT_ROWS = 10_000


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="gpattr",
        description="Exact Integrated Gradients for Gaussian processes, with error bars.",
        epilog="Run gpattr COMMAND --help for its options. Exit codes: 0 done, 1 a problem with a "
        "file or a value, 2 wrong usage, 130 interrupted.",
    )
    parser.add_argument("--version", action="version", version=f"gpattr {VERSION}")
    commands = parser.add_subparsers(
        dest="command", required=True, metavar="COMMAND", parser_class=CommandParser
    )
    for name, add_flags, summary, example in (
        ("demo", _demo, "fit a simulated problem and attribute a million points", "--points 10000"),
        (
            "fit",
            _fit,
            "fit a model to a table, test it on held-out rows, and save it",
            "houses.csv --target price --drop id -o houses.gpattr",
        ),
        (
            "explain",
            _explain,
            "write each row's attributions: NAME_mean, NAME_std and prediction",
            "houses.gpattr houses.csv --keep id -o attributions.csv",
        ),
        (
            "importance",
            _importance,
            "rank the features by mean absolute attribution, with intervals",
            "houses.gpattr houses.csv --plot importance.png",
        ),
        (
            "average",
            _average,
            "explain a cohort: the rows' average attributions, with their true error bars",
            "houses.gpattr flats.csv --background houses-sample.csv",
        ),
        (
            "effect",
            _effect,
            "show what one feature does to the prediction, with an exact band",
            "houses.gpattr --feature age --plot age.png",
        ),
    ):
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  gpattr {name} {example}\n\n{_ON_COLUMNS * (name != 'demo')}",
            formatter_class=RawDescriptionHelpFormatter,
        )
        add_flags(command)
        add = command.add_argument_group("running").add_argument
        add("--threads", type=values.count, metavar="N", help="default: all available cores")
        add("--progress", action=BooleanOptionalAction, help="default: a bar in a terminal only")
    return parser


def _several(metavar: str = "COLUMN") -> dict[str, Any]:
    return {"nargs": "+", "action": Accumulate, "default": [], "metavar": metavar}


def _demo(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--points", type=values.count, default=10**6, metavar="N", help="default: a million")


def _fit(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA [DATA ...] --target COLUMN -o MODEL [options]"
    add = parser.add_argument
    add("data", type=Path, nargs="+", metavar="DATA", help=f"{_TABLE}; several make one table")
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("-o", "--output", required=True, type=Path, metavar="MODEL", help="the file to write")
    _forcing(add)
    add("--drop", **_several(), help="columns that are not features, such as identifiers")
    add(
        "--features",
        **_several(),
        help="use only these columns (default: all others but row counters)",
    )
    add("--categorical", **_several(), help="take these as categories, whatever they hold")
    add(
        "--impute",
        action="store_true",
        help="fill a feature's gaps with its mean or commonest category, as the model then will",
    )
    add("--log-target", action="store_true", help="fit the natural logarithm of the target")
    add(
        "--holdout",
        type=values.share,
        default=0.2,
        metavar="SHARE",
        help="rows left out of a trial fit, to test it (default: 0.2; 0 skips the trial)",
    )
    add("--seed", type=values.whole, default=0, metavar="N", help="of all that is random")

    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        choices=("exact", "sparse", "random-features", "linear"),
        help="default: an exact GP, or a sparse one above --max-rows",
    )
    add(
        "--kernel",
        type=values.kernel,
        help=f"{', '.join(values.KERNELS)}, or sums and products such as se+linear "
        "(default: se, the squared exponential)",
    )
    add("--isotropic", action="store_true", help="one length scale for all features")
    add("--mean", choices=("constant", "zero", "linear"), help="prior mean (default: constant)")
    add(
        "--noise-variance",
        type=values.positive,
        metavar="V",
        help="known variance of the target's noise, after any --log-target (default: fitted)",
    )
    add(
        "--frequencies",
        type=values.count,
        metavar="M",
        help="of random features (default: 200 to 800; 100 with --draws 1)",
    )
    add("--inducing", type=values.count, metavar="M", help="a sparse GP's points (default: 1,000)")
    add(
        "--draws",
        type=values.count,
        metavar="N",
        help="mix this many draws of an exact GP's hyperparameters, or of random features. "
        "16 give honest error bars on a small table (default: 1, or 16 for random features)",
    )
    add(
        "--max-rows",
        type=values.count,
        default=MAX_EXACT_ROWS,
        metavar="N",
        help=f"the most rows for an exact GP (default: {MAX_EXACT_ROWS:,})",
    )
    _tolerance(add, "save a smaller, faster model")
    _reading(parser)


def _explain(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL POINTS -o OUT [options]"
    _explaining(parser)
    add = parser.add_argument_group("the output").add_argument
    add(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="OUT",
        help=".csv, .tsv, .parquet or .npy; with --scheduler, a folder",
    )
    _forcing(add)
    add("--keep", **_several(), help="columns to pass through, such as identifiers")
    add("--row-numbers", action="store_true", help="add the column row, which counts from 1")
    add(
        "--uncertainty",
        choices=("auto", "none", "variance", "covariance"),
        default="auto",
        help="none is far faster; covariance adds A_B_cov (default: variance, if there is one)",
    )
    add("--interval", type=values.fraction, metavar="LEVEL", help="add NAME_low and NAME_high")
    add("--prob-positive", action="store_true", help="add NAME_prob_positive")
    add(
        "--interactions",
        nargs="*",
        action=Accumulate,
        metavar="A,B",
        help="write Shapley interactions instead, as A:B_mean: these pairs, or all of them",
    )
    add("--gradient", action="store_true", help="write slopes instead, per unit of each feature")
    add("--save-model", type=Path, metavar="FILE", help="save the model as --tol compressed it")
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="run a folder of Parquet files on this Dask cluster; run again to continue",
    )

    add = parser.add_argument_group("a plot").add_argument
    add("--plot", type=Path, metavar="FILE", help=".png, .svg or .pdf")
    add(
        "--plot-kind",
        choices=("beeswarm", "bar", "waterfall", "dependence"),
        help="default: bar for one row, dependence for one feature, else beeswarm",
    )
    add(
        "--plot-row",
        type=values.count,
        metavar="N",
        help="for bar, waterfall or --interactions, from 1",
    )
    add("--plot-feature", metavar="NAME", help="for dependence")
    _reading(parser)


def _importance(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL POINTS [options]"
    _explaining(parser)
    add = _summarising(parser, with_plot=True)
    add("--draws", type=values.count, default=100, metavar="N", help="functions (default: 100)")
    add("--seed", type=values.whole, default=0, metavar="N", help="of the draws (default: 0)")
    parser.set_defaults(uncertainty="auto")
    _reading(parser)


def _average(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL POINTS [options]"
    _explaining(parser)
    add = _summarising(parser, with_plot=False)
    add("--weights", metavar="COLUMN", help="used as given, and may be negative (default: 1/rows)")
    add("--seed", type=values.whole, default=0, metavar="N", help="for a large cohort's std")
    add("--uncertainty", choices=("auto", "none"), default="auto", help="none is far faster")
    _reading(parser)


def _effect(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL --feature COLUMN [options]"
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="from gpattr fit or gpattr.save")
    add("--feature", required=True, metavar="COLUMN", help="the one that varies")
    add("--grid", **_several("VALUE"), help="default: its levels, or 50 values across its range")
    add("--relative", action="store_true", help="give the change from the base value")
    _asking(parser.add_argument_group("the other features, and what is predicted"))
    _summarising(parser, with_plot=True)
    parser.set_defaults(uncertainty="auto", points=None, group=[], method=None)
    _reading(parser)


def _summarising(parser: ArgumentParser, with_plot: bool) -> Any:
    """For a command that prints a table. Returns what adds more flags beside these."""
    add = parser.add_argument_group("the output").add_argument
    add("-o", "--output", type=Path, metavar="OUT", help="also write it as .csv, .tsv or .parquet")
    if with_plot:
        add("--plot", type=Path, metavar="FILE", help="also draw it as .png, .svg or .pdf")
    _forcing(add)
    add(
        "--interval",
        type=values.fraction,
        default=0.95,
        metavar="LEVEL",
        help=f"of the intervals in OUT{' and the plot' * with_plot} (default: 0.95)",
    )
    parser.set_defaults(keep=[], interactions=None, plot=None)
    return add


def _explaining(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="from gpattr fit or gpattr.save")
    parser.add_argument("points", type=Path, metavar="POINTS", help=_TABLE)
    section = parser.add_argument_group("the attributions")
    add = section.add_argument
    add(
        "--method",
        type=lambda text: text.lower().replace("_", "-"),
        choices=("integrated-gradients", "shapley"),
        help="shapley gives exact SHAP values (default: integrated-gradients)",
    )
    add(
        "--group",
        "--groups",
        type=values.group,
        **_several("NAME=COLUMN,..."),
        help="report these features as one",
    )
    add("--drop", **_several(), help="columns to pass over, where features match by order")
    _asking(section)


def _asking(section: Any) -> None:
    add = section.add_mutually_exclusive_group().add_argument
    add(
        "--baseline",
        **_several("SPEC"),
        help="what rows are compared with: mean, for the training mean; NAME=VALUE ..., with the "
        "rest at that mean; a value for each feature; or a table of one row (default: a few "
        "weighted rows that stand for the training table)",
    )
    add("--background", type=Path, metavar="TABLE", help="average over these baselines instead")
    add = section.add_argument
    add(
        "--background-weights",
        metavar="COLUMN",
        help="the background's column of weights, such as counts (default: equal weights)",
    )
    add(
        "--quantity",
        type=str.lower,
        choices=("mean", "std", "probability", "response"),
        default="mean",
        help="explain the model's std, a classifier's probability, or y for a model of log(y)",
    )
    add("--target-names", **_several("NAME"), help="what to call the model's outputs")
    _tolerance(add, "go faster")
    add("--backend", choices=("native", "reference"), default="native", help="reference is NumPy")
    add("--device", type=str.lower, default="cpu", help="cpu, cuda or such as cuda:1")


def _forcing(add: Any) -> None:
    add("--force", action="store_true", help="replace a file that is not such an output already")


def _tolerance(add: Any, gain: str) -> None:
    add(
        "--tol",
        type=values.fraction,
        help=f"{gain}: means and stds may move by this many stds, such as 1e-3",
    )


def _reading(parser: ArgumentParser) -> None:
    section = parser.add_argument_group("reading tables")
    add = section.add_argument
    add("--skip-missing", action="store_true", help="leave out rows with a missing value")
    add("--missing", **_several("TEXT"), help="more marks of one, such as -999")
    add("--separator", type=values.separator, metavar="CHAR", help="or tab, space or wide-space")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , (the other is thousands)")
    add("--names", nargs="+", default=[], metavar="NAME", help="names for all columns, in order")
    add("--encoding", type=values.encoding, default="utf-8", metavar="NAME", help="default: utf-8")
    add(
        "--sheet",
        action=Accumulate,
        metavar="NAME",
        help="of a workbook; repeat it to stack several (default: the first)",
    )
    add("--no-totals", action="store_true", help="a last row that starts with Total is data")
    add = section.add_mutually_exclusive_group().add_argument
    add("--header", type=values.count, metavar="LINE", help="the line with the names, from 1")
    add("--no-header", dest="header", action="store_const", const=0, help="there is none")
