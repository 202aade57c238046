from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, counted, read_input, write_outputs

_BATCH_BYTES = 1 << 18


@click.command("mr-translate", Filter, short_help="translate, simultaneously or by whole sentences")
@options.files
@click.option(
    "--model",
    "folder",
    type=options.PATH,
    metavar="DIR",
    help="By default models/waitk, or with --beam models/nmt; if only one is there, that one.",
)
@click.option(
    "-k", type=options.K, metavar="K", help="The source subwords to wait for, or inf. By default the model's."
)
@click.option(
    "--rate", type=options.RATE, metavar="R", help="Target subwords per source subword. By default the model's."
)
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

    Reads plain text or the stream from FILES or standard input, and writes the translation in column 2. What was there
    moves to mr:ref, for mr-score. mr:delays has the source words read when each word was complete.

    With -k, a model of mr-nmt-train does test-time wait-k: it takes each prefix of the source for a sentence.

    \b
    Examples:
      paste test.en test.ja | mr-translate -k 4 | mr-score
      mr-translate --model models/nmt --beam 5 train.tsv | cut -f1,2 > distilled.tsv
    """
    if beam > 1 and k not in (None, float("inf")):
        raise click.UsageError("--beam needs the whole sentence, so it cannot wait for -k subwords")
    batches = read_input(files)
    from mrtools.decode.translator import Translator
    from mrtools.models import storage
    from mrtools.models.devices import choose_device
    from mrtools.stream.block import Rules
    from mrtools.stream.files import smaller
    from mrtools.stream.reader import read_blocks

    kinds: Any = ("nmt", "waitk") if beam > 1 else ("waitk", "nmt")
    usual = [Path("models", kind) for kind in kinds]
    folder = folder or next((path for path in usual if path.is_dir()), usual[0])
    model = storage.load(folder, choose_device(device, threads), kinds, precision)
    translator = Translator(model, None if beam > 1 else model.choose_k(k), beam, rate)
    blocks = read_blocks(smaller(batches, _BATCH_BYTES), Rules("translate", on_error, bare="sentence"))
    tally = write_outputs(map(translator.translate_block, blocks))
    close_with(tally, f"{counted(tally['words'], 'word')} written by {folder} at k={translator.k or 'inf'}")
