"""A training corpus as numbers in a memory-mapped file, with its vocabularies and its dev set."""

import hashlib
import tempfile
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from mrtools.errors import DataError
from mrtools.models.input_checks import swap_check, warn_of_mismatch
from mrtools.models.model import Model
from mrtools.models.symbols import MAX_SUBWORDS
from mrtools.models.units import Unit
from mrtools.models.vocabulary import Vocabulary
from mrtools.runtime.notices import Progress, logger, no_progress
from mrtools.stream.block import Block, Rules
from mrtools.stream.checks.overlap import overlap_warning
from mrtools.stream.column import Ints, offsets_of
from mrtools.stream.files import Batch
from mrtools.stream.output import tally_of
from mrtools.stream.spool import Spool, tempfile_errors
from mrtools.stream.survey import Survey
from mrtools.text.corpus import KeptCorpus, keep_corpus
from mrtools.text.preparation import Form, Forms, keep_clause_spaces, prepare
from mrtools.text.respace import Respacer, respace_column
from mrtools.text.spacing import restore

Pair = tuple[list[str], list[str]]

HELD_OUT, HELD_OUT_SHARE, FEWEST_TO_HOLD_OUT = 500, 0.02, 1000


@dataclass(frozen=True)
class Corpus:
    source: Vocabulary
    target: Vocabulary
    forms: Forms
    subwords: NDArray[np.int32]  # each pair's source and then its target
    offsets: Ints
    dev: list[Pair]
    digest: str  # of the pairs and the dev set
    tally: Counter[str]
    words: tuple[int, int] = (1, 1)  # on each side

    def __len__(self) -> int:
        return len(self.offsets) // 2

    @property
    def lengths(self) -> Ints:
        """[pair, side]."""
        return np.diff(self.offsets).reshape(-1, 2)

    def rate(self, unit: Unit) -> Fraction:
        """Target units per source unit, to two decimals."""
        source, target = self.words if unit == "word" else self.lengths.sum(axis=0).tolist()
        return Fraction(max(round(100 * target / source), 1), 100)

    def side(self, pairs: Ints, side: int) -> list[list[int]]:
        spans = zip(self.offsets[2 * pairs + side].tolist(), self.offsets[2 * pairs + side + 1].tolist(), strict=True)
        return [self.subwords[start:end].tolist() for start, end in spans]


def read_corpus(
    batches: Iterable[Batch],
    dev: Iterable[Batch] | None,
    rules: Rules,
    threads: int = 1,
    vocabulary_from: Model | None = None,
    vocabulary_size: int | None = None,
    progress: Progress = no_progress,
) -> Corpus:
    """Without `dev`, some sources are held out, with all their targets."""
    kept = keep_corpus(batches, rules, threads, progress)
    spool, survey = kept.spool, kept.survey
    with closing(spool):
        if not survey.pairs:
            raise DataError("the input has no pairs to learn from")
        if vocabulary_from:
            check = swap_check(vocabulary_from.source, vocabulary_from.target, "the model of --init or --vocab-from")
            check.check_sample(survey.sample, survey.name, rules)
        forms = _choose_forms(kept, vocabulary_from)
        kept.prepare(forms, threads, progress, _prepare_text)
        dev_pairs, dev_survey = ([], Survey()) if dev is None else _read_dev(dev, rules, forms)
        if vocabulary_from:
            source, target = vocabulary_from.source, vocabulary_from.target
        else:
            source, target = (Vocabulary.learn(words, vocabulary_size) for words in _count_words(spool, progress))
        swap_check(source, target, "the training corpus").check_sample(dev_survey.sample, dev_survey.name, rules)
        if dev_pairs:
            _warn_of_overlap(dev_pairs, spool)
        share = (
            min(HELD_OUT / survey.pairs, HELD_OUT_SHARE) if dev is None and survey.pairs >= FEWEST_TO_HOLD_OUT else 0
        )
        tally, digest, lengths, words = Counter[str](), hashlib.sha256(), array("q"), (0, 0)
        with tempfile_errors(), tempfile.TemporaryFile() as file:
            for block in progress(spool.map(lambda block: block, 1), "numbering subwords", len(spool)):
                tally.update(tally_of(block))
                subwords = array("i")
                for pair in _pairs(block):
                    x, y = source.encode(pair[0]), target.encode(pair[1])
                    if max(len(x), len(y)) > MAX_SUBWORDS:
                        tally["too_long"] += 1
                    elif share and zlib.crc32(" ".join(pair[0]).encode()) < share * 2**32:
                        tally["held_out"] += 1
                        dev_pairs += [pair][: 2 * HELD_OUT - len(dev_pairs)]
                    else:
                        subwords.extend(x + y)
                        lengths.extend((len(x), len(y)))
                        words = words[0] + len(pair[0]), words[1] + len(pair[1])
                digest.update(subwords)
                file.write(subwords)
            if not lengths:
                raise DataError(
                    f"the input has no pairs to learn from: all are held out or have over {MAX_SUBWORDS:,} subwords"
                )
            file.flush()
            mapped = np.asarray(np.memmap(file, np.int32, "r"))
    digest.update(lengths.tobytes() + repr((dev_pairs, source, target)).encode())
    offsets = offsets_of(np.array(lengths))
    return Corpus(source, target, forms, mapped, offsets, dev_pairs, digest.hexdigest(), tally, words)


def _choose_forms(kept: KeptCorpus, base: Model | None) -> Forms:
    """A model's vocabulary comes with its forms, but tokens that turn out to be ours can be made from raw text."""
    forms = kept.choose_forms(keep_tokens=False)
    if base:
        sides = zip(forms, base.forms, strict=True)
        source, target = (found if (found, old) == (Form.SPLIT, Form.TOKENS) else old for found, old in sides)
        forms = source, target
        if not kept.tagged.any():
            warn_of_mismatch(replace(base, forms=forms), *zip(*kept.survey.sample, strict=True))
    return forms


def _prepare_text(block: Block, forms: Forms, tokenizer: Respacer) -> Block:
    if forms[1] is Form.SPLIT:
        lines = restore(block.lines, ["target"])
        target = respace_column(lines.target, ~block.skipped, keep_clause_spaces)
        block = block.with_lines(replace(lines, target=target, links=lines.links.only(block.skipped)))
    return prepare(block, forms, tokenizer)


def _pairs(block: Block) -> Iterator[Pair]:
    rows = block.workable
    return zip(block.lines.source.take(rows).to_words(), block.lines.target.take(rows).to_words(), strict=True)


def _warn_of_overlap(dev: list[Pair], spool: Spool) -> None:
    train = chain.from_iterable(map(_pairs, spool.map(lambda block: block, 1)))
    held_out, trained = (("\t".join(map("".join, pair)) for pair in pairs) for pairs in (dev, train))
    if warning := overlap_warning("the dev set", held_out, "the training corpus", trained):
        logger.warning(warning)


def _count_words(spool: Spool, progress: Progress) -> tuple[Counter[str], Counter[str]]:
    source, target = Counter[str](), Counter[str]()
    for block in progress(spool.map(lambda block: block, 1), "counting words", len(spool)):
        for counts, column in (source, block.lines.source), (target, block.lines.target):
            counts.update(chain.from_iterable(column.take(block.workable).to_words()))
    return source, target


def _read_dev(batches: Iterable[Batch], rules: Rules, forms: Forms) -> tuple[list[Pair], Survey]:
    kept = keep_corpus(batches, rules)
    with closing(kept.spool) as spool:
        kept.prepare(forms, how=_prepare_text)
        pairs = [pair for block in spool.map(lambda block: block, 1) for pair in _pairs(block)]
    if not pairs:
        raise DataError("the dev set has no pairs")
    return pairs, kept.survey
