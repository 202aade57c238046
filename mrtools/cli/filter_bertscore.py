from fractions import Fraction
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, read_input, write_outputs

USUAL_MODEL, USUAL_LAYER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 7
_SELECTING = "least", "least_fluency", "all_variants", "allow_repeats", "allow_content_changes"
_SCORING = "model", "layer", "least", "score_only", "mean_of_all", "precision", "device"


def _least(text: str) -> Fraction:
    if options.exact(text) > 1:
        raise ValueError
    return options.exact(text)


@click.command("mr-filter-bertscore", Filter, short_help="keep the candidates that still say what the original said")
@options.files
@click.option(
    "--model",
    metavar="NAME",
    help=f"An encoder on the Hugging Face hub or in a folder; by default {USUAL_MODEL}. bert-score's own default,"
    " bert-base-multilingual-cased, is slower.",
)
@click.option(
    "--layer",
    type=click.IntRange(0),
    metavar="N",
    help=f"By default {USUAL_LAYER}; with --model, bert-score's choice for it, or else three quarters of its depth.",
)
@click.option(
    "--min",
    "least",
    type=options.Value(_least, "a number from 0 to 1"),
    metavar="X",
    help="Keep scores from X, instead of from the mean.",
)
@click.option(
    "--min-fluency",
    "least_fluency",
    type=options.Value(_least, "a number from 0 to 1"),
    default="0.5",
    metavar="X",
    help="Keep candidates whose mr:fluency is at least X. The paper has no such test, which is 0.",
)
@click.option(
    "--no-bertscore",
    is_flag=True,
    help="Load no encoder, and let the other tests decide. This is much faster; use it with --min-fluency 0.8.",
)
@click.option("--score-only", is_flag=True, help="Add mr:bertscore and mr:fluency, and drop nothing, for a shard.")
@click.option("--all-variants", is_flag=True, help="Keep each variant of a pair that passes, as the paper does.")
@click.option("--allow-repeats", is_flag=True, help="Keep candidates that repeat themselves, as the paper does.")
@click.option(
    "--allow-content-changes", is_flag=True, help="Keep candidates that lose or gain a word, as the paper does."
)
@click.option(
    "--mean-of-all", is_flag=True, help="Count the pairs that were not reordered in the mean, as the paper does."
)
@options.precision(int8=True, auto="int8 on a CPU with AVX2 but no bfloat16, else bfloat16 where that is faster")
@options.device
@options.on_error
@options.neural_threads
def main(
    files: list[str],
    model: str | None,
    layer: int | None,
    least: Fraction | None,
    least_fluency: Fraction,
    no_bertscore: bool,
    score_only: bool,
    all_variants: bool,
    allow_repeats: bool,
    allow_content_changes: bool,
    mean_of_all: bool,
    precision: str,
    device: str | None,
    on_error: Any,
    threads: int | None,
) -> None:
    """Score each target against its mr:ref by BERTScore's F1, and drop those under the mean of the reordered pairs.

    Reads FILES or standard input, and writes the score as mr:bertscore. A line that has one keeps it, and then no model
    is loaded, unless you give --model, --layer or --score-only. Candidates are dropped too if they repeat
    themselves, have lost or gained a content word, a number or a negation, or are hard to read by mr:fluency. Of a
    pair's variants, the one that reads best is kept. Until the mean is known, lines wait in TMPDIR.

    \b
    Examples:
      mr-refine reordered.tsv | mr-filter-bertscore > monotonic.tsv
      mr-refine reordered.tsv | mr-filter-bertscore --no-bertscore --min-fluency 0.8 > monotonic.tsv
      mr-filter-bertscore --score-only shard1.tsv > scored1.tsv; mr-filter-bertscore scored*.tsv
    """
    for option in click.get_current_context().command.params:
        if no_bertscore and option.name in _SCORING and options.was_given(option.name):
            raise click.UsageError(f"--no-bertscore loads no encoder, so it takes no {option.opts[0]}")
        if score_only and option.name in _SELECTING and options.was_given(option.name):
            raise click.UsageError(f"--score-only drops nothing, so it takes no {option.opts[0]}")
    if mean_of_all and least is not None:
        raise click.UsageError("--min replaces the mean, so it takes no --mean-of-all")
    batches = read_input(files)
    from mrtools.filter.content import ContentGuard
    from mrtools.filter.repeats import RepeatGuard
    from mrtools.filter.scorers import BertScore
    from mrtools.filter.selection import EmptyGuard, FluencyGuard, Guard, ScoreGuard
    from mrtools.filter.stage import StreamFilter
    from mrtools.filter.variants import WORSE
    from mrtools.runtime.parallel import allowed_threads
    from mrtools.stream.block import Rules

    again = score_only or model is not None or layer is not None
    layer = USUAL_LAYER if layer is None and not model else layer
    scorer = None if no_bertscore else BertScore(model or USUAL_MODEL, layer, precision, device, threads)
    guards: list[Guard] = [] if scorer else [EmptyGuard()]
    guards += [] if allow_repeats else [RepeatGuard()]
    guards += [] if allow_content_changes else [ContentGuard()]
    guards += [FluencyGuard(least_fluency)] if least_fluency else []
    stage = StreamFilter(scorer, guards, again, mean_of_all, all_variants, threads or allowed_threads())
    rules = Rules("filter", on_error, needs="ref")
    tally = write_outputs(stage.score(batches, rules) if score_only else stage.select(batches, rules, least))
    results = [] if stage.mean is None or no_bertscore else [f"mean F1 {float(stage.mean):.4f}"]
    if not score_only:
        tests = [ScoreGuard.name] * bool(scorer) + [guard.name for guard in guards]
        results += (f"{tally[verdict]:,} {verdict}" for verdict in ("kept", *tests))
        results += [f"{tally[WORSE]:,} {WORSE}"] if tally[WORSE] else []
        results += [f"{tally['unchanged']:,} more kept that were not reordered"] if tally["unchanged"] else []
    close_with(tally, *results, scorer.signature if scorer else "")
