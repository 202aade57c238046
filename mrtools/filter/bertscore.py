"""BERTScore's F1 (Zhang et al. 2020), as the bert-score package gives it without idf weights or rescaling."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mrtools.models.devices import has_bf16
from mrtools.models.int8 import has_int8
from mrtools.models.pretrained import MAX_ENCODER_SUBWORDS, Encoder
from mrtools.models.symbols import pad


def load_encoder(name: str, layer: int | None, device: torch.device, precision: str = "float32") -> Encoder:
    """By default the layer in bert-score's table; for a model that is not there, three quarters of the way up."""
    if layer is None:
        from bert_score.utils import model2layers  # which loads matplotlib and pandas

        layer = model2layers.get(name, model2layers.get(Path(name).name))
    if precision == "auto" and has_int8(device) and not has_bf16(device):
        precision = "int8"
    return Encoder(name, lambda depth: [3 * depth // 4 if layer is None else layer], device, precision)


def f1_scores(encoder: Encoder, candidates: Sequence[str], references: Sequence[str]) -> list[float | None]:
    """Each distinct text is encoded once. An empty side scores 0, and one that is too long has no score."""
    pairs = [
        (candidate.strip(), reference.strip()) for candidate, reference in zip(candidates, references, strict=True)
    ]
    texts = list(dict.fromkeys(text for pair in pairs for text in pair))
    subwords = dict(zip(texts, encoder.split_texts(texts), strict=True))
    scores: dict[tuple[str, str], float | None] = {}
    for pair in pairs:
        lengths = [len(subwords[text]) for text in pair]
        if not min(lengths) or subwords[pair[0]] == subwords[pair[1]] or max(lengths) > MAX_ENCODER_SUBWORDS:
            scores[pair] = 0.0 if not min(lengths) else 1.0 if subwords[pair[0]] == subwords[pair[1]] else None
    open_pairs = [pair for pair in dict.fromkeys(pairs) if pair not in scores]
    found = encoder.while_fitting(
        lambda some: _match(encoder, [subwords[text] for pair in some for text in pair]), open_pairs
    )
    scores |= zip(open_pairs, found, strict=True)
    return [scores[pair] for pair in pairs]


def _match(encoder: Encoder, sentences: list[list[int]]) -> list[float]:
    """The F1 of each two sentences in turn."""
    embedded = encoder.embed(sentences)

    def side(numbers: list[int]) -> tuple[Tensor, Tensor, Tensor]:
        """A subword may match one of the model's markers, but those do not count themselves."""
        vectors, real = embedded.take([embedded.subwords[own] + embedded.markers[own] for own in numbers])
        counted = pad([[1] * len(sentences[own]) for own in numbers], encoder.device, filler=0)
        return normalize(vectors[:, 0], dim=2), real[:, 0], counted

    def mean_of_best(cosines: Tensor, counted: Tensor) -> Tensor:
        return (cosines[:, : counted.shape[1]].amax(2) * counted).sum(1) / counted.sum(1)

    def f1(pairs: list[int]) -> list[float]:
        (x, x_real, x_counted), (y, y_real, y_counted) = (side([2 * pair + at for pair in pairs]) for at in (0, 1))
        cosines = (x @ y.mT).where(x_real & y_real.mT, -1)
        precision, recall = mean_of_best(cosines, x_counted), mean_of_best(cosines.mT, y_counted)
        return (2 * precision * recall / (precision + recall)).nan_to_num().clamp(-1, 1).tolist()

    return encoder.in_batches(f1, [max(len(x), len(y)) for x, y in zip(sentences[::2], sentences[1::2], strict=True)])
