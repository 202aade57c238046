"""One language's words as a model's numbers, and back. Users never see subwords."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from io import BytesIO, StringIO

import sentencepiece

from mrtools.models.symbols import BOS, EOS, PAD, SPECIALS, UNK
from mrtools.text.characters import CLASSES, TERMINAL
from mrtools.text.preparation import Form

MOST_SYMBOLS = 32_000
_MOST_WORDS = 500_000  # the rarest words change no merge
_MARK = "▁"
# SentencePiece would read a ▁ of the text as a space. No word holds a tab, so that stands in for it.
_STAND_IN = "\t"
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


@dataclass(frozen=True)
class Vocabulary:
    """Ours is a SentencePiece model alone. One from fairseq has a dictionary, and perhaps a model of either kind."""

    spm: bytes | None = None
    bpe: bytes | None = None  # subword-nmt's codes
    dictionary: bytes | None = None  # a symbol on each line, after the four special ones

    @classmethod
    def learn(cls, words: Counter[str], size: int | None = None) -> "Vocabulary":
        """BPE over bytes that normalises nothing. It depends on the counts alone, and shrinks to fit them."""
        parts = Counter({"a": 1})
        for word, count in sorted(words.items(), key=lambda entry: (-entry[1], entry[0]))[:_MOST_WORDS]:
            for part in re.split(rf"[\s{_MARK}]", word[:100]):  # fairseq's dictionaries cannot hold any kind of space
                parts[part] += count * bool(part)
        size = size or min(round(5 * math.sqrt(words.total()) / 64) * 64 + 256, MOST_SYMBOLS)
        letters = len(set("".join(parts)))
        model = BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(f"{part}\t{count}" for part, count in (+parts).items()),
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size, len(SPECIALS) + 256 + letters + letters // 4 + 16),
            hard_vocab_limit=False,
            byte_fallback=True,
            normalization_rule_name="identity",
            character_coverage=0.9999,
            bos_id=BOS,
            pad_id=PAD,
            eos_id=EOS,
            unk_id=UNK,
            num_threads=1,
            minloglevel=2,
        )
        return cls(spm=model.getvalue())

    def __len__(self) -> int:
        return len(self.symbols)

    @cached_property
    def symbols(self) -> list[str]:
        if self.dictionary is not None:
            return [*SPECIALS, *self.dictionary.decode().split("\n")[:-1]]
        return self._processor.id_to_piece(list(range(len(self._processor))))

    @cached_property
    def split(self) -> Callable[[str], tuple[int, ...]]:
        """A word's subwords. They depend on that word alone, so unread words cannot change them."""
        numbers = {symbol: number for number, symbol in enumerate(self.symbols) if number > UNK}
        cut = self._cutter()
        return lru_cache(1 << 18)(lambda word: tuple(numbers.get(subword, UNK) for subword in cut(word)) or (UNK,))

    def _cutter(self) -> Callable[[str], Sequence[str]]:
        if self.spm is not None:
            mark = _STAND_IN if f"<0x{ord(_STAND_IN):02X}>" in self.symbols else _MARK
            return lambda word: self._processor.encode(word.replace(_MARK, mark), out_type=str)
        if self.bpe is not None:
            from subword_nmt.apply_bpe import BPE

            codes = BPE(StringIO(self.bpe.decode()))
            return lambda word: codes.segment_tokens([word])
        return lambda word: [word]

    @cached_property
    def _processor(self) -> sentencepiece.SentencePieceProcessor:
        return sentencepiece.SentencePieceProcessor(model_proto=self.spm)

    def encode(self, words: Sequence[str]) -> list[int]:
        return [subword for word in map(self.split, words) for subword in word]

    @cached_property
    def spellings(self) -> list[bytes]:
        """What each symbol writes, with a space where a word begins or ends."""
        if self.spm is None:
            return [(s[:-2] if self.bpe is not None and s.endswith("@@") else s + " ").encode() for s in self.symbols]
        written = (
            bytes.fromhex(m[1]) if (m := _BYTE.fullmatch(s)) else s.replace(_MARK, " ").encode() for s in self.symbols
        )
        return [text.replace(_STAND_IN.encode(), _MARK.encode()) for text in written]

    @cached_property
    def banned_ids(self) -> list[int]:
        """Symbols that a model may not write: markers, fairseq's padding words, and what would break a line."""
        breaking = (n for n, text in enumerate(self.spellings) if re.search(rb"[\0\t\n\r]|^madeupword\d{4} ?$", text))
        return [BOS, PAD, UNK, *breaking]

    @cached_property
    def wide_space_ids(self) -> list[int]:
        """The first byte of U+3000. Kana start with it too, so it counts only if such characters have subwords."""
        byte = "\u3000".encode()[:1]
        numbers = [number for number, text in enumerate(self.spellings) if byte in text]
        return [number for number in numbers if self.spellings[number] == byte] if len(numbers) > 1 else []

    def spell_word(self, word: str) -> bytes:
        """With the space that its subwords would have."""
        return (f"{word} " if self.spm is None else f" {word}").encode()

    @cached_property
    def opens(self) -> list[bool]:
        """For each symbol, whether a word starts with it. Only SentencePiece marks that; else all are taken to."""
        return [self.spm is None or text.startswith(b" ") for text in self.spellings]

    @cached_property
    def terminal_ids(self) -> frozenset[int]:
        texts = (text.decode(errors="replace").strip(" ") for text in self.spellings)
        return frozenset(
            number for number, text in enumerate(texts) if text and all(CLASSES[ord(c)] & TERMINAL for c in text)
        )

    @property
    def form(self) -> Form:
        """Whether it was learnt from raw or from tokenised text, for a model that has no record of that."""
        symbols = [symbol for symbol in self.symbols if not _BYTE.fullmatch(symbol)]
        if self.spm is not None:  # the frequent ones come first
            tokenised = not {f"{_MARK}{mark}" for mark in ".,。、，"}.isdisjoint(symbols[:100])
        else:
            tokenised = 100 * sum(bool(re.search(r"\w\w[.,]$", symbol)) for symbol in symbols) < len(symbols)
        return Form.TOKENS if tokenised else Form.RAW

    @property
    def is_lower_case(self) -> bool:
        text = "".join(symbol for symbol in self.symbols if not _BYTE.fullmatch(symbol))
        return text.islower()

    @cached_property
    def byte_and_unk_ids(self) -> frozenset[int]:
        """Symbols for text that the model does not know, which editing must leave alone: <unk> and single bytes."""
        return frozenset([UNK, *(number for number, symbol in enumerate(self.symbols) if _BYTE.fullmatch(symbol))])

    def words(self, subwords: Sequence[int], finished: bool = True) -> Iterator[tuple[str, int]]:
        """Each word, and the position of the subword that shows it to be complete; at the end, that of </s>."""
        spellings, word = self.spellings, b""
        for position, text in enumerate([*(spellings[subword] for subword in subwords), b" " * finished]):
            *complete, word = (word + text).split(b" ")
            for done in complete:
                if decoded := done.decode(errors="ignore"):
                    yield decoded, position

    def decode(self, subwords: Sequence[int]) -> str:
        return " ".join(word for word, _ in self.words(subwords))
