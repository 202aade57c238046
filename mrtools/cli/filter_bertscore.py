from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import click

from mrtools import __version__
from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, read_input, write_outputs

USUAL_MODEL = "bert-base-multilingual-cased"
_BATCH_BYTES = 1 << 18  # the vectors of so much text take about 200 MB


def _least(text: str) -> Fraction:
    if options.exact(text) > 1:
        raise ValueError
    return options.exact(text)


@click.command("mr-filter-bertscore", Filter, short_help="keep the candidates that still say what the original said")
@options.files
@click.option(
    "--model", metavar="NAME", help=f"An encoder on the Hugging Face hub or in a folder; by default {USUAL_MODEL}."
)
@click.option("--layer", type=click.IntRange(0), metavar="N", help="By default bert-score's choice for the model.")
@click.option(
    "--min", "least", type=options.Value(_least, "a number from 0 to 1"), metavar="X", help="Instead of the mean."
)
@click.option("--score-only", is_flag=True, help="Add mr:bertscore and drop nothing, for a shard.")
@click.option("--allow-repeats", is_flag=True, help="Keep candidates that repeat themselves, as the paper does.")
@options.precision()
@options.device
@options.on_error
@options.neural_threads
def main(
    files: list[str],
    model: str | None,
    layer: int | None,
    least: Fraction | None,
    score_only: bool,
    allow_repeats: bool,
    precision: str,
    device: str | None,
    on_error: Any,
    threads: int | None,
) -> None:
    """Score each target against its mr:ref by BERTScore's F1, and drop those under the mean of the changed pairs.

    Reads FILES or standard input, and writes the score as mr:bertscore. A line that has one keeps it, and then no model
    is loaded, unless you give --model, --layer or --score-only. Candidates that repeat words where the reference does
    not are dropped too, since BERTScore rewards them. Until the mean is known, lines wait in TMPDIR.

    \b
    Examples:
      mr-refine reordered.tsv | mr-filter-bertscore > monotonic.tsv
      mr-filter-bertscore --score-only shard1.tsv > scored1.tsv; mr-filter-bertscore scored*.tsv
    """
    if score_only and least is not None:
        raise click.UsageError("--score-only drops nothing, so it takes no --min")
    batches = read_input(files)
    from mrtools.filter.selection import mean_score, score_block, select
    from mrtools.stream.block import Rules
    from mrtools.stream.files import smaller
    from mrtools.stream.reader import read_blocks

    @cache
    def encoder() -> Any:
        from mrtools.filter.bertscore import load_encoder
        from mrtools.models.devices import choose_device

        return load_encoder(model or USUAL_MODEL, layer, choose_device(device, threads), precision)

    def score(candidates: Sequence[str], references: Sequence[str]) -> list[float | None]:
        from mrtools.filter.bertscore import f1_scores

        return f1_scores(encoder(), candidates, references)

    again = score_only or model is not None or layer is not None
    blocks = read_blocks(smaller(batches, _BATCH_BYTES), Rules("filter", on_error, needs="ref"))
    scored = (score_block(block, score, again) for block in blocks)
    tally = write_outputs(scored if score_only else select(scored, least, guard=not allow_repeats))
    results = [f"mean F1 {float(mean_score(tally)):.4f}"] if tally["scored"] else []
    if not score_only:
        results += f"{tally['kept']:,} kept", f"{tally['low']:,} too low", f"{tally['repeats']:,} repeating themselves"
        results += [f"{tally['unchanged']:,} more kept that were not reordered"] if tally["unchanged"] else []
    if encoder.cache_info().currsize:
        from mrtools.filter.bertscore import signature

        results.append(signature(encoder()))
    else:
        results.append(f"bertscore|scores:given|mrtools:{__version__}")
    close_with(tally, *results)
