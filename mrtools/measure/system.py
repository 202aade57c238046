"""A system's output as read from the stream, and its summary: quality, latency, and the gain over a baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from mrtools import __version__
from mrtools.errors import DataError
from mrtools.measure.latency import Latency, latency
from mrtools.measure.quality import RESAMPLES, SEED, Scorer, interval, p_value
from mrtools.notices import logger
from mrtools.stream.block import Block
from mrtools.text.words import tokenize

MAX_CHARACTERS = 500_000  # a document fits; MeCab and the n-grams take a kilobyte for each


@dataclass
class System:
    hypotheses: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    delays: list[tuple[list[int], int]] = field(default_factory=list)  # and the source's length
    lines: int = 0

    @classmethod
    def read(cls, blocks: Iterable[Block], references: Sequence[str] | None = None) -> "System":
        """Only malformed and wholly blank lines are left out. `references`, one a line, replace `mr:ref`."""
        system = cls()
        for block in blocks:
            system._add(block, references)
        if references is not None and len(references) != system.lines:
            raise DataError(f"{system.lines:,} lines to score, but {len(references):,} references")
        return system

    def _add(self, block: Block, references: Sequence[str] | None) -> None:
        lines, first = block.lines, self.lines
        self.lines += len(block)
        if references is not None and self.lines > len(references):
            return
        hypotheses = lines.text.to_words()
        (tagged, has_reference), (written, has_delays) = lines.tag("ref"), lines.tag("delays")
        wanted, delays, lengths = tagged.to_words(), written.to_words(), block.source.counts.tolist()
        for row in (~block.malformed).nonzero()[0].tolist():
            place = f"{block.name}:{block.numbers[row]}"
            if not (
                lengths[row] or hypotheses[row] or (wanted[row] if references is None else references[first + row])
            ):
                continue
            if references is None and not has_reference[row]:
                raise DataError(
                    f"{place}: no mr:ref; give mr-translate both columns, or name the references with --ref"
                )
            if has_delays[row]:
                self.delays.append((_read_delays(delays[row], len(hypotheses[row]), lengths[row], place), lengths[row]))
            if 0 < len(self.delays) <= len(self.hypotheses):
                raise DataError(f"{place}: some lines have mr:delays and some do not")
            self.hypotheses.append(" ".join(hypotheses[row]))
            self.references.append(" ".join(wanted[row]) if references is None else references[first + row])
            if max(len(self.hypotheses[-1]), len(self.references[-1])) > MAX_CHARACTERS:
                raise DataError(f"{place}: the translation or its reference has over {MAX_CHARACTERS:,} characters")


def read_references(blocks: Iterable[Block]) -> list[str]:
    """Lines of plain text, or the targets of pairs."""
    return [" ".join(words) for block in blocks for words in block.lines.text.to_words()]


def _read_delays(written: list[str], words: int, source: int, place: str) -> list[int]:
    delays = [int(delay) if delay.isdecimal() and len(delay) < 10 else -1 for delay in written]
    if len(delays) != words:
        raise DataError(f"{place}: {len(delays)} delays for {words} words; the text has changed since mr-translate")
    if delays and not (source and delays == sorted(delays) and delays[0] >= 0 and delays[-1] <= source):
        raise DataError(f"{place}: mr:delays must be whole numbers that never fall, up to the source's {source} words")
    return delays


def summarise(system: System, language: str | None = None, baseline: System | None = None) -> dict[str, object]:
    if not system.hypotheses:
        raise DataError("nothing to score")
    if baseline and baseline.references != system.references:
        pairs = zip(baseline.references, system.references, strict=False)
        sentence = next(
            (n for n, (a, b) in enumerate(pairs) if a != b), min(len(baseline.references), len(system.references))
        )
        raise DataError(f"the baseline is of another test set: the references differ from sentence {sentence + 1}")
    if missing := sum(
        bool(text and not wanted) for text, wanted in zip(system.hypotheses, system.references, strict=True)
    ):
        logger.warning(
            f"translations with an empty reference, which lower the scores: {missing:,}; are the files in step?"
        )
    scorer, summary = Scorer(system.references, language), dict[str, object]()
    for metric in scorer.metrics:
        ours = scorer.statistics(system.hypotheses, metric)
        score, resampled = scorer.score(ours, metric), scorer.resample(ours, metric)
        summary[metric] = score
        summary[f"{metric}_low"], summary[f"{metric}_high"] = interval(resampled)
        if metric == "bleu":  # whose first two statistics are the lengths
            written, wanted = ours[:, :2].sum(axis=0).tolist()
            summary["length_ratio"] = written / wanted if wanted else None
        if baseline:
            theirs = scorer.statistics(baseline.hypotheses, metric)
            gain, gains = score - scorer.score(theirs, metric), resampled - scorer.resample(theirs, metric)
            summary[f"{metric}_gain"] = gain
            summary[f"{metric}_gain_low"], summary[f"{metric}_gain_high"] = interval(gains)
            summary[f"{metric}_p"] = p_value(gain, gains)
    latencies = _latencies(system, scorer)
    for number, name in enumerate(Latency._fields):
        summary[name] = fmean(line[number] for line in latencies) if latencies else None
    ours_signed = f"latency|unit:words|length:reference|bootstrap:{RESAMPLES}|seed:{SEED}|mrtools:{__version__}"
    return summary | {
        "pairs": len(system.hypotheses),
        "empty": system.hypotheses.count(""),
        "no_latency": len(system.hypotheses) - len(latencies),
        "signature": " ".join([*map(scorer.signature, scorer.metrics), ours_signed]),
    }


def _latencies(system: System, scorer: Scorer) -> list[Latency]:
    references = map(tokenize, system.references) if scorer.unsegmented else system.references
    return [
        latency(delays, source, reference.count(" ") + 1)
        for (delays, source), reference in zip(system.delays, references, strict=False)
        if delays and reference
    ]
