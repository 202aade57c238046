"""What the three trainers share: their options, and running one."""

import os
from collections.abc import Callable
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.pipes import close_with, counted, read_input, show_progress
from mrtools.notices import logger, no_progress
from mrtools.train.settings import SIZES

EPILOGUE = (
    "Without --dev, about 500 pairs of a corpus of 1,000 or more are held out. The model with the best dev BLEU is "
    "kept. A run that is killed goes on where it was when you give the same command again. For several processes, name "
    "the files and put `torchrun --nproc-per-node N --no-python` in front."
)


def training_options(kind: str) -> Callable[[Any], Any]:
    folder, count = options.PATH, click.IntRange(1, 10**9)
    shared = [
        options.files,
        click.option(
            "-o", "--output", type=folder, default=f"models/{kind}", metavar="DIR", help="The model's folder."
        ),
        click.option("--overwrite", is_flag=True, help="Replace a model in DIR, once the new one is finished."),
        click.option("--dev", type=options.FILE, metavar="FILE", help="Pairs to choose the best model on."),
        click.option(
            "--size", type=click.Choice(list(SIZES)), help="By default small; base on a GPU from 500,000 pairs."
        ),
        click.option(
            "--init", type=folder, metavar="DIR", help="Fine-tune this model, with its size and vocabularies."
        ),
        click.option("--vocab-from", type=folder, metavar="DIR", help="Take this model's vocabularies."),
        click.option(
            "--vocab-size", type=click.IntRange(1, 250_000), metavar="N", help="By default set by the corpus."
        ),
        click.option("--steps", type=count, metavar="N", help="Updates. By default set by the corpus and the size."),
        click.option("--batch-tokens", type=count, metavar="N", help="Tokens in an update, over all processes."),
        click.option(
            "--accumulate", type=click.IntRange(1, 4096), metavar="N", help="Take a batch in N parts, to save memory."
        ),
        click.option("--lr", type=options.number(1e-9, 1), metavar="X", help="The highest learning rate."),
        click.option("--dropout", type=options.number(0, 0.9), metavar="X", help="By default set by the size."),
        click.option(
            "--validate-every", type=count, metavar="N", help="Steps between validations; by default a tenth."
        ),
        click.option("--patience", type=count, default=4, metavar="N", help="Stop after N validations without a gain."),
        click.option(
            "--seed", type=click.IntRange(0, 2**63 - 1), default=1, metavar="N", help="For weights and batches."
        ),
        options.precision("auto"),
        options.device,
        options.on_error,
        options.neural_threads,
    ]

    def decorate(command: Any) -> Any:
        for option in reversed(shared):
            command = option(command)
        return command

    return decorate


def run_training(
    kind: Any, files: list[str], dev: str | None, device: str | None, on_error: Any, threads: int | None, **choices: Any
) -> None:
    for first, second in ("init", "size"), ("init", "vocab_from"), ("init", "vocab_size"), ("vocab_from", "vocab_size"):
        if choices[first] and choices[second]:
            raise click.UsageError(f"--{first} decides what --{second} would; give one of them".replace("_", "-"))
    inputs = [*(files or ["-"]), dev]
    if inputs.count("-") > 1 or ("-" in inputs and os.environ.get("WORLD_SIZE", "1") != "1"):
        raise click.UsageError("standard input can be read only once, and by one process; name a file")
    batches, dev_batches = read_input(files), None if dev is None else read_input([dev])
    from mrtools.models.devices import choose_device
    from mrtools.stream.block import Rules
    from mrtools.train.job import Request, train
    from mrtools.train.team import Team

    team, request = Team(choose_device(device, threads)), Request(kind, **choices)
    if not team.leads:
        logger.setLevel("ERROR")
    progress = show_progress if team.leads else no_progress
    corpus, standing = train(request, batches, dev_batches, team, Rules("train", on_error), progress)
    held_out = [f"{corpus.tally['held_out']:,} held out"] if corpus.tally["held_out"] else []
    best = (
        "no dev set"
        if standing.best_bleu is None
        else f"dev BLEU {standing.best_bleu:.2f} at step {standing.best_step:,}"
    )
    close_with(corpus.tally, *held_out, counted(standing.step, "step"), best, f"saved in {request.output}")
