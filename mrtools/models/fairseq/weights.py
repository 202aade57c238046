"""Our weights under fairseq's names. Where we have one matrix for queries, keys and values, it has one for each."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

from mrtools.models.fairseq.options import Unsupported
from mrtools.models.symbols import POSITIONS
from mrtools.models.transformer import Transformer

_IN_A_LAYER = {
    "self_in": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "self_out": ["self_attn.out_proj"],
    "self_norm": ["self_attn_layer_norm"],
    "cross_query": ["encoder_attn.q_proj"],
    "cross_memory": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "cross_out": ["encoder_attn.out_proj"],
    "cross_norm": ["encoder_attn_layer_norm"],
    "feed_in": ["fc1"],
    "feed_out": ["fc2"],
    "feed_norm": ["final_layer_norm"],
}
_OUTPUT = "decoder.output_projection.weight"
_OUTSIDE = {
    "source_embedding": "encoder.embed_tokens.weight",
    "target_embedding": "decoder.embed_tokens.weight",
    "source_positions": "encoder.embed_positions.weight",
    "target_positions": "decoder.embed_positions.weight",
    "untied_output": _OUTPUT,
    "delete_head": "decoder.embed_word_del.weight",
    "slot_head": "decoder.embed_mask_ins.weight",
}
_POSITIONS = {_OUTSIDE["source_positions"], _OUTSIDE["target_positions"]}
_MARKERS = [
    f"{side}.{name}" for side in ("encoder", "decoder") for name in ("version", "embed_positions._float_tensor")
]


def _their_names(name: str) -> list[str]:
    if match := re.fullmatch(r"(\w+)\.(\d+)\.(\w+)\.(\w+)", name):
        return [f"{match[1]}.layers.{match[2]}.{part}.{match[4]}" for part in _IN_A_LAYER[match[3]]]
    return [_OUTSIDE.get(name) or name.replace("_norm.", ".layer_norm.")]


def take_weights(network: Transformer, theirs: Mapping[str, Tensor]) -> None:
    theirs = dict(theirs)
    for name in _POSITIONS & theirs.keys():  # they count from 2; a table that ends early repeats its last row
        theirs[name] = theirs[name][torch.arange(2, POSITIONS + 2).clamp(max=len(theirs[name]) - 1)]
    names = {name: _their_names(name) for name in network.state_dict()}
    needed = {part for parts in names.values() for part in parts}
    if odd := sorted(set(theirs) - needed - {_OUTPUT, *_MARKERS}) or sorted(needed - set(theirs)):
        raise Unsupported(f"the weight {odd[0]} is {'not supported' if odd[0] in theirs else 'missing'}")
    network.load_state_dict(
        {name: torch.cat([theirs[part] for part in parts]).float() for name, parts in names.items()}
    )


def give_weights(network: Transformer) -> dict[str, Tensor]:
    theirs = {_OUTPUT: network.output.detach()} | {marker: torch.tensor([3.0]) for marker in _MARKERS}
    for name, weight in network.state_dict().items():
        parts = _their_names(name)
        theirs |= zip(parts, (part.clone() for part in weight.chunk(len(parts))), strict=True)
    for name in _POSITIONS & theirs.keys():
        theirs[name] = torch.nn.functional.pad(theirs[name], (0, 0, 2, 0))
        del theirs[name.replace("weight", "_float_tensor")]
    return theirs
