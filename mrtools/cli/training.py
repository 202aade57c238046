"""What the three trainers share: their options, and running one."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, counted, read_input, show_progress
from mrtools.runtime.notices import logger, no_progress
from mrtools.train.settings import PATIENCE, SIZES

if TYPE_CHECKING:
    from mrtools.train.loop import Outcome

_EXCLUSIVE = ("init", "size"), ("init", "vocab_from"), ("init", "vocab_size"), ("vocab_from", "vocab_size")

EPILOGUE = (
    "Without --dev, about 500 pairs of a corpus of 1,000 or more are held out. The model with the best dev BLEU is "
    "kept. A run that is killed resumes when you give the same command again. For several processes, name "
    "the files and put `torchrun --nproc-per-node N --no-python` in front."
)


class TrainingCommand(Filter):
    """Options that do not go together are refused while parsing, so that a recipe can try them without training."""

    def check_usage(self, given: dict[str, Any]) -> None:
        for first, second in _EXCLUSIVE:
            if given[first] and given[second]:
                raise click.UsageError(f"--{first} decides what --{second} would; give one of them".replace("_", "-"))
        several = "RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"
        inputs = [*(given["files"] or ["-"]), *given["dev"]]
        if inputs.count("-") > 1 or ("-" in inputs and several):
            raise click.UsageError("standard input can be read only once, and by one process; name a file")
        if several and (given["device"] or "").startswith("cuda:"):
            raise click.UsageError("each process takes its own GPU; give --device cuda, and set CUDA_VISIBLE_DEVICES")


unit = click.option(
    "--unit",
    type=click.Choice(["word", "piece"]),
    help="What k and the rate count; the paper counts subwords (piece). By default word, or the fine-tuned model's.",
)


def training_options(kind: str) -> Callable[[Any], Any]:
    folder, count = options.PATH, click.IntRange(1, 10**9)
    shared = [
        options.files,
        click.option(
            "-o", "--output", type=folder, default=f"models/{kind}", metavar="DIR", help="The model's folder."
        ),
        click.option(
            "--overwrite", is_flag=True, help="Replace a model in DIR, once the new one is finished. Never other files."
        ),
        click.option(
            "--dev",
            type=options.FILE,
            multiple=True,
            metavar="FILE",
            help="Pairs to choose the best model on. May be repeated.",
        ),
        click.option(
            "--size",
            type=click.Choice(list(SIZES)),
            help="By default compact; small from 100,000 pairs; base on a GPU from 500,000.",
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
            "--accumulate",
            type=click.IntRange(1, 4096),
            metavar="N",
            help="Accumulate gradients over N parts of a batch, to save memory.",
        ),
        click.option("--lr", type=options.number(1e-9, 1), metavar="X", help="The peak learning rate."),
        click.option("--dropout", type=options.number(0, 0.9), metavar="X", help="By default set by the size."),
        click.option(
            "--validate-every", type=count, metavar="N", help="Steps between validations; by default a tenth."
        ),
        click.option(
            "--patience",
            type=count,
            metavar="N",
            help=f"Stop after N validations without a gain; by default {PATIENCE}.",
        ),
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
    kind: Any, files: list[str], dev: list[str], device: str | None, on_error: Any, threads: int | None, **choices: Any
) -> None:
    batches, dev_batches = read_input(files), read_input(dev) if dev else None
    from mrtools.models.devices import choose_device
    from mrtools.stream.block import Rules
    from mrtools.train.distributed import Distributed
    from mrtools.train.run import Request, train

    distributed, request = Distributed(choose_device(device, threads)), Request(kind, **choices)
    if not distributed.is_main:
        logger.setLevel("ERROR")
    progress = show_progress if distributed.is_main else no_progress
    rules = Rules("train", "drop" if on_error == "pass" else on_error)  # there is no output to pass a line on to
    corpus, outcome = train(request, batches, dev_batches, distributed, rules, progress)
    distributed.close()
    held_out = [f"{corpus.tally['held_out']:,} held out"] if corpus.tally["held_out"] else []
    close_with(corpus.tally, *held_out, counted(outcome.step, "step"), _scores(outcome), f"saved in {request.output}")


def _scores(outcome: "Outcome") -> str:
    if outcome.best_bleu is None:
        return "no dev set"
    baselines = {"the starting model": outcome.start_bleu, "the unedited drafts": outcome.unedited_bleu}
    best, comparisons = round(outcome.best_bleu, 2), []
    for name, bleu in baselines.items():
        if bleu is not None:
            verdict = "better than" if best > round(bleu, 2) else "worse than" if best < round(bleu, 2) else "equal to"
            comparisons.append(f"{verdict} the {bleu:.2f} of {name}")
    beside = f" ({'; '.join(comparisons)})" if comparisons else ""
    return f"dev BLEU {best:.2f} at step {outcome.best_step:,}{beside}"
