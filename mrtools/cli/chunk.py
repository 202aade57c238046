from fractions import Fraction
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.options import COUNTS, CommaList
from mrtools.cli.pipes import close_with, read_input, write_outputs
from mrtools.runtime.notices import logger

_WAIT_K = "optimal", "phrase"
_MODES_OF = {"minima": ("align",), "sizes": ("fixed",), "ks": _WAIT_K, "break_costs": _WAIT_K, "rate": _WAIT_K}


def _minimum(text: str) -> tuple[int, int]:
    source, target = map(options.count, text.split("/") if "/" in text else [text, text])
    return source, target


_NUMBERS = CommaList(options.exact, "a number like 0.5 or 1/3")


@click.command("mr-chunk", Filter, short_help="cut linked sentence pairs into chunks")
@options.files
@click.option(
    "--mode",
    type=click.Choice(["phrase", "optimal", "align", "fixed"]),
    help="How to cut. By default phrase, or align if you give --min.",
)
@click.option(
    "--min",
    "minima",
    type=CommaList(_minimum, "two whole numbers from 1, like 2/3"),
    default="2/2",
    metavar="S/T,...",
    help="align: the fewest source and target words in a chunk.",
)
@click.option("--size", "sizes", type=COUNTS, default="4", metavar="K,...", help="fixed: source words in a chunk.")
@click.option("-k", "ks", type=options.KS, default="4", metavar="K,...", help="optimal, phrase: the k of wait-k.")
@click.option(
    "--break-cost",
    "break_costs",
    type=_NUMBERS,
    default="0.5",
    metavar="C,...",
    help="optimal, phrase: the cost of a break in the target, in guessed words.",
)
@click.option(
    "--rate",
    type=options.RATE_OR_AUTO,
    default="auto",
    metavar="R",
    help="optimal, phrase: target words per source word. auto is the corpus's, from mr-align, or else the pair's.",
)
@click.option("--no-pin", is_flag=True, help="Treat final punctuation as a word like any other, as the paper does.")
@options.subword("stay together")
@options.on_error
@options.threads
def main(
    files: list[str], mode: str | None, no_pin: bool, marker: str | None, on_error: Any, threads: int, **lists: Any
) -> None:
    """Cut linked sentence pairs into chunks, for mr-reorder.

    Reads "source TAB target TAB links" lines from FILES or standard input, and adds the tag mr:chunks. Mode phrase
    moves whole phrases where a wait-k model would have to guess, and reads best; optimal has the same aim, but moves
    any words; align makes chunks that no link leaves; fixed cuts the source every K words. Several settings, between
    commas, give as many adjacent lines for each pair, labelled in mr:variant.

    \b
    Examples:
      paste src tgt | mr-align | mr-chunk | mr-reorder
      mr-chunk -k 3 --break-cost 2 aligned.tsv | mr-reorder --changed
      mr-chunk --min 2/2,2/3,3/2,3/3 aligned.tsv | mr-reorder --changed --unique
      mr-chunk --mode fixed --size 4 aligned.bpe.tsv.gz
    """
    mode = mode or ("align" if options.was_given("minima") else "phrase")
    for option in click.get_current_context().command.params:
        wanted = _MODES_OF.get(option.name or "", (mode,))
        if mode not in wanted and options.was_given(option.name):
            raise click.UsageError(f"{option.opts[0]} needs --mode {' or '.join(wanted)}")
    settings = _settings(mode, **lists)
    from mrtools.chunk.chunking import chunk_block
    from mrtools.chunk.phrase import tagging_in_processes
    from mrtools.stream.block import Rules
    from mrtools.stream.reader import map_blocks

    rules = Rules("chunk", on_error, needs="links")
    with tagging_in_processes(settings, threads) as settings:
        outputs = map_blocks(lambda b: chunk_block(b, settings, not no_pin, marker), read_input(files), rules, threads)
        tally = write_outputs(outputs)
    if tally["chunked"] and tally["unlinked"] * len(settings) == tally["chunked"]:
        logger.warning("no pair has links; run mr-align first")
    unlinked = [f"{tally['unlinked']:,} without links"] if tally["unlinked"] else []
    close_with(tally, f"{tally['chunks'] / max(tally['chunked'], 1):.1f} chunks a pair", *unlinked)


def _settings(
    mode: str,
    minima: list[tuple[int, int]],
    sizes: list[int],
    ks: list[int],
    break_costs: list[Fraction],
    rate: Fraction | None,
) -> list[Any]:
    from mrtools.chunk.aware import Aware
    from mrtools.chunk.fixed import Fixed
    from mrtools.chunk.optimal import Optimal
    from mrtools.chunk.phrase import Phrase

    try:
        modes: dict[str, list[Any]] = {
            "align": [Aware(*minimum) for minimum in minima],
            "fixed": [Fixed(size) for size in sizes],
            "optimal": [Optimal(k, cost, rate) for k in ks for cost in break_costs],
            "phrase": [Phrase(k, cost, rate) for k in ks for cost in break_costs],
        }
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    if len(set(modes[mode])) < len(modes[mode]):
        raise click.UsageError("a setting is given twice")
    return modes[mode]
