from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, counted, if_any, read_input, write_outputs
from mrtools.runtime.notices import logger


def _text(text: str) -> str:
    if not text.encode():  # which also refuses an argument that is not UTF-8
        raise ValueError
    return text


_NAMES = options.CommaList(_text, "a name")


@click.command("mr-export", Filter, short_help="write natural text, JSON lines or read/write turns for other trainers")
@options.files
@click.option(
    "--format",
    "kind",
    type=click.Choice(["text", "jsonl", "chat", "east"], case_sensitive=False),
    required=True,
    help="The format of the output.",
)
@click.option(
    "--turn-words",
    "sizes",
    type=options.KS,
    default="1",
    metavar="N,...",
    help="The fewest source words in a turn. Each size gives a record of its own.",
)
@click.option("--split-phrases", is_flag=True, help="Let a turn end inside a phrase. This needs no tagger.")
@click.option(
    "--system",
    type=options.Value(_text, "text"),
    metavar="TEXT",
    help="chat: a system message. {latency} and {turn_words} in it are filled in.",
)
@click.option("--languages", type=_NAMES, metavar="A,B", help="east: their names, such as English,Chinese.")
@click.option(
    "--latency",
    "latencies",
    type=_NAMES,
    metavar="NAME,...",
    help="chat, east: a name for each size. By default low, medium or high.",
)
@options.subword("are joined")
@options.on_error
@options.threads
def main(
    files: list[str],
    kind: Any,
    sizes: list[int],
    split_phrases: bool,
    system: str | None,
    languages: list[str] | None,
    latencies: list[str] | None,
    marker: str | None,
    on_error: Any,
    threads: int,
) -> None:
    """Write sentence pairs as natural text, for other trainers.

    Reads FILES or standard input, from any stage. text is source and target as people write them. jsonl has all that
    a line holds, and mr-import reads it back. chat has "messages" in which the user gives some source and the
    assistant translates it, as TRL reads them. east is the input of EAST's prepare_train_data.py.

    Turns follow the links: no word is written before its source has been read, and no turn ends inside a phrase.
    The turns of a pair join up to its text exactly. chat and east leave out pairs with an empty side.

    \b
    Examples:
      paste src tgt | mr-align | mr-chunk | mr-reorder | mr-export --format chat >train.jsonl
      mr-export --format east --languages English,Chinese --turn-words 2,4,8 aligned.tsv
      mr-export --format jsonl refined.tsv | mr-import --from jsonl
    """
    if system and kind != "chat":
        raise click.UsageError("--system needs --format chat")
    if languages and (kind != "east" or len(languages) != 2):
        raise click.UsageError("--languages needs --format east and two names, such as English,Chinese")
    if latencies and kind != "east" and "{latency}" not in (system or ""):
        raise click.UsageError("--latency needs --format east, or {latency} in --system")
    if latencies and len(latencies) != len(sizes):
        raise click.UsageError("--latency needs one name for each size in --turn-words")
    if kind == "east" and not languages:
        logger.warning(
            "EAST's prompt and spacing depend on the languages; name them, as in --languages English,Chinese"
        )
    from mrtools.exchange.exporting import Export, export_stream

    export = Export(kind, sizes, latencies or (), languages or Export.languages, system, not split_phrases, marker)
    tally = write_outputs(export_stream(read_input(files), export, on_error, threads))
    records = tally["records"]
    if export.for_training and 0 < records == tally["unlinked"] * len(sizes):
        logger.warning("no pair has links, so each is one turn; run mr-align first")
    close_with(
        tally,
        counted(records, "record"),
        f"{1 + tally['cuts'] / records:.1f} turns a record" if records and kind != "text" else "",
        if_any(tally["unlinked"], "without links"),
        if_any(tally["left_out"], "left out as empty or malformed"),
    )
