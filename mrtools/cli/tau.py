from collections import Counter
from fractions import Fraction
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, count_lines, read_input, write, write_outputs
from mrtools.cli.summary import format_each, write_summary, write_table
from mrtools.notices import logger


@click.command("mr-tau", Filter, short_help="measure how far the word orders of linked pairs differ")
@options.files
@click.option("-k", "ks", type=options.COUNTS, default="4,6,8,10", metavar="K,...", help="The k of each k-AR.")
@options.rate
@options.ties
@click.option("--by-length", is_flag=True, help="Also give the measures for groups of source lengths.")
@options.each
@options.as_json
@options.on_error
@options.threads
def main(
    files: list[str],
    ks: list[int],
    rate: Fraction,
    ties: Any,
    by_length: bool,
    each: bool,
    as_json: bool,
    on_error: Any,
    threads: int,
) -> None:
    """Measure how far the word orders of linked sentence pairs differ.

    Reads any stage's stream with links, or bare links, from FILES or standard input. Kendall's tau and Spearman's rho
    are means over the pairs, from 1 for the same order to -1 for the reverse, each with a 95% confidence interval.
    k_ar_K is the share of target words that wait-K would have to guess, unlinked the share without a link, and
    emission_rate is target words per source word; these three need the text.

    --each prints tau, rho, each k-AR, unlinked and emission_rate, between tabs, with NA where one is undefined.

    The links that drove a reordering flatter it: run mr-align --encoder before you quote a figure.

    \b
    Examples:
      paste train.en train.ja | mr-align | mr-tau --by-length
      mr-tau --each aligned.tsv | cut -f1 | paste - aligned.tsv | grep -v ^NA | sort -g | head
    """
    if each and by_length:
        raise click.UsageError("--each prints no summary, so it cannot be given with --by-length")
    batches = read_input(files)
    from mrtools.measure import order
    from mrtools.stream.block import Block, Rules
    from mrtools.stream.output import Output, lines_read
    from mrtools.stream.reader import map_blocks

    settings = order.Settings(tuple(dict.fromkeys(ks)), rate, ties)
    rules = Rules("tau", on_error, bare="links", needs="links")

    def measure(block: Block) -> tuple[order.LineOrder, Counter[str]]:
        found = order.measure_order(block, settings)
        return found, lines_read(block, skipped=len(block) + block.dropped - int(found.measured.sum()))

    if each:
        names = ["tau", "rho", *settings.share_names, "emission_rate"]
        results = map_blocks(measure, batches, rules, threads)
        tally = write_outputs(Output(format_each(names, found.each(), as_json), tally) for found, tally in results)
    else:
        totals, tally = order.no_totals(settings), Counter()

        def add_up(block: Block) -> tuple[Any, Counter[str]]:
            found, counts = measure(block)
            return found.totals(), counts

        totals = sum(count_lines(map_blocks(add_up, batches, rules, threads), tally), totals)
        summary = order.summarise(totals, settings) | {"skipped": tally["skipped"], "signature": settings.signature}
        if summary["unlinked"] == 1:
            logger.warning("no pair has links; run mr-align first")
        groups = order.by_length(totals, settings) if by_length else []
        write_summary(summary | ({"by_length": groups} if by_length and as_json else {}), as_json, decimals=4)
        if groups and not as_json:
            write(b"\n")
            write_table(groups, decimals=4)
    close_with(tally, *([f"{tally['skipped']:,} left out"] if tally["skipped"] else []))
