"""A draft's words as subwords, and an edited canvas as words again."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from mrtools.models.symbols import UNK
from mrtools.models.vocabulary import Vocabulary
from mrtools.refine.canvas import INSERTED, Canvas
from mrtools.refine.copies import copied_spans


class SplitWords:
    def __init__(self, vocabulary: Vocabulary, words: list[str]) -> None:
        # Subwords cannot spell a word with <unk> in it, so that is one subword, which is never edited.
        split = [(UNK,) if UNK in subwords else subwords for subwords in map(vocabulary.split, words)]
        self.vocabulary, self.words = vocabulary, words
        self.subwords = [subword for word in split for subword in word]
        self.owners = [word for word, subwords in enumerate(split) for _ in subwords]
        self.starts = [0, *accumulate(map(len, split))]

    def protected(self, word: int, uncopied: Counter[str]) -> dict[int, bool]:
        """For `Canvas.protected`. To the model the subwords of a rare name look like faults, and it would mangle it."""
        first, after = self.starts[word : word + 2]
        subwords, byte_and_unk_ids = self.subwords[first:after], self.vocabulary.byte_and_unk_ids
        spans, protected = list(copied_spans(self.words[word], uncopied)), dict[int, bool]()
        if not spans and byte_and_unk_ids.isdisjoint(subwords):
            return protected
        starts = [0, *accumulate(len(self.vocabulary.spellings[subword].strip(b" ")) for subword in subwords)]
        # A word with an unknown character is protected as far as that; its ending may still change.
        spans += [(0, starts[at + 1]) for at, subword in enumerate(subwords) if subword in byte_and_unk_ids][-1:]
        for start, end in spans:
            inside = [at for at in range(len(subwords)) if starts[at] < end and start < max(starts[at + 1], 1)]
            for at in inside:
                protected[first + at] = at != inside[0] or protected.get(first + at, False)
        return protected

    def read_back(self, canvas: Canvas) -> tuple[list[str], list[set[int]], list[int]]:
        """The canvas's words. For each, the draft's words that it has subwords of, and its first subword's origin."""
        words, origins, word = list[str](), list[list[int]]([[]]), b""
        for text, origin in (*self._spell(canvas.subwords, canvas.origins), (b" ", INSERTED)):
            for number, part in enumerate(text.split(b" ")):
                if number and word:
                    words.append(word.decode(errors="replace"))
                    origins.append([])
                    word = b""
                word += part
                origins[-1] += [origin] * bool(part)
        owners = [{self.owners[origin] for origin in own if origin >= 0} for own in origins[:-1]]
        return words, owners, [own[0] for own in origins[:-1]]

    def _spell(self, subwords: list[int], origins: list[int]) -> Iterator[tuple[bytes, int]]:
        """Text, with its origin. A word that is still whole is copied, since subwords may not spell it."""
        at = 0
        while at < len(subwords):
            word = self.owners[origins[at]] if origins[at] >= 0 else None
            whole = [] if word is None else list(range(*self.starts[word : word + 2]))
            if word is not None and origins[at : at + len(whole)] == whole:
                yield self.vocabulary.spell_word(self.words[word]), origins[at]
                at += len(whole)
            else:
                text = self.vocabulary.spellings[subwords[at]]
                # A word that has lost its start does not join the word before, unless punctuation is all it has left.
                apart = word is not None and at and origins[at - 1] >= 0 and self.owners[origins[at - 1]] != word
                yield b" " * bool(apart and text.decode(errors="ignore")[:1].isalnum()) + text, origins[at]
                at += 1


def bracketed(vocabulary: Vocabulary, subwords: list[int], positions: list[int]) -> str:
    """The text of `subwords`, with brackets around those at `positions`."""
    text = b""
    for at, subword in enumerate(subwords):
        opening, closing = (at in positions and other not in positions for other in (at - 1, at + 1))
        spelt = vocabulary.spellings[subword]
        before, after = b" " * spelt.startswith(b" "), b" " * spelt[1:].endswith(b" ")
        text += before + b"[" * opening + spelt.strip(b" ") + b"]" * closing + after
    return text.decode(errors="replace").strip(" ")
