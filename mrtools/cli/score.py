import re
from collections import Counter

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, if_any, read_input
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
@click.option(
    "--ref",
    "refs",
    type=options.FILE,
    multiple=True,
    metavar="FILE",
    help="References, instead of mr:ref. Repeat it for several, or put tabs between them. Of pairs, the targets count.",
)
@click.option(
    "--baseline",
    type=options.FILE,
    metavar="FILE",
    help="Another system's output: give the gain over it, by paired bootstrap.",
)
@options.as_json
@options.on_error
def main(
    files: list[str], lang: str | None, refs: list[str], baseline: str | None, as_json: bool, on_error: str
) -> None:
    """Score translations: sacreBLEU's BLEU and chrF, and the latencies AL, LAAL, AP and DAL in source words.

    Reads the output of mr-translate or SimulEval's instances.log from FILES or standard input. With --ref it also reads
    translations as plain text. Subwords are joined and the text is put in Unicode's NFC first. An empty translation is
    scored like any other. _low and _high are the ends of a 95% bootstrap interval.

    \b
    Examples:
      paste test.en test.ko | mr-translate -k 6 | mr-score --lang ko
      mr-score --baseline offline.tsv --json monotonic.tsv
      mr-score --ref first.de --ref second.de output.de
    """
    if [*(files or ["-"]), *refs, baseline].count("-") > 1:
        raise click.UsageError("standard input can be read only once")
    outputs = [read_input(files), *([] if baseline is None else [read_input([baseline])])]
    references = [read_input([path]) for path in refs]
    from mrtools.measure.system import read_systems, summarise

    system, *other = read_systems(outputs, references, on_error)
    write_summary(summarise(system, lang, *other), as_json, decimals=3)
    left_out = system.lines - len(system.hypotheses)
    close_with(Counter(read=system.lines), if_any(left_out, "blank or malformed, and left out"))
