from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.training import EPILOGUE, TrainingCommand, run_training, training_options, unit


def _ks(text: str) -> list[int | None]:
    return [None] if text == "inf" else list(options.span(text, most=1000))


@click.command("mr-waitk-train", TrainingCommand, short_help="train a simultaneous translation model", epilog=EPILOGUE)
@click.option(
    "-k",
    "ks",
    type=options.CommaList(_ks, "a number from 1 to 1000, a range like 2-8, or inf"),
    default="1-10,inf",
    metavar="K,K-K,inf",
    help="The source words to wait for. Of several, each sentence draws one.",
)
@click.option("--rate", type=options.RATE, metavar="R", help="Target words per source word. By default the corpus's.")
@unit
@training_options("waitk")
def main(ks: list[list[int | None]], **choices: Any) -> None:
    """Train a wait-k model, whose encoder reads from left to right, on "source TAB target" lines.

    Reads FILES or standard input, and learns its own subword vocabularies. A model trained on several k serves every
    latency; -k inf alone gives a unidirectional full-sentence model.

    \b
    Examples:
      paste train.en train.ja | mr-waitk-train -k 6
      mr-waitk-train --init models/waitk --dev dev.tsv -o models/monotonic monotonic.tsv
    """
    run_training("waitk", ks=tuple(dict.fromkeys(k for group in ks for k in group)), **choices)
