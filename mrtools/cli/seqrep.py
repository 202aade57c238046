from collections import Counter
from functools import partial
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, count_lines, read_input, write_outputs
from mrtools.cli.summary import format_each, write_summary
from mrtools.runtime.notices import logger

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
    """Measure how much sentences repeat themselves: seq-rep-n, the share of n-grams that a sentence has had before.

    Reads plain text, or any stage's stream, from FILES or standard input, and prints the mean over the sentences.
    Sentences shorter than n, and lines tagged mr:skip, are left out and counted. Text without spaces is first split as
    by mr-tokenize.

    --each prints a value for each n, between tabs, with NA where it is undefined.

    \b
    Examples:
      mr-seqrep translations.txt
      mr-seqrep --column ref -n 1,2 --json refined.tsv
    """
    batches = read_input(files)
    from mrtools.measure.means import Mean, Scores, moments
    from mrtools.measure.repetition import seq_rep, signature
    from mrtools.stream.block import Block, Rules
    from mrtools.stream.column import Column
    from mrtools.stream.lines import Lines
    from mrtools.stream.output import Output, lines_read
    from mrtools.stream.reader import map_blocks
    from mrtools.stream.tokens import split_tokens
    from mrtools.text.respace import respace_column
    from mrtools.text.unsegmented import unsegmented_rows
    from mrtools.text.words import tokenize

    def text_of(lines: Lines) -> Column:
        return lines.field(column) if column else lines.text

    orders = list(dict.fromkeys(orders))
    names = [f"seq_rep_{n}" for n in orders]

    def measure(block: Block) -> tuple[Scores, Counter[str]]:
        text = text_of(block.lines).only(~block.skipped)
        raw = unsegmented_rows(text, ~block.skipped)
        scores = seq_rep(split_tokens(respace_column(text, raw, tokenize)), orders)
        return scores, lines_read(block, skipped=int(block.skipped.sum()) + block.dropped, segmented=int(raw.sum()))

    results = map_blocks(measure, batches, Rules("seqrep", on_error, bare="sentence"), threads)
    if each:
        tally = write_outputs(Output(format_each(names, scores.T, as_json), tally) for scores, tally in results)
    else:
        tally = Counter()
        sums = sum(moments(scores).sum(axis=2) for scores in count_lines(results, tally))
        means = [Mean(0, 0, 0)] * len(orders) if isinstance(sums, int) else [Mean(*row) for row in sums.T.tolist()]
        sentences = tally["read"] - tally["skipped"]
        summary: dict[str, object] = {name: mean.value for name, mean in zip(names, means, strict=True)}
        if column and sentences and orders[0] == 1 and not means[0].size:
            logger.warning(f"no line has text in the field {column}")
        summary |= {"sentences": sentences, "skipped": tally["skipped"]}
        summary |= {f"shorter_than_{n}": sentences - mean.size for n, mean in zip(orders, means, strict=True)}
        write_summary(summary | {"signature": signature(tally["segmented"] > 0)}, as_json, decimals=4)
    close_with(tally, *([f"{tally['skipped']:,} left out"] if tally["skipped"] else []))
