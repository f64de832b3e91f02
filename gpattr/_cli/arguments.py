"""The commands and their flags. Building the parser needs no extras."""

from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    RawDescriptionHelpFormatter,
)
from pathlib import Path
from typing import Any

from gpattr._cli import values
from gpattr._cli.kernel_names import named_kernels, parse_kernel
from gpattr._cli.parser import StrictParser
from gpattr._support.version import VERSION

_TABLE_FORMATS = "CSV or other delimited text, a workbook, Parquet (a file or a folder), or .npy"

#: Fitting an exact GP takes minutes at this size, and eight times as long for twice the rows.
_MAX_EXACT_ROWS = 10_000
#: A report fits six times, and its page must factor an exact GP.
_MAX_REPORTED_ROWS = 2000
#: The settings that only a new fit has a use for.
FITTING_FLAGS = (
    *("features", "categorical", "merge_spellings", "impute", "target_range", "log_target", "seed"),
    *("model", "kernel", "isotropic", "mean", "noise_variance", "frequencies", "inducing", "draws"),
    *("max_rows", "save_model"),
)


def build_parser() -> ArgumentParser:
    parser = StrictParser(
        prog="gpattr",
        description="Explain a Gaussian process's predictions: how much each feature contributes, "
        "by exact Integrated Gradients or Shapley values, with error bars.",
        epilog="Start with gpattr report. Or run gpattr fit, and give its model to the other "
        "commands. Run gpattr "
        "COMMAND --help for the options. Exit codes: 0 done, 1 a problem with a file or a value, "
        "2 wrong usage, 130 interrupted.",
    )
    parser.add_argument("--version", action="version", version=f"gpattr {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (add_flags, summary, example) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  gpattr {name} {example}",
            formatter_class=RawDescriptionHelpFormatter,
        )
        add_flags(command)
        if name != "demo":
            _add_reading_flags(command)
        add = command.add_argument_group("running").add_argument
        add("--threads", type=values.count, metavar="N", help="threads to use (default: all cores)")
        add("--progress", action=BooleanOptionalAction, help="show a bar (default: in a terminal)")
    return parser


def _list_of(metavar: str) -> dict[str, Any]:
    """For a flag that takes several values, and adds to them when it is repeated."""
    return {"nargs": "+", "action": "extend", "default": [], "metavar": metavar}


def _folds(text: str) -> int:
    if not text.isdecimal() or int(text) < 2:
        raise ArgumentTypeError(f"must be a whole number of at least 2; got {text!r}")
    return int(text)


def _demo(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--points", type=values.count, default=10**6, metavar="N", help="how many points to explain"
    )


def _fit(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA [DATA ...] --target COLUMN [COLUMN ...] -o MODEL [options]"
    add = parser.add_argument
    add(
        "data",
        type=Path,
        nargs="+",
        metavar="DATA",
        help=f"the training table, in one file or several, or the inputs in one and the outputs in "
        f"another: {_TABLE_FORMATS}",
    )
    add(
        "--target",
        required=True,
        **_list_of("COLUMN"),
        help="the column to predict, or several. One of text or of two values gets a classifier",
    )
    add("-o", "--output", required=True, type=Path, metavar="MODEL", help="the model file to write")
    _add_force(add)
    add(
        "--holdout",
        type=values.share,
        default=0.2,
        metavar="SHARE",
        help="the share of rows on which a trial fit is tested; the saved model uses all rows "
        "(default: 0.2; 0 skips the trial)",
    )
    _add_seed(add, "the held-out rows and the fit")

    _add_tolerance(add)
    _add_fitting_flags(parser, _MAX_EXACT_ROWS)


def _report(parser: ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s TABLE [TABLE ...] --target COLUMN [COLUMN ...] [-o REPORT] [options]\n"
        "       %(prog)s MODEL [TABLE ...] [-o REPORT] [options]"
    )
    add = parser.add_argument
    add(
        "data",
        type=Path,
        nargs="+",
        metavar="TABLE",
        help=f"the rows, as for gpattr fit: {_TABLE_FORMATS}. If a model's file comes first, "
        "nothing is fitted, and the rows are optional",
    )
    add("--target", **_list_of("COLUMN"), help="the column to predict, or several")
    text = "the .html file to write (default: report.html)"
    add("-o", "--output", type=Path, default=Path("report.html"), metavar="REPORT", help=text)
    _add_force(add)
    add(
        "--no-data",
        action="store_true",
        help="put no rows in the report. Its profiler is then fixed, and it has no waterfalls",
    )
    add("--title", metavar="TEXT", help="the report's heading (default: it names the targets)")
    add("--save-model", type=Path, metavar="FILE", help="also save the model, for other commands")
    _add_seed(add, "the fit")
    _add_fitting_flags(parser, _MAX_REPORTED_ROWS)


def _add_fitting_flags(parser: ArgumentParser, max_rows: int) -> None:
    add = parser.add_argument_group("the columns").add_argument
    add("--drop", **_list_of("COLUMN"), help="columns that are not features, such as identifiers")
    add(
        "--features",
        **_list_of("COLUMN"),
        help="use only these columns (default: all but the target, identifiers and free text)",
    )
    add("--categorical", **_list_of("COLUMN"), help="columns whose values are codes for categories")
    add(
        "--merge-spellings",
        action="store_true",
        help="take categories that differ only in letter case or punctuation for one",
    )
    add(
        "--impute",
        action="store_true",
        help="keep rows with gaps in their features, as by default. With --skip-missing, only "
        "rows without a target are then left out",
    )
    add(
        "--target-range",
        type=values.bound,
        nargs=2,
        action="append",
        metavar=("LOW", "HIGH"),
        help="the target's limits, such as 0 100, or none for an open end. Give it once for all "
        "targets, or once for each",
    )
    add("--log-target", action="store_true", help="fit the natural logarithm of the target")

    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        choices=("exact", "sparse", "random-features", "linear"),
        help="default: an exact Gaussian process (GP), or a sparse one above --max-rows",
    )
    add(
        "--kernel",
        type=parse_kernel,
        help=f"{', '.join(named_kernels())}, or sums and products such as se+linear "
        "(default: the fit chooses, with a term for each feature and one for all together). "
        "With --draws 1 it gives one plain maximum-likelihood fit",
    )
    add("--isotropic", action="store_true", help="fit one length scale for all features")
    add("--mean", choices=("constant", "zero", "linear"), help="prior mean (default: constant)")
    add(
        "--noise-variance",
        type=values.positive,
        metavar="V",
        help="the known variance of the target's noise, after any --log-target (default: fitted)",
    )
    add(
        "--frequencies",
        type=values.count,
        metavar="M",
        help="the size of a random-features model (default: 200 to 800; 100 with --draws 1)",
    )
    add("--inducing", type=values.count, metavar="M", help="a sparse GP's size (default: 1,000)")
    add(
        "--draws",
        type=values.count,
        metavar="N",
        help="average over this many draws of an exact GP's hyperparameters, or of random "
        "features. 1 with --kernel gives one plain maximum-likelihood fit (default: it follows "
        "the number of rows; 16 for random features)",
    )
    add(
        "--max-rows",
        type=values.count,
        default=max_rows,
        metavar="N",
        help=f"the most rows for an exact GP (default: {max_rows:,})",
    )


def _check(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL TABLE [TABLE ...] [options]"
    _add_model(parser)
    add = parser.add_argument
    add(
        "data",
        type=Path,
        nargs="+",
        metavar="TABLE",
        help=f"rows with their targets, in one file or several: {_TABLE_FORMATS}",
    )
    add("--target", **_list_of("COLUMN"), help="the target, or several (default: the model's)")
    _add_drop(add)
    add = (
        parser.add_argument_group(
            "the test",
            "By default, new rows test the model as it is. Rows that it was fitted to,\n"
            "or may have been, are cross-validated in 5 folds.",
        )
        .add_mutually_exclusive_group()
        .add_argument
    )
    add("--cv", type=_folds, metavar="K", help="refit the model on K folds of the table")
    add("--held-out", action="store_true", help="the rows are new, so test the model as it is")
    _add_summary_flags(parser, with_plot=True, written="each row's prediction")


def _predict(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL TABLE [-o OUT] [options]"
    _add_model(parser)
    add = parser.add_argument
    add("points", type=Path, metavar="TABLE", help=f"the rows to predict: {_TABLE_FORMATS}")
    _add_drop(add)
    add = parser.add_argument_group(
        "the output",
        "It has the columns prediction and std; low and high, between which one new\n"
        "measurement should fall; and mean_low and mean_high, which leave out the noise.",
    ).add_argument
    text = "the .csv, .tsv, .xlsx or .parquet file to write (default: print the first rows)"
    add("-o", "--output", type=Path, metavar="OUT", help=text)
    _add_force(add)
    _add_row_flags(add)
    text = "the level of the intervals (default: 0.95)"
    add("--interval", type=values.fraction, default=0.95, metavar="LEVEL", help=text)


def _explain(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL POINTS -o OUT [options]"
    _add_attribution_flags(parser)
    add = parser.add_argument_group(
        "the output",
        "It has the columns NAME_mean and NAME_std for each feature, and prediction.",
    ).add_argument
    add(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="OUT",
        help="the .csv, .tsv, .xlsx, .parquet or .npy file to write; with --scheduler, a folder",
    )
    _add_force(add)
    _add_row_flags(add)
    add(
        "--uncertainty",
        choices=("auto", "none", "variance", "covariance"),
        default="auto",
        help="none leaves out NAME_std and is far faster; covariance adds A_B_cov for each pair of "
        "features (default: variance, if the model has one)",
    )
    add(
        "--interval",
        type=values.fraction,
        metavar="LEVEL",
        help="add NAME_low and NAME_high, the ends of an interval of this level, such as 0.95",
    )
    add(
        "--prob-positive",
        action="store_true",
        help="add NAME_prob_positive, the probability that the attribution is positive",
    )
    add(
        "--interactions",
        nargs="*",
        action="extend",
        metavar="A,B",
        help="write Shapley interactions instead, as A:B_mean, for these pairs or else for all",
    )
    add("--gradient", action="store_true", help="write slopes instead, per unit of each feature")
    add("--save-model", type=Path, metavar="FILE", help="also save the model that --tol compressed")
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="explain a folder of Parquet files on this Dask cluster. If the run is interrupted, "
        "the same command continues it",
    )

    add = parser.add_argument_group("a plot").add_argument
    add("--plot", type=Path, metavar="FILE", help="also draw a .png, .svg or .pdf")
    add(
        "--plot-kind",
        choices=("beeswarm", "bar", "waterfall", "dependence"),
        help="default: bar with --plot-row, dependence with --plot-feature, and otherwise beeswarm",
    )
    add("--plot-row", type=values.count, metavar="N", help="draw this row alone, counting from 1")
    add("--plot-feature", metavar="NAME", help="draw this feature's attribution against its value")


def _importance(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL POINTS [options]"
    _add_attribution_flags(parser)
    add = _add_summary_flags(parser, with_plot=True)
    _add_draws(add, 100)


def _average(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL POINTS [options]"
    _add_attribution_flags(parser)
    add = _add_summary_flags(parser, with_plot=False)
    add(
        "--weights",
        metavar="COLUMN",
        help="a column of weights for the rows. They are not rescaled, and may be negative "
        "(default: equal weights that sum to 1)",
    )
    _add_seed(add, "the error bars, which are sampled if there are many rows")
    add("--uncertainty", choices=("auto", "none"), help="none skips the error bars, and is faster")


def _effect(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL --feature COLUMN [options]"
    _add_model(parser)
    add = parser.add_argument
    add("--feature", required=True, metavar="COLUMN", help="the feature to vary")
    add(
        "--grid",
        **_list_of("VALUE"),
        help="the values to try (default: 50 across its range, or each of its categories)",
    )
    add("--other", metavar="COLUMN", help="a second feature, to vary along with the first")
    add("--other-grid", **_list_of("VALUE"), help="its values (default: 20 for each number)")
    add(
        "--kind",
        type=str.lower,
        choices=("partial-dependence", "ale"),
        default="partial-dependence",
        help="ale gives accumulated local effects, which stay among the data when features are "
        "correlated; --grid then lists the edges of bins (default: partial-dependence)",
    )
    add("--relative", action="store_true", help="subtract the prediction at the baseline")
    _add_explainer_flags(parser.add_argument_group("the other features, and what is predicted"))
    _add_summary_flags(parser, with_plot=True)
    parser.set_defaults(points=None, group=[])


def _sensitivity(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [options]"
    _add_model(parser)
    section = parser.add_argument_group(
        "how the inputs vary",
        "Features that are not named vary as in the training table, and together\n"
        "where they plainly do there. Those that are named vary independently.",
    )
    add = section.add_argument
    add(
        "--input",
        **_list_of("NAME=SPEC"),
        help="SPEC is a range, LOW:HIGH; levels, A,B,C; one fixed value; or normal:MEAN:STD, "
        "lognormal:MEAN:STD (of the logarithm) or loguniform:LOW:HIGH",
    )
    add(
        "--inputs",
        type=Path,
        metavar="TABLE",
        help="a row for each input, with the columns name, low and high, and if needed "
        "distribution, mean, std and levels",
    )
    add = section.add_mutually_exclusive_group().add_argument
    add("--correlation", **_list_of("A,B=R"), help="correlate these pairs, and no others")
    add("--independent", action="store_true", help="let every feature vary independently")

    add = parser.add_argument_group("the indices").add_argument
    _add_groups(add)
    add(
        "--pairs",
        nargs="*",
        action="extend",
        metavar="A,B",
        help="second-order indices for these pairs, or else for all (default: up to 20 inputs)",
    )
    _add_quantity(add)
    add = _add_summary_flags(parser, with_plot=True)
    _add_draws(add, 400)
    unused = "points", "background", "background_weights", "tol"
    parser.set_defaults(**dict.fromkeys(unused), baseline=[], backend="native", device="cpu")


#: Each command's flags, summary and example. The module of its name has its `run`.
_COMMANDS = {
    "demo": (_demo, "fit a simulated problem and explain a million points", "--points 10000"),
    "report": (
        _report,
        "write one HTML file that explains a table, with a live profiler",
        "experiments.xlsx --target yield purity -o report.html",
    ),
    "fit": (
        _fit,
        "fit a model to a table, test it on held-out rows, and save it",
        "houses.csv --target price --drop id -o houses.gpattr",
    ),
    "check": (
        _check,
        "test a model's predictions and error bars, on new rows or by cross-validation",
        "houses.gpattr houses.csv --plot check.png",
    ),
    "predict": (
        _predict,
        "predict each row of a table, with intervals",
        "houses.gpattr new-houses.csv --keep id -o predictions.xlsx",
    ),
    "explain": (
        _explain,
        "write how much each feature contributes to each row's prediction",
        "houses.gpattr houses.csv --keep id -o attributions.csv",
    ),
    "sensitivity": (
        _sensitivity,
        "share the prediction's variance among the inputs, with intervals",
        "runs.gpattr --input temperature=300:400 --plot sensitivity.png",
    ),
    "importance": (
        _importance,
        "rank the features by mean absolute attribution, with intervals",
        "houses.gpattr houses.csv --plot importance.png",
    ),
    "average": (
        _average,
        "average the attributions over a table's rows, with error bars",
        "houses.gpattr flats.csv --background houses-sample.csv",
    ),
    "effect": (
        _effect,
        "show how the prediction changes with one feature or two, with error bars",
        "houses.gpattr --feature age --plot age.png",
    ),
}


def _add_summary_flags(parser: ArgumentParser, with_plot: bool, written: str = "it") -> Any:
    """For a command that prints a table. Returns the function that adds flags to this section."""
    add = parser.add_argument_group("the output", "A table is printed.").add_argument
    text = f"also write {written} as .csv, .tsv, .xlsx or .parquet"
    add("-o", "--output", type=Path, metavar="OUT", help=text)
    if with_plot:
        add("--plot", type=Path, metavar="FILE", help="also draw it as .png, .svg or .pdf")
    _add_force(add)
    add(
        "--interval",
        type=values.fraction,
        default=0.95,
        metavar="LEVEL",
        help="the level of the intervals in the files that are written (default: 0.95)",
    )
    parser.set_defaults(uncertainty="auto", interactions=None, plot=None)
    return add


def _add_attribution_flags(parser: ArgumentParser) -> None:
    _add_model(parser)
    parser.add_argument(
        "points", type=Path, metavar="POINTS", help=f"the rows to explain: {_TABLE_FORMATS}"
    )
    section = parser.add_argument_group("the attributions")
    add = section.add_argument
    add(
        "--method",
        type=lambda text: text.lower().replace("_", "-"),
        choices=("integrated-gradients", "shapley"),
        help="shapley gives exact SHAP values (default: integrated-gradients)",
    )
    _add_groups(add)
    _add_drop(add)
    _add_explainer_flags(section)


def _add_explainer_flags(section: Any) -> None:
    add = section.add_mutually_exclusive_group().add_argument
    add(
        "--baseline",
        **_list_of("SPEC"),
        help="the point that rows are compared with. SPEC is mean, for the training mean; or "
        "NAME=VALUE pairs, with the other features at their means; or a value for each feature; "
        "or a table of one row (default: a few weighted rows that stand for the training table)",
    )
    add("--background", type=Path, metavar="TABLE", help="compare with this table's rows instead")
    add = section.add_argument
    add(
        "--background-weights",
        metavar="COLUMN",
        help="the background's column of weights, such as counts (default: equal weights)",
    )
    _add_quantity(add)
    _add_tolerance(add)
    add(
        "--backend",
        choices=("native", "reference"),
        default="native",
        help="compiled code (the default), or plain NumPy, which is slower",
    )
    add("--device", type=str.lower, default="cpu", help="cpu (the default), cuda, cuda:1 and so on")


def _add_groups(add: Any) -> None:
    text = "report the features A, B and so on as one, under this name"
    add("--group", "--groups", type=values.group, **_list_of("NAME=A,B"), help=text)


def _add_quantity(add: Any) -> None:
    add(
        "--quantity",
        type=str.lower,
        choices=("mean", "std", "probability", "response", "latent"),
        default="mean",
        help="what to explain: the prediction (the default), its standard deviation, a "
        "classifier's probability, the target itself after fit --log-target, or the function "
        "before it is held within a --target-range",
    )
    add("--target-names", **_list_of("NAME"), help="what to call the target in tables and plots")


def _add_draws(add: Any, default: int) -> None:
    text = f"how many functions to draw from the model for the intervals (default: {default})"
    add("--draws", type=values.count, default=default, metavar="N", help=text)
    _add_seed(add, "those draws")


def _add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="from gpattr fit or gpattr.save")


def _add_drop(add: Any) -> None:
    text = "columns that are not features. Needed only if the model or the table has no names"
    add("--drop", **_list_of("COLUMN"), help=text)


def _add_row_flags(add: Any) -> None:
    add("--keep", **_list_of("COLUMN"), help="columns to copy from the rows, such as identifiers")
    add("--row-numbers", action="store_true", help="add a column 'row', which counts from 1")
    text = "write bad rows to this table with their reasons, and go on with the others"
    add("--rejects", type=Path, metavar="FILE", help=text)


def _add_force(add: Any) -> None:
    add("--force", action="store_true", help="overwrite a file that this command did not write")


def _add_seed(add: Any, purpose: str) -> None:
    text = f"the random seed for {purpose} (default: 0)"
    add("--seed", type=values.whole, default=0, metavar="N", help=text)


def _add_tolerance(add: Any) -> None:
    add(
        "--tol",
        type=values.fraction,
        help="compress the model to make it faster. Attributions and their error bars then move by "
        "at most this share of an error bar, such as 1e-3",
    )


def _add_reading_flags(parser: ArgumentParser) -> None:
    section = parser.add_argument_group(
        "reading tables",
        "A COLUMN is a name in any case, a number from 1, or a range such as 4-9.\n"
        "The separator, decimal mark and header are detected unless they are given.",
    )
    add = section.add_argument
    add("--skip-missing", action="store_true", help="leave out rows with a missing value")
    add("--missing", **_list_of("TEXT"), help="other ways a missing value is written, such as -999")
    add(
        "--separator",
        type=values.separator,
        metavar="CHAR",
        help="what stands between cells: a character, tab, space, or wide-space for two or more",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, '.' or ','")
    add("--names", nargs="+", default=[], metavar="NAME", help="names for all columns, in order")
    add(
        "--encoding",
        type=values.encoding,
        default="utf-8",
        metavar="NAME",
        help="the text's encoding, such as cp1252 or utf-16 (default: utf-8)",
    )
    add(
        "--sheet",
        action="append",
        metavar="NAME",
        help="the sheet of a workbook. Repeat it to join several (default: the first)",
    )
    add(
        "--skip-lines",
        type=values.line,
        **_list_of("LINE"),
        help="lines of a text, or rows of a sheet, to leave out. FILE:LINE is for one file alone",
    )
    add("--no-totals", action="store_true", help="read a last row that starts with Total as data")
    add = section.add_mutually_exclusive_group().add_argument
    add(
        "--header", type=values.count, metavar="LINE", help="the line with the column names, from 1"
    )
    add(
        "--no-header", dest="header", action="store_const", const=0, help="no line has column names"
    )
