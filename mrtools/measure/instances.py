"""SimulEval's `instances.log`, which has a line of JSON for each sentence."""

import json
import re
from collections.abc import Iterable, Sequence
from math import inf
from pathlib import Path
from typing import Any

from mrtools.errors import DataError
from mrtools.measure.quality import mostly_unsegmented
from mrtools.measure.sentence import Sentence, Timing, check_length
from mrtools.runtime.atomic import head_of
from mrtools.runtime.notices import notify_once
from mrtools.stream.files import Batch
from mrtools.stream.tokens import squeeze

_OUR_START = b'{"index": 0, "latency_unit": '  # SimulEval neither writes nor reads this key


def read_log(batches: Iterable[Batch], on_error: str) -> list[Sentence | None]:
    """In the order of the test set, which need not be that of the lines."""
    records: list[tuple[Any, Sentence | None]] = []
    for name, first, data in batches:
        for number, line in enumerate(data.split(b"\n"), first):
            try:
                records += [_read_instance(json.loads(line), f"{name}:{number}")] if line.strip() else []
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                if on_error == "stop":
                    raise DataError(
                        f"{name}:{number}: not a whole line of SimulEval's instances.log, which is JSON with a "
                        "prediction, its delays in rising order, and a source_length"
                    ) from error
                records.append((None, None))
    if len({index for index, _ in records if isinstance(index, int)}) == len(records):
        records.sort(key=lambda record: record[0])
    sentences = [sentence for _, sentence in records]
    if _by_characters([(s.text, s.delays) for s in sentences if s and isinstance(s.delays, Timing)]):
        return [
            s._replace(delays=s.delays._replace(per="character")) if s and isinstance(s.delays, Timing) else s
            for s in sentences
        ]
    return sentences


def _by_characters(timed: Sequence[tuple[str, Timing]]) -> bool:
    """SimulEval's log does not name its --eval-latency-unit. It gives spaces no delay, but other programs do."""
    if all(len(timing.delays) == len(text.split()) for text, timing in timed):
        return False
    return all(timing.per == "word" and len(timing.delays) >= len("".join(text.split())) for text, timing in timed)


def _read_instance(record: Any, place: str) -> tuple[Any, Sentence]:
    text, delays, length = record["prediction"], record["delays"], record["source_length"]
    if "intervals" in record:
        raise DataError(f"{place}: this log is of speech output, which has no text to score")
    source, reference = record.get("source"), record.get("reference")
    if not (isinstance(text, str) and isinstance(reference, str | None) and delays == sorted(delays)):
        raise ValueError
    if not all(0 <= delay < inf and 0 < length < inf for delay in delays):
        raise ValueError
    check_length(place, text, reference)
    f"{text}{reference}{source}".encode()  # JSON can hold half a surrogate pair, which is no text
    speech = isinstance(source, list)  # a description of the recording
    timing = Timing(delays, length, "ms" if speech else "words", "subword" if "prediction_spm" in record else "word")
    if record.get("latency_unit") == "char":
        timing = timing._replace(per="character")
    reference = reference and squeeze(reference.strip("\ufeff\r\n"))
    return record.get("index"), Sentence(
        place, squeeze(text), source if isinstance(source, str) else None, reference, timing
    )


def format_log(
    sentences: Sequence[Sentence], timings: Sequence[Timing], hypotheses: Sequence[str], references: Sequence[str]
) -> bytes:
    """Unlike SimulEval's own, a log in characters keeps the spaces of its predictions, since BLEU needs them."""
    if not timings:
        raise DataError(f"{sentences[0].place}: no mr:delays, which --log needs")
    if timings[0].unit == "ms" or timings[0].per == "subword":
        raise DataError(f"{sentences[0].place}: --log cannot rewrite a log of speech or of subwords; use it as it is")
    if timings[0].per == "word" and mostly_unsegmented(references):
        notify_once("SimulEval counts words by spaces, and these references have none; add --latency-unit char")
    records = (
        {
            "index": index,
            "latency_unit": "char" if timing.per == "character" else "word",
            "prediction": text,
            "delays": timing.delays,
            "elapsed": [0] * len(timing.delays),  # as SimulEval has it for text
            "prediction_length": len(timing.delays),
            "reference": reference,
            "source": sentence.source or "",
            "source_length": timing.source,
        }
        for index, (sentence, timing, text, reference) in enumerate(
            zip(sentences, timings, hypotheses, references, strict=True)
        )
    )
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def log_paths(pattern: Path, names: Sequence[tuple[str, str]]) -> list[Path]:
    """A path for each system and variant, where `{}` stands for what tells them apart. Only our logs are replaced."""
    several = len({system for system, _ in names}) > 1
    labels = [f"{system} {variant}".strip() if several else variant or system for system, variant in names]
    paths = [Path(str(pattern).replace("{}", re.sub(r"[^\w.,=+-]|^\.", "_", label))) for label in labels]
    if len(set(paths)) < len(paths):
        raise DataError(
            f"a log holds one variant of one system, and there are {len(paths)}; "
            "put {} in its name for theirs, as in --log 'logs/{}/instances.log'"
        )
    for path in paths:
        if path.exists() and (not path.is_file() or head_of(path, len(_OUR_START)) not in (b"", _OUR_START)):
            raise DataError(f"{path}: exists and is not a log that mr-score wrote; choose another name")
    return paths
