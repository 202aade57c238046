import re
from collections import Counter

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, read_input
from mrtools.cli.summary import write_summary


def _language(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}", text):
        raise ValueError
    return text.lower()


@click.command("mr-score", Filter, short_help="score translations: BLEU, chrF and latency")
@options.files
@click.option(
    "--lang",
    type=options.Value(_language, "the code of the target language alone, like ja"),
    metavar="CODE",
    help="ja, ko and zh have tokenisers of their own. By default the references' script decides.",
)
@click.option("--ref", type=options.FILE, metavar="FILE", help="References, one on each line, instead of mr:ref.")
@click.option(
    "--baseline",
    type=options.FILE,
    metavar="FILE",
    help="Another system's output: give the gain over it, by paired bootstrap.",
)
@options.as_json
@options.on_error
def main(
    files: list[str], lang: str | None, ref: str | None, baseline: str | None, as_json: bool, on_error: str
) -> None:
    """Score translations: sacreBLEU's BLEU and chrF, and the latencies AL, LAAL, AP and DAL in source words.

    Reads the output of mr-translate from FILES or standard input, or, with --ref, any translations as plain text. An
    empty translation is scored like any other. _low and _high are the ends of a 95% bootstrap interval.

    \b
    Examples:
      paste test.en test.ko | mr-translate -k 6 | mr-score --lang ko
      mr-score --baseline offline.tsv --json monotonic.tsv
    """
    if [*(files or ["-"]), ref, baseline].count("-") > 1:
        raise click.UsageError("standard input can be read only once")
    from mrtools.measure.system import System, read_references, summarise
    from mrtools.stream.block import Rules
    from mrtools.stream.reader import read_blocks

    # Dropping a line would put the files out of step.
    rules = Rules("score", "stop" if on_error == "stop" else "pass", bare="text")
    references = None if ref is None else read_references(read_blocks(read_input([ref]), Rules(bare="text")))
    other = None if baseline is None else System.read(read_blocks(read_input([baseline]), rules), references)
    system = System.read(read_blocks(read_input(files), rules), references)
    write_summary(summarise(system, lang, other), as_json, decimals=3)
    left_out = system.lines - len(system.hypotheses)
    close_with(Counter(read=system.lines), *([f"{left_out:,} blank or malformed, and left out"] if left_out else []))
