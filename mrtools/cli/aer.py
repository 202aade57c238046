from collections import Counter

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, if_any, read_input
from mrtools.cli.summary import write_summary


@click.command("mr-aer", Filter, short_help="score word links against gold links")
@click.argument("gold", type=options.FILE)
@options.files
@click.option("--one-based", is_flag=True, help="The links of GOLD count from 1.")
@options.as_json
@options.on_error
@options.threads
def main(gold: str, files: list[str], one_based: bool, as_json: bool, on_error: str, threads: int) -> None:
    """Score word links against GOLD: precision, recall and alignment error rate, each from 0 to 100.

    GOLD and the input (FILES or standard input) hold sentence pairs with links in column 3, or bare links, a line for
    each pair. In GOLD, s-t is a sure link and s?t or spt a possible one. If both have the text, the input may go on
    after the gold pairs. Lines tagged mr:skip, and malformed ones that --on-error lets by, are left out and counted.

    \b
    Examples:
      cut -f1,2 gold.tsv corpus.tsv | mr-align | mr-aer gold.tsv
      mr-aer --one-based --json gold.links system.links
    """
    if gold == "-" and "-" in (files or ["-"]):
        raise click.UsageError("GOLD and the input cannot both be standard input")
    from mrtools.measure.aer import score_stream

    result = score_stream(read_input([gold]), read_input(files), one_based, on_error, threads)
    write_summary(result.summary(one_based), as_json, decimals=2)
    notes = if_any(result.skipped, "left out"), if_any(result.unscored, "after the gold pairs")
    close_with(Counter(read=result.pairs + result.skipped + result.unscored), f"{result.pairs:,} scored", *notes)
