from collections import Counter
from fractions import Fraction
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, count_lines, if_any, read_input, write, write_outputs
from mrtools.cli.summary import format_each, write_summary, write_table


@click.command("mr-tau", Filter, short_help="measure how far the word orders of linked pairs differ")
@options.files
@click.option(
    "-k", "ks", type=options.KS, default="4,6,8,10", metavar="K,...", help="The k of each k-AR; 1-10 is a range."
)
@options.rate("1")
@options.ties
@click.option("--by-length", is_flag=True, help="Also give the measures for groups of source lengths.")
@options.each
@options.as_json
@options.on_error
@options.threads
def main(
    files: list[str],
    ks: list[int],
    rate: Fraction | None,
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
    k_ar_K is the fraction of target words that wait-K must guess, unlinked the fraction without a link, and
    emission_rate is target words per source word; these three need the text.

    --each prints tau, rho, each k-AR, unlinked and emission_rate, between tabs, with NA where one is undefined.

    --rate auto takes the emission rate of the whole input. With --each it takes the line's mr:rate tag, or else the
    rate of the pair itself.

    Tau is too high if it is measured with the links that were used to reorder. Realign with mr-align --encoder first.

    \b
    Examples:
      paste train.en train.ja | mr-align | mr-tau --by-length
      mr-tau --each aligned.tsv | cut -f1 | paste - aligned.tsv | grep -v ^NA | sort -g | head
    """
    if each and by_length:
        raise click.UsageError("--each prints no summary, so it cannot be given with --by-length")
    batches = read_input(files)
    from mrtools.measure import order
    from mrtools.stream.output import Output

    settings, tally = order.Settings(tuple(ks), rate, ties), Counter[str]()
    if each:
        scores = order.measure_stream(batches, settings, order.LineOrder.each, on_error, threads)
        tally = write_outputs(Output(format_each(settings.each_names, own, as_json), counts) for own, counts in scores)
    else:
        parts = order.measure_stream(batches, settings, order.LineOrder.totals, on_error, threads)
        totals = order.Totals.add_up(count_lines(parts, tally))
        summary = order.signed_summary(totals, settings, tally["skipped"])
        groups = order.by_length(totals, settings) if by_length else []
        write_summary(summary | ({"by_length": groups} if by_length and as_json else {}), as_json, decimals=4)
        if groups and not as_json:
            write(b"\n")
            write_table(groups, decimals=4)
    close_with(tally, if_any(tally["skipped"], "left out"))
