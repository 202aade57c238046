"""A full-sentence model in CTranslate2, which searches whole sentences faster on a CPU than torch does.

It has no left-to-right encoder and no way to read while it writes, so simultaneous translation stays in torch.
"""

import os
from collections.abc import Callable, Sequence
from itertools import groupby
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from mrtools.models.devices import has_avx512
from mrtools.models.int8 import quantise_rows
from mrtools.models.symbols import BOS, EOS, UNK
from mrtools.models.transformer import Transformer, sinusoids

_BATCH_HYPOTHESES, _FEWEST_SENTENCES = 64, 24  # larger batches leave the processor's cache
_BATCH_SUBWORDS = 4096  # which bounds the memory for long sentences


class Engine:
    def __init__(self, network: Transformer, banned_ids: Sequence[int], bias: Tensor, precision: str = "int8") -> None:
        """`bias` is added to the logits."""
        import ctranslate2

        if has_avx512():  # CTranslate2 stops at AVX2 unless it is asked
            os.environ.setdefault("CT2_FORCE_CPU_ISA", "AVX512")
        self._banned = [[str(symbol)] for symbol in banned_ids]
        with TemporaryDirectory(prefix="mrtools-") as folder:
            _specification(network, bias, precision == "int8").save(folder)
            self._translator = ctranslate2.Translator(
                folder, compute_type=precision, inter_threads=torch.get_num_threads(), intra_threads=1
            )

    def search(self, sources: Sequence[Sequence[int]], beam: int, limit: Callable[[int], int]) -> list[list[int]]:
        """`limit` gives the most subwords to write for a source of some length.

        Only sources of one length share a batch. A batch has one limit, and padding would change the rounding.
        """
        order = sorted(range(len(sources)), key=lambda row: -len(sources[row]))
        pending: dict[int, Any] = {}
        for length, group in groupby(order, lambda row: len(sources[row])):
            rows, size = list(group), min(max(_BATCH_HYPOTHESES // beam, _FEWEST_SENTENCES), _BATCH_SUBWORDS // length)
            for batch in (rows[start : start + size] for start in range(0, len(rows), size)):
                results = self._translator.translate_batch(
                    [list(map(str, sources[row])) for row in batch],
                    beam_size=beam,
                    max_decoding_length=limit(length),
                    suppress_sequences=self._banned,
                    asynchronous=True,
                )
                pending.update(zip(batch, results, strict=True))
        return [list(map(int, pending[row].result().hypotheses[0])) for row in range(len(sources))]


@torch.no_grad()
def _specification(network: Transformer, bias: Tensor, int8: bool) -> Any:
    """A symbol's name there is its number."""
    from ctranslate2 import specs

    def set_weight(to: Any, weight: Tensor) -> None:
        if int8:  # CTranslate2's own conversion overflows on AVX2
            weight, scales = quantise_rows(weight)
            to.weight_scale = scales.reciprocal().numpy()
        to.weight = weight.numpy()

    def set_block(block: Any, places: Sequence[Any], norm: Any, *linears: Any) -> None:
        _set_norm(block.layer_norm, norm)
        for to, linear in zip(places, linears, strict=True):
            set_weight(to, linear.weight)
            to.bias = linear.bias.numpy()

    sizes = network.architecture
    activation = specs.Activation.RELU if sizes.activation == "relu" else specs.Activation.GELU
    encoder, decoder = (
        part(stack.layers, stack.heads, pre_norm=stack.pre_norm, activation=activation)
        for part, stack in (
            (specs.TransformerEncoderSpec, sizes.encoder),
            (specs.TransformerDecoderSpec, sizes.decoder),
        )
    )
    encoder.embeddings[0].weight = network.source_embedding.numpy()
    decoder.embeddings.weight = network.target_embedding.numpy()
    set_weight(decoder.projection, network.output)
    if bias.any():  # zeros would be added to all logits at every step
        decoder.projection.bias = bias.numpy()
    for stack, layers, norm, learnt in (
        (encoder, network.encoder, network.encoder_norm, network.source_positions),
        (decoder, network.decoder, network.decoder_norm, network.target_positions),
    ):
        positions = sinusoids(sizes.width, network.device, torch.float32) if learnt is None else learnt
        stack.position_encodings.encodings = positions.numpy()
        if isinstance(norm, nn.LayerNorm):
            _set_norm(stack.layer_norm, norm)
        for to, layer in zip(stack.layer, layers, strict=True):
            set_block(to.self_attention, to.self_attention.linear, layer.self_norm, layer.self_in, layer.self_out)
            set_block(to.ffn, (to.ffn.linear_0, to.ffn.linear_1), layer.feed_norm, layer.feed_in, layer.feed_out)
            if stack is decoder:
                cross = layer.cross_query, layer.cross_memory, layer.cross_out
                set_block(to.attention, to.attention.linear, layer.cross_norm, *cross)
    whole = specs.TransformerSpec(encoder, decoder)
    whole.register_source_vocabulary(list(map(str, range(sizes.source_symbols))))
    whole.register_target_vocabulary(list(map(str, range(sizes.target_symbols))))
    config = whole.config
    config.bos_token, config.eos_token, config.unk_token = map(str, (BOS, EOS, UNK))
    config.decoder_start_token, config.add_source_eos = str(EOS), True
    whole.validate()
    return whole


def _set_norm(to: Any, norm: nn.LayerNorm) -> None:
    to.gamma, to.beta = norm.weight.numpy(), norm.bias.numpy()
