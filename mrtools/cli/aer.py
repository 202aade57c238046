from collections import Counter

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, read_input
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
    from mrtools.measure.aer import score, signature
    from mrtools.stream.block import Rules
    from mrtools.stream.checks.malformed import GOLD_STAGE
    from mrtools.stream.reader import read_blocks

    def rules(stage: str, base: int) -> Rules:
        # Dropping a line would put the two files out of step.
        return Rules(stage, "stop" if on_error == "stop" else "pass", bare="links", needs="links", base=base)

    base = int(one_based)
    gold_blocks = read_blocks(read_input([gold]), rules(GOLD_STAGE, base))
    result = score(gold_blocks, read_blocks(read_input(files), rules("aer", 0), threads))
    measures = {"aer": result.aer, "precision": result.precision, "recall": result.recall}
    facts = {"pairs": result.pairs, "skipped": result.skipped, "signature": signature(base)}
    write_summary(measures | facts, as_json, decimals=2)
    left_out = [f"{result.skipped:,} left out"] if result.skipped else []
    after = [f"{result.unscored:,} after the gold pairs"] if result.unscored else []
    tally = Counter(read=result.pairs + result.skipped + result.unscored)
    close_with(tally, f"{result.pairs:,} scored", *left_out, *after)
