"""The filter's scorer. It loads torch only when a pair needs a score, so selecting among scored shards is quick."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

from mrtools import __version__
from mrtools.text.pair import Pair
from mrtools.text.subwords import join_subwords, subword_marker


@dataclass
class BertScore:
    model: str
    layer: int | None = None
    precision: str = "float32"
    device: str | None = None
    threads: int | None = None
    _encoder: Any = None

    def __post_init__(self) -> None:
        if self.device not in (None, "cpu"):  # say now if it cannot be used, and not when the first pair has come
            _ = self._device

    @cached_property
    def _device(self) -> Any:
        from mrtools.models.devices import choose_device

        return choose_device(self.device, self.threads)

    def score(self, pairs: Sequence[Pair]) -> Sequence[float | None]:
        from mrtools.filter.bertscore import f1_scores, load_encoder

        if self._encoder is None:
            self._encoder = load_encoder(self.model, self.layer, self._device, self.precision)
        return f1_scores(self._encoder, *whole_words([(pair.target, pair.ref or "") for pair in pairs]))

    @property
    def signature(self) -> str:
        if self._encoder is None:
            return f"bertscore|scores:given|mrtools:{__version__}"
        model = f"model:{self._encoder.name}|layer:{self._encoder.layers[0]}|precision:{self._encoder.precision}"
        return f"bertscore|{model}|idf:no|rescaled:no|transformers:{version('transformers')}|mrtools:{__version__}"


def whole_words(texts: Sequence[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """Candidates and references, without the markers of subwords."""
    markers = [subword_marker([reference]) or subword_marker([candidate]) for candidate, reference in texts]
    candidates, references = (
        [join_subwords(pair[side], marker) for pair, marker in zip(texts, markers, strict=True)] for side in (0, 1)
    )
    return candidates, references
