from typing import Any

import click

from mrtools.cli.training import EPILOGUE, TrainingCommand, run_training, training_options


@click.command(
    "mr-nat-train", TrainingCommand, short_help="train the Levenshtein model that mr-refine uses", epilog=EPILOGUE
)
@click.option(
    "--noise",
    type=click.Choice(["faults", "fairseq"]),
    default="faults",
    help="What it learns to correct: the errors of reordered targets, or, as in the paper, fairseq's random deletions.",
)
@click.option("--portable", is_flag=True, help="Keep to fairseq's network, so that it can be exported. Learns slower.")
@training_options("nat")
def main(**choices: Any) -> None:
    """Train a Levenshtein transformer, which refines a target by deleting and inserting, on "source TAB target" lines.

    Reads the original corpus, or one distilled by mr-translate --beam 5, from FILES or standard input. Its dev BLEU is
    that of noisy dev targets after one round of edits, and the closing line compares it with that of no edits. It
    learns faster from --init with a translation model.

    \b
    Examples:
      paste train.en train.ja | mr-nat-train --init models/waitk
      mr-translate --beam 5 train.tsv | mr-nat-train --noise fairseq --vocab-from models/waitk
    """
    run_training("nat", **choices)
