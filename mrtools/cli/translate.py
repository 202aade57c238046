from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, counted, read_input, write_outputs


@click.command("mr-translate", Filter, short_help="translate, simultaneously or by whole sentences")
@options.files
@click.option(
    "--model",
    "folder",
    type=options.PATH,
    metavar="DIR",
    help="By default models/waitk, or with --beam models/nmt; if only one is there, that one.",
)
@click.option("-k", type=options.K, metavar="K", help="The source words to wait for, or inf. By default the model's.")
@click.option("--rate", type=options.RATE, metavar="R", help="Target words per source word. By default the model's.")
@click.option("--beam", type=click.IntRange(1, 100), default=1, metavar="N", help="Above 1, search whole sentences.")
@options.precision()
@options.device
@options.on_error
@options.neural_threads
def main(
    files: list[str],
    folder: Path | None,
    k: float | None,
    rate: Fraction | None,
    beam: int,
    precision: str,
    device: str | None,
    on_error: Any,
    threads: int | None,
) -> None:
    """Translate column 1, simultaneously or by whole sentences.

    Reads raw text or the stream from FILES or standard input, and writes the translation in column 2. What was there
    moves to mr:ref, as the reference for mr-score. For each word of the translation, mr:delays has the number of source
    words that had been read when it was complete.

    With -k, a model of mr-nmt-train does test-time wait-k: it takes each prefix of the source for a sentence.

    \b
    Examples:
      paste test.en test.ja | mr-translate -k 4 | mr-score
      mr-translate --model models/nmt --beam 5 train.tsv | cut -f1,2 > distilled.tsv
    """
    if beam > 1 and (rate or k not in (None, float("inf"))):
        raise click.UsageError("--beam reads the whole sentence first, so it takes neither -k nor --rate")
    if rate and k == float("inf"):
        raise click.UsageError("-k inf reads the whole sentence first, so it takes no --rate")
    batches = read_input(files)
    from mrtools.decode.stage import translate_stream
    from mrtools.decode.translator import Translator
    from mrtools.models import storage
    from mrtools.models.devices import choose_device
    from mrtools.models.input_checks import swap_check
    from mrtools.stream.block import Rules

    kinds: Any = ("nmt", "waitk") if beam > 1 else ("waitk", "nmt")
    usual = [Path("models", kind) for kind in kinds]
    folder = folder or next((path for path in usual if path.is_dir()), usual[0])
    model = storage.load(folder, choose_device(device, threads), kinds, precision)
    translator = Translator(model, None if beam > 1 else model.choose_k(k), beam, rate)
    rules, swaps = Rules("translate", on_error, bare="sentence"), swap_check(model.source, model.target, sides=1)
    tally = write_outputs(translate_stream(translator, batches, rules, swaps))
    close_with(tally, f"{counted(tally['words'], 'word')} written by {folder} at k={translator.k or 'inf'}")
