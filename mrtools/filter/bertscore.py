"""BERTScore's F1 (Zhang et al. 2020), as the bert-score package gives it without idf weights or rescaling."""

from collections.abc import Sequence
from pathlib import Path

import torch
from bert_score.utils import model2layers
from torch.nn.functional import normalize

from mrtools.models.pretrained import MAX_ENCODER_SUBWORDS, Encoder


def load_encoder(name: str, layer: int | None, device: torch.device, precision: str = "float32") -> Encoder:
    """By default the layer in bert-score's table; for a model that is not there, three quarters of the way up."""
    if layer is None:
        layer = model2layers.get(name, model2layers.get(Path(name).name))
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
    needed = list(dict.fromkeys(text for pair in open_pairs for text in pair))
    embedded = encoder.embed_long([subwords[text] for text in needed])
    vectors = {text: (normalize(own[0], dim=1), inner) for text, (own, inner) in zip(needed, embedded, strict=True)}
    found = []
    for (x, x_inner), (y, y_inner) in ((vectors[a], vectors[b]) for a, b in open_pairs):
        # A subword may match one of the model's markers, but those do not count themselves.
        cosines = x @ y.T
        precision, recall = cosines.amax(1)[x_inner].mean(), cosines.amax(0)[y_inner].mean()
        found.append(2 * precision * recall / (precision + recall))
    scores |= zip(open_pairs, torch.stack(found).nan_to_num().clamp(-1, 1).tolist() if found else [], strict=True)
    return [scores[pair] for pair in pairs]
