import os
from functools import partial
from pathlib import Path
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, counted, read_input, show_progress, write_outputs

_SIDES = {"auto": None, "source": (True, False), "target": (False, True), "both": (True, True), "none": (False, False)}


@click.command("mr-align", Filter, short_help="link the words of sentence pairs")
@options.files
@click.option("--save", type=options.PATH, metavar="FILE", help="Also write the trained aligner to FILE.")
@click.option("--model", type=options.PATH, metavar="FILE", help="Apply a saved aligner, in constant memory.")
@click.option("--score", is_flag=True, help="Add the tag mr:fit: how well the two sides translate each other.")
@click.option("--encoder", metavar="NAME", help="Use a multilingual encoder, from the Hugging Face hub or a folder.")
@click.option(
    "--layers",
    type=options.CommaList(partial(options.count, least=0), "a layer's number"),
    metavar="N,...",
    help="The encoder's layers to compare words in. By default 5 and 8 of 12, scaled to the encoder's depth.",
)
@options.precision()
@options.device
@click.option("--segment", type=click.Choice(list(_SIDES)), default="auto", help="The sides to split into words first.")
@options.on_error
@options.threads
def main(
    files: list[str],
    save: Path | None,
    model: Path | None,
    score: bool,
    encoder: str | None,
    layers: list[int] | None,
    precision: str,
    device: str | None,
    segment: str,
    on_error: Any,
    threads: int,
) -> None:
    """Link the words of sentence pairs, learning from the pairs themselves.

    Reads "source TAB target" lines from FILES or standard input, and writes them with symmetric links in column 3, as
    0-based s-t pairs. Text with spaces keeps its tokens. Japanese, Chinese and Thai are segmented into words
    automatically. A pair with an empty side, or with over 1,000 tokens on one, is copied and tagged mr:skip. The tag
    mr:rate records the corpus's target words per source word.

    Training keeps a copy of the input in TMPDIR. On the training corpus, --model gives the same output as training.

    --score helps to find noisy pairs. Its tag mr:fit lies between 0 and 1, and higher is better. mr-report lists the
    pairs with the lowest values.

    A test set or a small corpus gets better links from --encoder, which learns nothing and is far slower. With --model
    as well, the two aligners are combined, which is better still.

    \b
    Examples:
      paste train.en train.ja | mr-align --save enja.aligner > train.tsv
      paste dev.en dev.ja | mr-align --model enja.aligner | cut -f3
      paste train.en train.ja | mr-align --score | mr-report -o noise.html
      paste test.en test.ja | mr-align --encoder sentence-transformers/LaBSE
    """
    if save and (model or encoder is not None):
        raise click.UsageError(f"--save is for training, and --{'model' if model else 'encoder'} does not train")
    if score and encoder is not None:
        raise click.UsageError("--score does not use an encoder; pipe mr-align --score into mr-align --encoder")
    if encoder is None and (layers or device or precision != "float32"):
        raise click.UsageError("--layers, --precision and --device need --encoder")
    if save and (save == Path("-") or (save.exists() and os.path.samestat(save.stat(), os.fstat(1)))):
        raise click.UsageError("--save needs a file name of its own: standard output is for the aligned pairs")
    batches = read_input(files)
    from mrtools.align import storage
    from mrtools.align.aligner import ScoringAligner
    from mrtools.align.jobs import align_stream, learn_and_align
    from mrtools.stream.block import Rules

    rules = Rules("align", on_error)
    if encoder is not None:
        from mrtools.align.encoder import EncoderAligner, usual_layers
        from mrtools.models.devices import choose_device
        from mrtools.models.pretrained import Encoder

        learnt, place = storage.load(model) if model else None, choose_device(device, threads)
        neural = EncoderAligner(Encoder(encoder, lambda depth: layers or usual_layers(depth), place, precision), learnt)
        outputs = neural.align_stream(batches, rules, _SIDES[segment])
    elif model:
        saved = storage.load(model)
        outputs = align_stream(ScoringAligner(saved) if score else saved, batches, rules, threads, _SIDES[segment])
    else:
        if save:
            storage.check_destination(save)
        aligner, outputs = learn_and_align(batches, rules, threads, _SIDES[segment], show_progress, score)
        if save:
            storage.save(aligner, save)
    tally = write_outputs(outputs)
    close_with(tally, counted(tally["links"], "link"))
