"""A pretrained translation model from a hub or a folder, and how each family is told its languages."""

import re
import warnings
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from functools import partial
from threading import Lock

import torch
import transformers

from mrtools.errors import DataError
from mrtools.models.devices import CPU, choose_precision
from mrtools.models.pretrained import Fetch, check_complete, load_first, make_ready

_FAMILIES = "marian", "m2m_100", "t5"  # NLLB is an m2m_100
_LISTED = 12


class TranslationModel:
    def __init__(
        self, name: str, languages: Sequence[str] = (), device: torch.device = CPU, precision: str = "float32"
    ) -> None:
        """`languages` has the model's codes for the source and the target, for the target alone, or none."""
        self.name, self.device, self._languages = name, device, ["", "", *languages][-2:]
        self._lock = Lock()  # a tokenizer changes its own settings as it works
        load_first(name, partial(self._load, precision))
        make_ready(self.network, device)
        config, settings = self.network.config, self.network.generation_config
        self.positions: int = getattr(config, "max_position_embeddings", None) or getattr(config, "n_positions", 512)
        self.eos: int = self.tokenizer.eos_token_id
        start = settings.decoder_start_token_id
        self.start: list[int] = [config.decoder_start_token_id if start is None else start]
        self.start += [] if self.language_token is None else [self.language_token]

    def _load(self, precision: str, name: str, fetch: Fetch) -> None:
        # A configuration could otherwise name an attention kernel on the hub, which is code.
        config = fetch(transformers.AutoConfig, attn_implementation=None)
        if config.model_type not in _FAMILIES or hasattr(config, "quantization_config"):
            kind = "quantised" if config.model_type in _FAMILIES else config.model_type
            raise DataError(f"{name}: a {kind} model; translating needs OPUS-MT (Marian), M2M-100, NLLB or T5")
        with warnings.catch_warnings(action="ignore"):  # Marian's recommends a package that it does not use
            self.tokenizer = fetch(transformers.AutoTokenizer, split_special_tokens=True)
        check_complete(name, self.tokenizer, ())
        self._set_languages(config)  # before gigabytes are downloaded
        dtype = choose_precision(precision, self.device, config.d_model)
        self.network, loading = fetch(
            transformers.AutoModelForSeq2SeqLM, config=config, dtype=dtype, weights_only=True, output_loading_info=True
        )
        check_complete(name, self.tokenizer, loading["missing_keys"])

    def _set_languages(self, config: transformers.PreTrainedConfig) -> None:
        (source, target), tokenizer = self._languages, self.tokenizer
        prefix: list[int] = []
        self.language_token: int | None = None
        if config.model_type == "m2m_100":
            codes = getattr(tokenizer, "lang_code_to_id", None) or {
                token: at
                for token, at in tokenizer.get_vocab().items()
                if re.fullmatch("[a-z]{3}_[A-Z][a-z]{3}", token)
            }
            tokenizer.src_lang = self._choose("source", source, codes)
            self.language_token = codes[self._choose("target", target, codes)]
        elif config.model_type == "t5":
            tasks = getattr(config, "task_specific_params", None) or {}
            pairs = [found.groups() for task in tasks if (found := re.fullmatch(r"translation_(\w+)_to_(\w+)", task))]
            source = self._choose("source", source, {own for own, _ in pairs})
            if target := self._choose("target", target, [other for own, other in pairs if own == source]):
                words = tasks[f"translation_{source}_to_{target}"].get("prefix", "").strip()
                prefix = tokenizer(words, add_special_tokens=False)["input_ids"]
        else:  # a model that reads several languages names a group, such as `mul`, and is not told which it gets
            own_source, own_target = (getattr(tokenizer, f"{side}_lang", None) or "" for side in ("source", "target"))
            if len(own_source) == 2:
                self._choose("source", source, [own_source])
            if codes := [code[2:-2] for code in getattr(tokenizer, "supported_language_codes", ())]:
                prefix = [tokenizer.convert_tokens_to_ids(f">>{self._choose('target', target, codes)}<<")]
            elif own_target:
                self._choose("target", target, [own_target])
        marked, (first, *_) = (tokenizer("a", add_special_tokens=marks)["input_ids"] for marks in (True, False))
        self._opening, self._closing = (
            marked[: marked.index(first)] + prefix,
            marked[marked.index(tokenizer.eos_token_id) :],
        )
        self._control = {*tokenizer.all_special_ids, *getattr(tokenizer, "lang_code_to_id", {}).values()}
        self._control.update(tokenizer.convert_tokens_to_ids(getattr(tokenizer, "supported_language_codes", [])))

    def _choose(self, side: str, code: str, codes: Collection[str]) -> str:
        """A code may be left out where there is no choice."""
        if code in codes or (not code and len(codes) <= 1):
            return code or next(iter(codes), "")
        if not codes:
            raise DataError(f"{self.name}: its configuration names no languages, so leave out --languages")
        starting = [own for own in sorted(codes) if code and own.startswith(code.lower()[:2])]
        alike = [*get_close_matches(code, starting, _LISTED, 0), *get_close_matches(code, codes)] or sorted(codes)
        listed = ", ".join(sorted(codes) if len(codes) <= _LISTED else list(dict.fromkeys(alike))[:_LISTED])
        fault = f"has no {side} language {code}" if code else f"needs the {side} language in --languages SOURCE,TARGET"
        raise DataError(f"{self.name}: {fault}; its codes {'are' if len(codes) <= _LISTED else 'include'} {listed}")

    def encode(self, texts: list[str]) -> list[list[int]]:
        """With the model's markers. A `</s>` or a language's code in the text is never taken for one."""
        unknown = self.tokenizer.unk_token_id
        with self._lock:
            split = self.tokenizer(texts, add_special_tokens=False)["input_ids"] if texts else []
        return [
            [*self._opening, *(unknown if token in self._control else token for token in tokens), *self._closing]
            for tokens in split
        ]

    def decode(self, tokens: Sequence[int]) -> str:
        text = self.tokenizer.decode([own for own in tokens if own not in self._control], skip_special_tokens=True)
        return re.sub("[ \t\n\r\0]+", " ", text).strip(" ")
