from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, counted, read_input, write_outputs
from mrtools.errors import DataError
from mrtools.runtime.notices import escape_controls, logger

_PREFIXES = options.CommaList(lambda text: ("fixed", "free")[("fixed", "free").index(text)], "fixed or free")


@click.command("mr-refine", Filter, short_help="mend reordered targets with a Levenshtein model")
@options.files
@click.option("--nat", type=options.PATH, default="models/nat", metavar="DIR", help="A model of mr-nat-train.")
@click.option(
    "--at", type=options.PATH, default="models/waitk", metavar="DIR", help="The model that --alpha gives a say."
)
@click.option("--alpha", type=options.number(0, 1), default="0", metavar="A", help="The weight of --at in each fill.")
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
    unique: bool,
    trace: bool,
    precision: str,
    device: str | None,
    on_error: Any,
    threads: int | None,
) -> None:
    """Mend reordered targets, chunk by chunk, with a Levenshtein model that sees no source beyond the current chunk.

    Reads the stream of mr-reorder from FILES or standard input; a pair without mr:chunks is one chunk. Where the target
    changes, its words inherit their links and mr:chunks goes. What is not edited comes back byte for byte.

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
    from mrtools.chunk.variants import DistinctVariants
    from mrtools.models import storage
    from mrtools.models.devices import choose_device
    from mrtools.refine.editor import Editor
    from mrtools.refine.fusion import AutoregressiveFusion
    from mrtools.refine.levenshtein import Refiner
    from mrtools.refine.stage import refine_block
    from mrtools.stream.block import Rules
    from mrtools.stream.output import Output
    from mrtools.stream.reader import read_blocks

    place, fusion = choose_device(device, threads), None
    model = storage.load(nat, place, ("nat",), precision)
    if alpha:
        other = storage.load(at, place, ("waitk", "nmt"), precision)
        if other.target.symbols != model.target.symbols:
            raise DataError(f"{nat} and {at} have different target vocabularies; train one with --vocab-from the other")
        fusion = AutoregressiveFusion(other, alpha, other.choose_k(at_k))
    refiner, variants = Refiner(Editor(model, rounds, fusion), trace), DistinctVariants()

    def outputs() -> Iterator[Output]:
        for block in read_blocks(batches, Rules("refine", on_error, needs="order")):
            lines, tally, steps = refine_block(refiner, block, prefixes)
            click.echo("".join(f"{escape_controls(step)}\n" for step in steps).encode(), err=True, nl=False)
            lines = lines.take(variants.first_seen(lines)) if unique else lines
            yield Output(lines.to_bytes(), tally + Counter(written=len(lines)))

    tally = write_outputs(outputs())
    changed = f"{tally['changed']:,} of {counted(tally['refined'], 'draft')} changed"
    edits = f"{counted(tally['deleted'], 'subword')} deleted and {tally['inserted']:,} inserted"
    emptied = [f"{tally['emptied']:,} left as they were, since nothing remained"] if tally["emptied"] else []
    close_with(tally, changed, edits, *emptied, *([f"{tally['written']:,} written"] if unique else []))
