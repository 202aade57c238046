"""Refinement of a block of the stream: drafts from its chunks, and the results back into its columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mrtools.models.input_checks import swap_check, warn_of_mismatch
from mrtools.refine.levenshtein import Draft, Refined, Refiner
from mrtools.stream.block import Block
from mrtools.stream.checks.swaps import SwapCheck
from mrtools.stream.column import Column, choose, offsets_of
from mrtools.stream.lines import Lines
from mrtools.stream.links import Links
from mrtools.stream.order import NEW, format_orders, parse_order
from mrtools.stream.output import tally_of
from mrtools.text.preparation import prepare
from mrtools.text.respace import SIDES, restore_sides
from mrtools.text.spacing import with_target_spacing

Prefix = Literal["fixed", "free"]

_swap_checks: WeakKeyDictionary[Refiner, SwapCheck] = WeakKeyDictionary()  # each follows a file from block to block


class RefinedBlock(NamedTuple):
    lines: Lines
    tally: Counter[str]
    trace: list[str]


def refine_block(refiner: Refiner, block: Block, prefixes: Sequence[Prefix]) -> RefinedBlock:
    """`block` was read with `Rules(needs="order")`. Several prefixes give as many adjacent lines for each line."""
    model, given = refiner.editor.model, block
    _swap_checks.setdefault(refiner, swap_check(model.source, model.target)).add(block)
    block = prepare(block.with_lines(block.lines.with_ref(block.workable)), model.forms)
    if block.numbers[:1].tolist() == [1]:
        warn_of_mismatch(model, *([" ".join(words) for words in block.lines.field(side).to_words()] for side in SIDES))
    rows, variant = np.divmod(np.arange(len(block) * len(prefixes)), len(prefixes))
    places = np.flatnonzero(block.workable[rows]).tolist()
    plain = _drafts(block)
    drafts = [plain[rows[place]]._replace(fixed=prefixes[variant[place]] == "fixed") for place in places]
    tally, trace, changed = tally_of(block), list[str](), dict[int, Refined]()
    too_long, emptied, rewritten = np.zeros((3, len(rows)), bool)
    for place, draft, result in zip(places, drafts, refiner.refine(drafts), strict=True):
        if result is None or not result.words:
            (too_long if result is None else emptied)[place] = True
            continue
        tally.update(refined=1, deleted=result.deleted, inserted=result.inserted)
        if result.words != draft.target:
            changed[place], rewritten[place] = result, True
        if refiner.tracing:
            trace += f"{block.name}:{block.numbers[rows[place]]} {prefixes[variant[place]]}", *result.trace

    lines = block.tagged_lines().take(rows)
    text = Column.of(" ".join(changed[place].words).encode() if place in changed else b"" for place in range(len(rows)))
    links = _inherit_links(block, rows.tolist(), changed)
    origins = [[min(own, default=NEW) for own in result.origins] for result in changed.values()]
    before, lines = lines, replace(lines, links=choose(rewritten, links, lines.links))
    lines = _with_order(
        lines.with_target(rewritten, text, but=("order",)), dict(zip(changed, origins, strict=True)), before
    )
    lines = with_target_spacing(lines, before, np.array([at for own in origins for at in own], np.int64), rewritten)
    # What was split only for the model is joined again.
    split = (lines.tag(f"{side}-spacing")[1] & ~given.lines.tag(f"{side}-spacing")[1][rows] for side in SIDES)
    lines = restore_sides(Block.parse(block.name, block.numbers[rows], lines, block.rules), *split)
    lines = lines.with_tag("skip", b"refine:too-long", too_long).with_tag("skip", b"refine:emptied", emptied)
    if len(prefixes) > 1:
        lines = lines.with_variant(Column.of(prefix.encode() for prefix in prefixes).take(variant))
    tally.update(changed=len(changed), too_long=len(set(rows[too_long])), emptied=int(emptied.sum()))
    return RefinedBlock(lines, tally, trace)


def _with_order(lines: Lines, origins: dict[int, list[int]], before: Lines) -> Lines:
    tags, orders = before.tag("order")[0], list[list[int]]()
    for place, words in enumerate(before.target.to_words()):
        old = parse_order(tags.at(place).decode(errors="replace"), len(words)) if place in origins else None
        orders.append([NEW if at == NEW else old[at] for at in origins[place]] if old else [])
    counts = np.array(list(map(len, orders)), np.int64)
    written = format_orders(np.array([at for own in orders for at in own], np.int64), offsets_of(counts))
    rows = np.isin(np.arange(len(lines)), list(origins))
    return lines.with_tag("order", written, counts > 0).without_tag("order", rows & (counts == 0))


def _drafts(block: Block) -> dict[int, Draft]:
    """For each workable line. One without chunks is one chunk."""
    assert block.chunks is not None
    drafts, sources, targets = {}, block.lines.source.to_words(), block.lines.target.to_words()
    for row in np.flatnonzero(block.workable).tolist():
        source, target = (
            chunks[side.offsets[row] : side.offsets[row + 1]].clip(min=0)
            for chunks, side in zip(block.chunks, (block.source, block.target), strict=True)
        )
        ends = zip(np.bincount(source).cumsum().tolist(), np.bincount(target).cumsum().tolist(), strict=True)
        drafts[row] = Draft(sources[row], targets[row], list(ends))
    return drafts


def _inherit_links(block: Block, rows: list[int], changed: dict[int, Refined]) -> Column:
    """A word has the links of the draft's words that it has subwords of."""
    found: list[tuple[int, int, int]] = []
    for place, result in changed.items():
        heirs: dict[int, list[int]] = {}
        for position, owners in enumerate(result.origins):
            for owner in owners:
                heirs.setdefault(owner, []).append(position)
        found += ((place, s, heir) for s, t in block.links.of_line(rows[place]) for heir in heirs.get(t, ()))
    lines, source, target = np.array(found, np.int64).reshape(-1, 3).T
    return Links.collect(lines, source, target, len(rows)).to_column()
