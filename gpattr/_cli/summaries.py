"""What the commands that print one small table share."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpattr._cli.console import with_flags
from gpattr._cli.explainers import input_paths
from gpattr._cli.figures import import_plot, save_figure
from gpattr._cli.files.writers import output_format, require_named_columns, table_writer
from gpattr._cli.overwriting import require_own_plot, require_own_summary
from gpattr._cli.paths import check_outputs
from gpattr._results.result import Result, message_of


def check_summary_outputs(args: Namespace, *inputs: Path | None) -> None:
    check_outputs([args.output, args.plot], [*input_paths(args), *inputs])
    require_named_columns(args.output)
    if args.plot:
        import_plot(args.plot)
    require_own_summary(args)
    require_own_plot(args)


def report(args: Namespace, result: Result, columns: Any) -> None:
    """Print the result, and write the files asked for. The plot has the command's name."""
    if args.plot:
        draw = getattr(import_plot(args.plot), args.command)
        save_figure(draw(result, level=args.interval).figure, args.plot, args.command)
    if args.output:
        table = pa.table(columns)
        with table_writer(args.output, output_format(args.output), table.schema) as write:
            write([column.combine_chunks() for column in table.columns])
    print(with_flags(message_of(result)))
