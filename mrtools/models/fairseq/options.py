"""fairseq's model options as our architecture, and back. What we cannot compute as fairseq would is refused."""

from collections.abc import Collection, Mapping
from typing import Any

from mrtools.models.model import Kind
from mrtools.models.symbols import POSITIONS
from mrtools.models.transformer import Architecture, Stack

_STACK = {
    "layers": "layers",
    "heads": "attention_heads",
    "feed_forward": "ffn_embed_dim",
    "pre_norm": "normalize_before",
    "learnt_positions": "learned_pos",
}
_WIDTHS = "encoder_embed_dim", "decoder_embed_dim", "decoder_input_dim", "decoder_output_dim"
_READ = {
    *(f"{side}_{name}" for side in ("encoder", "decoder") for name in _STACK.values()),
    *_WIDTHS,
    *("_name", "arch", "activation_fn", "early_exit", "share_decoder_input_output_embed", "share_all_embeddings"),
}
# Options that bear on training or on the data, and not on what the weights compute.
_HARMLESS = {
    *("criterion", "tokenizer", "bpe", "optimizer", "lr_scheduler", "scoring", "task", "simul_type", "noise"),
    *("dropout", "attention_dropout", "activation_dropout", "relu_dropout", "encoder_layerdrop", "decoder_layerdrop"),
    *("encoder_embed_path", "decoder_embed_path", "max_source_positions", "max_target_positions", "apply_bert_init"),
    *("checkpoint_activations", "offload_activations", "min_params_to_wrap", "sampling_for_deletion", "export"),
    *("quant_noise_pq", "quant_noise_pq_block_size", "quant_noise_scalar", "merge_src_tgt_embed", "label_smoothing"),
    *("adaptive_softmax_factor", "adaptive_softmax_dropout", "base_sublayers", "base_shuffle", "no_seed_provided"),
    *("pad", "eos", "unk", "source_lang", "target_lang"),
}
# Checkpoints from before 0.10 mix all of a run's options; these mark the ones about the network.
_ABOUT_THE_NETWORK = "encoder", "decoder", "embed", "attention", "norm", "adaptive", "share"


class Unsupported(ValueError):
    pass


def model_options(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """The options of the model alone, with nested ones named as on the command line."""
    if not checkpoint.get("cfg"):
        every = vars(checkpoint["args"])
        about = {name for name in every if any(word in name for word in _ABOUT_THE_NETWORK)} - {"clip_norm"}
        return {name: value for name, value in every.items() if name in about | _READ}
    sections = dict(checkpoint["cfg"])
    model = sections.pop("model")
    others = {name for section in sections.values() if isinstance(section, dict) for name in section} - _READ
    options: dict[str, Any] = {}
    for name, value in (model if isinstance(model, dict) else vars(model)).items():
        options |= {f"{name}_{own}": value[own] for own in value} if isinstance(value, dict) else {name: value}
    return {name: value for name, value in options.items() if name not in others}


def to_architecture(
    options: Mapping[str, Any], symbols: tuple[int, int], ignored: Collection[str]
) -> tuple[Kind, Architecture]:
    name = str(options.get("arch") or options.get("_name"))
    family = name.removeprefix("levenshtein_")
    if family != "transformer" and not family.startswith(
        ("transformer_iwslt", "transformer_wmt", "transformer_vaswani", "transformer_tiny")
    ):
        raise Unsupported(f"--arch {name} is not supported, only transformer and levenshtein_transformer")
    known = _READ | _HARMLESS | {option.lstrip("-").replace("-", "_") for option in ignored}
    if unknown := [_flag(option) for option, value in options.items() if value and option not in known]:
        raise Unsupported(
            f"{', '.join(unknown)} is not supported; if it does not bear on the network, name it with --ignore"
        )
    width, activation = options["encoder_embed_dim"], options.get("activation_fn", "relu")
    if odd := [option for option in _WIDTHS if isinstance(options.get(option), int) and options[option] != width]:
        raise Unsupported(f"{_flag(odd[0])} {options[odd[0]]} is not supported beside --encoder-embed-dim {width}")
    if activation not in ("relu", "gelu"):
        raise Unsupported(f"--activation-fn {activation} is not supported, only relu and gelu")
    encoder, decoder = (
        Stack(**{ours: options[f"{side}_{theirs}"] for ours, theirs in _STACK.items()})
        for side in ("encoder", "decoder")
    )
    if family != name and min(map(int, options["early_exit"].split(","))) < decoder.layers:
        raise Unsupported(f"--early-exit {options['early_exit']} is not supported: every head reads the last layer")
    tied = bool(options.get("share_decoder_input_output_embed") or options.get("share_all_embeddings"))
    return "nmt" if family == name else "nat", Architecture(*symbols, width, encoder, decoder, activation, tied)


def from_architecture(kind: Kind, architecture: Architecture) -> dict[str, Any]:
    options: dict[str, Any] = {"arch": "transformer", "task": "translation", "criterion": "cross_entropy"}
    if kind == "nat":
        options = {"arch": "levenshtein_transformer", "task": "translation_lev", "criterion": "nat_loss"}
        options |= {"early_exit": ",".join([str(architecture.decoder.layers)] * 3), "noise": "random_delete"}
    for side, stack in ("encoder", architecture.encoder), ("decoder", architecture.decoder):
        options |= {f"{side}_{theirs}": getattr(stack, ours) for ours, theirs in _STACK.items()}
    options |= dict.fromkeys(_WIDTHS, architecture.width) | {"activation_fn": architecture.activation}
    options |= {"max_source_positions": POSITIONS, "max_target_positions": POSITIONS, "label_smoothing": 0.1}
    return options | {"share_decoder_input_output_embed": architecture.tied, "source_lang": "src", "target_lang": "tgt"}


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")
