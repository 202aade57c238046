"""A pretrained encoder from a model hub or a folder: text to subwords, and subwords to the vectors of some layers."""

import logging
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise, product
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from mrtools.errors import DataError
from mrtools.models.devices import choose_precision, side_by_side
from mrtools.models.hub import hub_names
from mrtools.models.int8 import check_int8, quantise_pretrained
from mrtools.models.linear import linear
from mrtools.models.symbols import by_length, pad
from mrtools.runtime.parallel import Item, Result

Fetch = Callable[..., Any]  # gives what a class of transformers loads, with these options

MAX_ENCODER_SUBWORDS = 4000  # in a sentence; memory grows with the square
_BATCH_SUBWORDS = {"cpu": 1024, "cuda": 16384}


class _Unavailable(DataError):
    """The model is not there, or not all of it, so another name or place is worth a try."""


class SplitSentence(NamedTuple):
    subwords: list[int]
    words: list[int]  # for each subword, the position of its word


class Embedded(NamedTuple):
    """The vectors of many sentences in one table, so that any batch of them is gathered by one kernel."""

    table: Tensor  # [row, layer, width]
    subwords: list[list[int]]  # for each sentence, the rows of its subwords
    markers: list[list[int]]  # those of the model's markers around it, or around each of its parts
    firsts: list[list[int]]  # the first row of each part

    def take(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """[B, layer, T, width] in float32, and [B, 1, T, 1], which is False at the padding."""
        padded = pad(rows, self.table.device, filler=-1)
        return self.table[padded].transpose(1, 2).float(), (padded >= 0)[:, None, :, None]


class Encoder:
    def __init__(
        self,
        name: str,
        choose_layers: Callable[[int], Sequence[int]],
        device: torch.device,
        precision: str = "float32",
    ) -> None:
        """`choose_layers` is given the model's depth. Layer 0 is the embeddings."""
        self.name, self.device = name, device
        if int8 := precision == "int8":
            check_int8(device)
        load_first(name, partial(self._load, choose_layers, "float32" if int8 else precision))
        make_ready(self.model, device)
        if int8:
            quantise_pretrained(self.model)
        self.precision = "int8" if int8 else str(self.model.dtype).removeprefix("torch.")
        marked = self.tokenizer("a", return_special_tokens_mask=True)
        ids, special = marked["input_ids"], marked["special_tokens_mask"]
        self.opening, self.closing = ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]
        # RoBERTa's positions start at 2.
        positions = min(
            self.tokenizer.model_max_length, getattr(self.model.config, "max_position_embeddings", 514) // 8 * 8
        )
        self.max_subwords: int = positions - len(self.opening) - len(self.closing)

    def _load(self, choose_layers: Callable[[int], Sequence[int]], precision: str, name: str, fetch: Fetch) -> None:
        config = fetch(transformers.AutoConfig)
        if config.is_encoder_decoder or not hasattr(config, "num_hidden_layers"):
            raise DataError(f"{name}: a {config.model_type} model, not a text encoder like BERT or XLM-R")
        self.layers = list(choose_layers(config.num_hidden_layers))
        if max(self.layers) > config.num_hidden_layers:
            raise DataError(f"{name}: has {config.num_hidden_layers} layers, so there is no layer {max(self.layers)}")
        config.num_hidden_layers = max(*self.layers, 1)
        self.tokenizer = fetch(transformers.AutoTokenizer, split_special_tokens=True, add_prefix_space=True)
        dtype = choose_precision(precision, self.device, getattr(config, "hidden_size", 0))
        self.model, loading = fetch(transformers.AutoModel, config=config, dtype=dtype, output_loading_info=True)
        check_complete(name, self.tokenizer, [key for key in loading["missing_keys"] if not key.startswith("pooler.")])

    def split_words(self, sentences: list[list[str]]) -> list[SplitSentence]:
        if not sentences:
            return []
        split = self.tokenizer(sentences, is_split_into_words=True, add_special_tokens=False)
        return [SplitSentence(subwords, split.word_ids(row)) for row, subwords in enumerate(split["input_ids"])]

    def split_texts(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer(texts, add_special_tokens=False)["input_ids"] if texts else []

    def embed(self, sentences: Sequence[list[int]]) -> Embedded:
        """Of at least one sentence. One that is longer than the window goes in equal parts. None is encoded twice."""
        parts = [[(*self.opening, *part, *self.closing) for part in self._divide(own)] for own in sentences]
        distinct = list(dict.fromkeys(chain.from_iterable(parts)))
        batches = [[distinct[row] for row in rows] for rows in self._by_length(list(map(len, distinct)))]
        encoded = side_by_side(self._embed_batch, batches, self.device)
        starts, size = dict[tuple[int, ...], int](), 0
        for batch, states in encoded:
            starts |= {part: size + row * states.shape[1] for row, part in enumerate(batch)}
            size += states.shape[:2].numel()
        found = Embedded(torch.cat([states.flatten(0, 1) for _, states in encoded]), [], [], [])
        for own in parts:
            spans = [range(starts[part], starts[part] + len(part)) for part in own]
            opened, closed = len(self.opening), len(self.closing)
            found.subwords.append([row for span in spans for row in span[opened : len(span) - closed]])
            found.markers.append([row for span in spans for row in (*span[:opened], *span[len(span) - closed :])])
            found.firsts.append([span.start for span in spans])
        return found

    def in_batches(self, work: Callable[[list[int]], list[Result]], lengths: Sequence[int]) -> list[Result]:
        """A result for each of the `lengths`. `work` is given the numbers of some that are alike."""

        def numbered(rows: list[int]) -> list[tuple[int, Result]]:
            return list(zip(rows, work(rows), strict=True))

        found = dict(chain.from_iterable(side_by_side(numbered, self._by_length(lengths), self.device)))
        return [found[row] for row in range(len(lengths))]

    def while_fitting(self, work: Callable[[list[Item]], list[Result]], block: list[Item]) -> list[Result]:
        """`work` holds the vectors of a whole block. If a GPU has no room for them, smaller batches cannot help."""
        return list(chain.from_iterable(side_by_side(work, [block], self.device))) if block else []

    def _by_length(self, lengths: Sequence[int]) -> list[list[int]]:
        return list(by_length(lengths, _BATCH_SUBWORDS[self.device.type]))

    def _divide(self, subwords: list[int]) -> Iterator[list[int]]:
        count = max(-(-len(subwords) // self.max_subwords), 1)
        return (subwords[start:end] for start, end in pairwise(len(subwords) * i // count for i in range(count + 1)))

    @torch.inference_mode()
    def _embed_batch(self, batch: list[tuple[int, ...]]) -> tuple[list[tuple[int, ...]], Tensor]:
        """The batch, and [B, T, layer, width]."""
        ids = pad(batch, self.device, filler=-1)
        padded = ids.where(ids >= 0, self.tokenizer.pad_token_id or 0)
        states = self.model(padded, attention_mask=(ids >= 0).long(), output_hidden_states=True).hidden_states
        return batch, torch.stack([states[layer] for layer in self.layers], 2)


def load_first(name: str, load: Callable[[str, Fetch], None]) -> None:
    """Call `load` with each name and place that the model may have, until it is there."""
    transformers.logging.set_verbosity_error()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # or each try at the network is a line
    transformers.logging.disable_progress_bar()
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # or a thread asks the hub to convert an old model
    failures = {}
    # Without a network, the hub's client would try it for minutes before it looked in its cache.
    for cached, known_as in product((True, False), hub_names(name)):
        try:
            return load(known_as, partial(_fetch, name=known_as, local_files_only=cached))
        except _Unavailable as error:
            failures[known_as] = error
    raise failures[name]


def check_complete(name: str, tokenizer: Any, missing: Collection[str]) -> None:
    """transformers fills in what a folder lacks, with random weights or an empty vocabulary."""
    if missing:
        raise _Unavailable(f"{name}: its weights do not fit its configuration: {min(missing)} is missing")
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise _Unavailable(f"{name}: its tokenizer has no vocabulary; save the tokenizer beside the model")


def make_ready(model: torch.nn.Module, device: torch.device) -> None:
    for module in model.to(device).eval().modules():
        if isinstance(module, torch.nn.Linear):
            module.forward = partial(linear, weight=module.weight, bias=module.bias)  # type: ignore[method-assign]


def _fetch(loader: Any, name: str, **options: Any) -> Any:
    try:
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # the hub, the network and each file format have error classes of their own
        cause = " ".join(str(error).strip().split("\n")[0].split())[:300]
        raise _Unavailable(f"{name}: cannot be loaded as a hub model or a model folder: {cause}") from error
