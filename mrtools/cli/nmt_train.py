from typing import Any

import click

from mrtools.cli.training import EPILOGUE, TrainingCommand, run_training, training_options, unit


@click.command("mr-nmt-train", TrainingCommand, short_help="train a full-sentence translation model", epilog=EPILOGUE)
@unit
@training_options("nmt")
def main(**choices: Any) -> None:
    """Train a full-sentence model, whose encoder reads both ways, on "source TAB target" lines.

    Reads FILES or standard input, and learns its own subword vocabularies. This is the teacher that mr-translate
    distils a corpus with.

    \b
    Examples:
      paste train.en train.ja | mr-nmt-train --dev dev.tsv
      mr-nmt-train --size big -o models/teacher train.tsv.gz
    """
    run_training("nmt", **choices)
