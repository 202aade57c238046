from collections import Counter
from functools import partial
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, count_lines, if_any, read_input, write_outputs
from mrtools.cli.summary import format_each, write_summary

_ORDERS = options.CommaList(partial(options.count, most=100), "a whole number from 1 to 100")


@click.command("mr-seqrep", Filter, short_help="measure how much sentences repeat themselves")
@options.files
@click.option("-n", "orders", type=_ORDERS, default="1,2,3,4", metavar="N,...", help="The lengths of the n-grams.")
@click.option(
    "-c",
    "--column",
    type=options.Value(options.field, options.FIELDS),
    metavar="FIELD",
    help="A field as mr-cut names it. By default the target, or the whole of a line without tabs.",
)
@options.each
@options.as_json
@options.on_error
@options.threads
def main(
    files: list[str], orders: list[int], column: str | None, each: bool, as_json: bool, on_error: Any, threads: int
) -> None:
    """Measure how much sentences repeat themselves: seq-rep-n, the fraction of a sentence's n-grams that are repeats.

    Reads plain text, or any stage's stream, from FILES or standard input, and prints the mean over the sentences.
    Sentences shorter than n, and lines tagged mr:skip, are left out and counted. Japanese, Chinese and Thai are
    segmented into words automatically.

    --each prints a value for each n, between tabs, with NA where it is undefined.

    \b
    Examples:
      mr-seqrep translations.txt
      mr-seqrep --column ref -n 1,2 --json refined.tsv
    """
    batches = read_input(files)
    from mrtools.measure import repetition
    from mrtools.stream.output import Output

    orders, tally = list(dict.fromkeys(orders)), Counter[str]()
    results = repetition.measure_stream(batches, orders, column, on_error, threads)
    if each:
        names = repetition.names(orders)
        tally = write_outputs(Output(format_each(names, values.T, as_json), counts) for values, counts in results)
    else:
        write_summary(repetition.summarise(count_lines(results, tally), tally, orders, column), as_json, decimals=4)
    close_with(tally, if_any(tally["skipped"], "left out"))
