"""Translating with a pretrained model: whole sentences by transformers' `generate`, and test-time wait-k in words."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import accumulate, groupby, pairwise
from typing import Any

import torch
from torch import Tensor

from mrtools.models.devices import side_by_side
from mrtools.models.pretrained_translation import TranslationModel
from mrtools.models.symbols import by_length, pad
from mrtools.runtime.notices import notify_once
from mrtools.stream.block import MAX_BYTES, MAX_TOKENS
from mrtools.stream.rate import rate_of
from mrtools.text.characters import CLASSES, UNSPACED
from mrtools.text.pair import Pair
from mrtools.text.preparation import Form, apparent_form, words_of
from mrtools.text.punctuation import ends_sentence
from mrtools.text.spans import spans_of
from mrtools.text.subwords import OPENS, join_subwords, subword_marker
from mrtools.text.words import ZERO_WIDTH_SPACE
from mrtools.waitk import visible

_BATCH_SUBWORDS = {"cpu": 1024, "cuda": 16384}  # of the source, in all beams
_LENGTH_STEP = 16
_FEWEST_LINES, _SAMPLE_LINES = 5, 200


@dataclass
class _Sentence:
    text: str
    words: list[str]
    rate: Fraction
    source: list[int] = field(default_factory=list)  # the subwords of what has been read
    read: int = 0  # words
    ahead: int = 0  # how often it has read a word more than the schedule says
    written: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # where each committed word ends in `written`
    delays: list[int] = field(default_factory=list)

    @property
    def open_word(self) -> list[int]:
        return self.written[self.ends[-1] if self.ends else 0 :]

    def commit(self) -> None:
        if self.open_word:
            self.ends.append(len(self.written))
            self.delays.append(self.read)

    def prefix(self) -> str:
        end = spans_of(self.text, self.words[: self.read])[-1][1]
        return join_subwords(self.text[:end], subword_marker([self.text])).strip(" ")


@dataclass
class PretrainedTranslator:
    model: TranslationModel
    k: int | None = None  # in words; None reads the whole sentence first
    beam: int = 1
    rate: Fraction | None = None  # target words per source word; by default that of `mr:rate`, or 1

    def __post_init__(self) -> None:
        if self.beam > 1 and self.k is not None:
            raise ValueError("beam search needs the whole sentence")
        if self.k is not None:
            self._read_vocabulary()

    def _read_vocabulary(self) -> None:
        """A word opens at SentencePiece's marker and, in a script without spaces, at every subword."""
        tokenizer, size = self.model.tokenizer, self.model.network.get_output_embeddings().out_features
        known = len(getattr(tokenizer, "target_encoder", None) or tokenizer)  # Marian may have two vocabularies
        self._spellings = [own or "" for own in tokenizer.convert_ids_to_tokens(list(range(min(known, size))))]
        self._opens = [own[:1] == OPENS or bool(CLASSES[ord(own[:1] or " ")] & UNSPACED) for own in self._spellings]
        self._opens[self.model.eos] = True
        self._opening = torch.tensor(self._opens, device=self.model.device)

    def translate_pairs(self, pairs: Sequence[Pair]) -> list[Pair]:
        sample = [pair.source[:1000] for pair in pairs[:_SAMPLE_LINES]]
        if len(sample) >= _FEWEST_LINES and apparent_form(sample) is Form.TOKENS:
            notify_once("the source is tokenised, but a pretrained model reads and writes raw text")
        sentences = list(map(self._sentence, pairs))
        jobs = [sentence for sentence in sentences if 0 < len(sentence.words) <= MAX_TOKENS]
        self._read(jobs, [len(job.words) for job in jobs])
        unknown = self.model.tokenizer.unk_token_id
        unread = sum(2 * job.source.count(unknown) > len(job.words) for job in jobs)
        if len(jobs) >= _FEWEST_LINES and 2 * unread > len(jobs):
            notify_once(f"{self.model.name} has no subwords for most of column 1; is that in its source language?")
        # The longest output must not depend on the other sentences of a batch.
        jobs = sorted((job for job in jobs if len(job.source) <= self.model.positions), key=self._longest)
        budget, groups = _BATCH_SUBWORDS[self.model.device.type] // self.beam, groupby(jobs, self._longest)
        batches = [
            [group[row] for row in rows]
            for group in (list(own) for _, own in groups)
            for rows in by_length([len(job.source) for job in group], budget)
        ]
        side_by_side(self._generate if self.k is None else self._wait_k, batches, self.model.device)
        done, translated = set(map(id, jobs)), []
        for pair, sentence in zip(pairs, sentences, strict=True):
            text, delays = self._as_text(sentence)
            pair = replace(pair, tokens=(pair.source, "", pair.ref or "")).with_target(text)
            pair = pair.with_tags(rate=None, delays=" ".join(map(str, delays)))
            fits = id(sentence) in done or not _has_text(pair)
            translated.append(pair if fits else pair.with_tags(skip="translate:too-long"))
        return translated

    def _sentence(self, pair: Pair) -> _Sentence:
        words = words_of(pair.source) if _has_text(pair) and len(pair.source.encode()) <= MAX_BYTES else []
        return _Sentence(pair.source, words, self.rate or rate_of(pair.tags.get("rate", "")))

    def _read(self, sentences: Sequence[_Sentence], counts: Sequence[int]) -> None:
        """Each prefix is split anew and closed like a sentence, so nothing of the unread words shows."""
        for sentence, count in zip(sentences, counts, strict=True):
            sentence.read = count
        sources = self.model.encode([sentence.prefix() for sentence in sentences])
        for sentence, source in zip(sentences, sources, strict=True):
            sentence.source = source

    def _longest(self, sentence: _Sentence) -> int:
        return min(3 * _LENGTH_STEP * math.ceil(len(sentence.source) / _LENGTH_STEP), self.model.positions - 2)

    def _inputs(self, sentences: Sequence[_Sentence]) -> dict[str, Tensor]:
        ids = pad([sentence.source for sentence in sentences], self.model.device, filler=-1)
        return {
            "input_ids": ids.where(ids >= 0, self.model.tokenizer.pad_token_id),
            "attention_mask": (ids >= 0).long(),
        }

    @torch.inference_mode()
    def _generate(self, batch: list[_Sentence]) -> None:
        search = {
            "num_beams": self.beam,
            "do_sample": False,
            "num_return_sequences": 1,
            "return_dict_in_generate": False,
        }
        if self.model.language_token is not None:
            search["forced_bos_token_id"] = self.model.language_token
        found = self.model.network.generate(**self._inputs(batch), **search, max_new_tokens=self._longest(batch[0]))
        for sentence, tokens in zip(batch, found.tolist(), strict=True):
            sentence.written = tokens[len(self.model.start) :]
            sentence.commit()

    @torch.inference_mode()
    def _wait_k(self, batch: list[_Sentence]) -> None:
        """The encoder sees both ways, so all states are computed again after a read."""
        network, memories = self.model.network, dict[int, Tensor]()
        for sentence in batch:
            sentence.read = 0
        while batch:
            if due := [sentence for sentence in batch if self._due(sentence) > sentence.read]:
                self._read(due, list(map(self._due, due)))
                states = network.get_encoder()(**self._inputs(due)).last_hidden_state
                memories |= {
                    id(sentence): own[: len(sentence.source)] for sentence, own in zip(due, states, strict=True)
                }
            memory = torch.nn.utils.rnn.pad_sequence([memories[id(sentence)] for sentence in batch], batch_first=True)
            batch = [own for own, token in zip(batch, self._best(batch, memory), strict=True) if self._take(own, token)]

    def _due(self, sentence: _Sentence) -> int:
        scheduled = visible(self.k or 0, *sentence.rate.as_integer_ratio(), len(sentence.ends))
        return min(scheduled + sentence.ahead, len(sentence.words))

    def _best(self, batch: list[_Sentence], memory: Tensor) -> list[int]:
        """The next subword of each. A committed word cannot be continued."""
        network, filler = self.model.network, self.model.tokenizer.pad_token_id
        targets = [self.model.start + sentence.written for sentence in batch]
        seen: dict[str, Any] = {"encoder_attention_mask": self._inputs(batch)["attention_mask"], "use_cache": False}
        states = network.get_decoder()(
            input_ids=pad(targets, self.model.device, filler), encoder_hidden_states=memory, **seen
        ).last_hidden_state
        last = states[range(len(batch)), [len(target) - 1 for target in targets]]
        logits = network.get_output_embeddings()(last) + getattr(network, "final_logits_bias", 0)
        logits = logits[:, : len(self._opens)]
        logits[:, filler] = -math.inf
        committed = [row for row, sentence in enumerate(batch) if sentence.written and not sentence.open_word]
        logits[committed] = logits[committed].where(self._opening, -math.inf)
        return logits.argmax(1).tolist()

    def _take(self, sentence: _Sentence, token: int) -> bool:
        """Returns whether the translation goes on."""
        word = "".join(self._spellings[own] for own in sentence.open_word).strip(OPENS)
        if token == self.model.eos or len(sentence.written) >= self._longest(sentence):
            if sentence.read == len(sentence.words):
                sentence.commit()
                return False
            # The model takes a prefix for a sentence, and closes it. That word waits for the next of the source.
            if not word or (ends_sentence([word]) and not ends_sentence(sentence.words[: sentence.read])):
                del sentence.written[len(sentence.written) - len(sentence.open_word) :]
            sentence.commit()
            sentence.ahead += self._due(sentence) == sentence.read
            return True
        if word and self._opens[token]:
            sentence.commit()
        if self._due(sentence) == sentence.read:  # else the subword is chosen again, after the read
            sentence.written.append(token)
        return True

    def _as_text(self, sentence: _Sentence) -> tuple[str, list[int]]:
        """A word of the text has the delay of its last character."""
        text = self.model.decode(sentence.written)
        parts = (self.model.decode(sentence.written[start:end]) for start, end in pairwise([0, *sentence.ends[:-1]]))
        ends = list(accumulate(len(part.replace(" ", "")) for part in parts))
        return text, [sentence.delays[bisect_left(ends, end)] for end in accumulate(map(len, words_of(text)))]


def _has_text(pair: Pair) -> bool:
    """Given only a no-break space, a model makes a sentence up."""
    return bool(pair.source.replace(ZERO_WIDTH_SPACE, "").strip())
