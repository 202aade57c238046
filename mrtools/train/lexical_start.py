"""First weights with which a new model already favours the likely translations of its source's subwords.

From random weights, attention and the embeddings each wait for the other, which takes long on long sentences.
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from mrtools.models.transformer import Transformer
from mrtools.stream.column import Ints, offsets_of
from mrtools.train.corpus import Corpus

MOST_COOCCURRENCES = 200_000_000  # a larger corpus is sampled
_ROWS_AT_ONCE = 512
_DISCOUNT, _SHARPNESS = 0.9, 1.5  # one meeting says almost nothing, and the best translations should dominate
_NOISE, _COPY_GAIN = 0.4, 9.0


@torch.no_grad()
def start_from_lexicon(network: Transformer, corpus: Corpus) -> None:
    """A source subword's embedding resembles those of its translations, and attention copies it to the output."""
    network.source_embedding.mul_(_NOISE).add_(translations(corpus, network.output))
    width, identity = network.architecture.width, torch.eye(network.architecture.width)
    weights = network.state_dict()
    for layer in range(len(network.decoder)):
        weights[f"decoder.{layer}.cross_memory.weight"][width:] = identity  # the values; the keys stay random
        weights[f"decoder.{layer}.cross_out.weight"][:] = identity * _COPY_GAIN / len(network.decoder)


def translations(corpus: Corpus, vectors: Tensor) -> Tensor:
    """For each source subword: the target's `vectors`, weighted by association with it, as one unit vector."""
    step = -(-int(corpus.lengths.prod(axis=1).sum()) // MOST_COOCCURRENCES)
    pairs = np.arange(0, len(corpus), max(step, 1))
    source, target = _presence(corpus, pairs, 0, len(corpus.source)), _presence(corpus, pairs, 1, len(vectors))
    source, in_source, in_target, sums = source.T.tocsr(), source.sum(0), target.sum(0), []
    for start in range(0, len(corpus.source), _ROWS_AT_ONCE):
        both = (source[start : start + _ROWS_AT_ONCE] @ target).tocoo()
        cosine_squared = (both.data - _DISCOUNT) ** 2 / (in_source[start + both.row] * in_target[both.col])
        both.data = cosine_squared**_SHARPNESS
        sums.append(both @ vectors.detach().numpy())
    return functional.normalize(torch.from_numpy(np.concatenate(sums)), dim=1)


def _presence(corpus: Corpus, pairs: Ints, side: int, symbols: int) -> sparse.csr_array:
    """[pair, subword]: 1 if that side of the pair has the subword."""
    starts, lengths = corpus.offsets[2 * pairs + side], corpus.lengths[pairs, side]
    offsets = offsets_of(lengths)
    subwords = corpus.subwords[np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)]
    counts = sparse.csr_array((np.ones(len(subwords), np.float32), subwords, offsets), (len(pairs), symbols))
    counts.sum_duplicates()
    return counts.sign()
