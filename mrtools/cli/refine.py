from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, counted, read_input, write_outputs
from mrtools.runtime.notices import escape_controls, logger

_PREFIXES = options.CommaList(lambda text: ("fixed", "free")[("fixed", "free").index(text)], "fixed or free")


@click.command("mr-refine", Filter, short_help="refine reordered targets with a Levenshtein model")
@options.files
@click.option("--nat", type=options.PATH, default="models/nat", metavar="DIR", help="A model of mr-nat-train.")
@click.option(
    "--at",
    type=options.PATH,
    default="models/waitk",
    metavar="DIR",
    help="The autoregressive model that --alpha weighs.",
)
@click.option(
    "--alpha",
    type=options.number(0, 1),
    default="0",
    metavar="A",
    help="The weight of --at in choosing each inserted subword.",
)
@click.option("--at-k", type=options.K, metavar="K", help="The k of --at, or inf. By default the model's.")
@click.option(
    "--prefix",
    "prefixes",
    type=_PREFIXES,
    default="fixed",
    metavar="fixed|free,...",
    help="Whether what earlier steps wrote stays, or may be edited. Both give two lines for each line.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="Rounds of editing for each chunk. fairseq's max_iter N is N + 1 rounds.",
)
@click.option("--allow-content-changes", is_flag=True, help="Let the model drop and add any word, as the paper does.")
@click.option("--unique", is_flag=True, help="Keep one of each distinct target among a pair's variants.")
@click.option("--trace", is_flag=True, help="Show every step on standard error.")
@options.precision()
@options.device
@options.on_error
@options.neural_threads
def main(
    files: list[str],
    nat: Path,
    at: Path,
    alpha: float,
    at_k: float | None,
    prefixes: list[Any],
    rounds: int,
    allow_content_changes: bool,
    unique: bool,
    trace: bool,
    precision: str,
    device: str | None,
    on_error: Any,
    threads: int | None,
) -> None:
    """Refine reordered targets, chunk by chunk, with a Levenshtein model that sees no source past the current chunk.

    Reads the stream of mr-reorder from FILES or standard input; a pair without mr:chunks is one chunk. Only endings,
    particles, connectives and commas change: an edit that drops or adds a content word, a number or a negation is
    undone. Words keep their links and chunks, and what is not edited comes back byte for byte.

    \b
    Examples:
      mr-chunk aligned.tsv | mr-reorder --changed | mr-refine | mr-filter-bertscore
      mr-refine --alpha 0.25 --prefix fixed,free --device cuda reordered.tsv
    """
    if len(set(prefixes)) < len(prefixes):
        raise click.UsageError("a setting is given twice")
    if not alpha and (at_k or click.get_current_context().get_parameter_source("at") != ParameterSource.DEFAULT):
        logger.warning("--at and --at-k have no effect at --alpha 0")
    batches = read_input(files)
    from mrtools.models import storage
    from mrtools.models.devices import choose_device
    from mrtools.models.input_checks import swap_check
    from mrtools.refine.editor import Editor
    from mrtools.refine.fusion import AutoregressiveFusion
    from mrtools.refine.levenshtein import LevenshteinRefiner
    from mrtools.refine.stage import refine_stream
    from mrtools.stream.block import Rules

    def show(step: str) -> None:
        click.echo(escape_controls(step).encode(), err=True)

    model = storage.load(nat, choose_device(device, threads), ("nat",), precision)
    fusion = AutoregressiveFusion.load(at, model, alpha, at_k, precision) if alpha else None
    refiner = LevenshteinRefiner(
        Editor(model, rounds, fusion), prefixes, show if trace else None, not allow_content_changes
    )
    rules = Rules("refine", on_error, needs="order")
    tally = write_outputs(refine_stream(refiner, batches, rules, unique, swap_check(model.source, model.target)))
    changed = f"{tally['changed']:,} of {counted(tally['refined'], 'draft')} changed"
    edits = f"{counted(refiner.edits['deleted'], 'subword')} deleted and {refiner.edits['inserted']:,} inserted"
    emptied = [f"{tally['emptied']:,} left as they were, since nothing remained"] if tally["emptied"] else []
    close_with(tally, changed, edits, *emptied, *([f"{tally['written']:,} written"] if unique else []))
