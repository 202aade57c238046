"""Noisy copies of correct sentences, for a Levenshtein model to learn to refine (docs/refinement.md).

No error moves a word, so the model never learns to put a draft back in its old order.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from random import Random

from mrtools.models.vocabulary import Vocabulary

Ids = list[int]
Edit = tuple[int, int, Sequence[int]]  # a span, and what takes its place

FUNCTION_SHARE = 0.55  # function subwords are the most frequent ones, up to this share of the text
FUNCTION_SYMBOLS = 0.04  # and of the vocabulary; at least ten are allowed
CLEAN_SHARE = 0.22  # the share of sentences that get no error
SUBWORDS_PER_ERROR = 10  # after a sentence's first
AT_THE_END = 0.3  # the share of seam errors there: the last word is the one that reordering nearly always changes
_LONGEST_ENDING, _STEM_BYTES = 5, 5  # a stem is two Hangul or Han characters, or five Latin letters


def random_delete(target: Ids, random: Random) -> Ids:
    """fairseq's `random_delete`: any number of the subwords, short of all, are left."""
    kept = set(random.sample(range(len(target)), random.randrange(len(target))))
    return [subword for position, subword in enumerate(target) if position in kept]


def body_of(target: Ids, vocabulary: Vocabulary) -> Ids:
    """Without the final punctuation."""
    end = len(target)
    while end and target[end - 1] in vocabulary.terminal_ids:
        end -= 1
    return target[:end]


def words_in(body: Ids, vocabulary: Vocabulary) -> list[tuple[int, int]]:
    opens = vocabulary.opens
    return list(pairwise([*(at for at, subword in enumerate(body) if opens[subword] or not at), len(body)]))


class DraftNoise:
    """The errors of a reordered draft. All that it knows of the language comes from counting in `targets`."""

    def __init__(self, targets: Sequence[Ids], vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.counts = Counter(subword for target in targets for subword in target)
        self._function = self._most_frequent(self.counts)
        # Runs of function subwords, inside sentences and at their ends, as often as they occur.
        self._endings: tuple[list[Ids], list[Ids]] = [], []
        forms: Counter[tuple[int, ...]] = Counter()
        for target in targets:
            body = body_of(target, self._vocabulary)
            for start, end in self._runs(body):
                self._endings[end == len(body)].append(body[start:end])
            forms.update(
                tuple(body[start : self._letters_end(body, start, end)])
                for start, end in words_in(body, self._vocabulary)
            )
        self._forms: dict[bytes, list[tuple[int, ...]]] = defaultdict(list)
        for form, count in forms.items():
            self._forms[self._stem(form)] += [form] * int(count**0.7)
        self._forms[b""] = []
        kinds = {self._drop: 7, self._double: 3, self._strand: 2, self._change_ending: 5, self._inflect: 3}
        self._kinds, self._weights = list(kinds), list(kinds.values())

    def apply(self, target: Ids, random: Random) -> Ids:
        """The final punctuation stays, as it does in reordering."""
        body = body_of(target, self._vocabulary)
        if not body or random.random() < CLEAN_SHARE:
            return target
        wanted = 1 + int(random.expovariate(SUBWORDS_PER_ERROR / len(body)))
        words, edits = words_in(body, self._vocabulary), list[Edit]()
        for kind in random.choices(self._kinds, self._weights, k=4 * wanted):
            edit = kind(body, words, random)
            if edit and len(edits) < wanted and all(edit[1] < start or end < edit[0] for start, end, _ in edits):
                edits.append(edit)
        draft = list(target)
        for start, end, subwords in sorted(edits, key=lambda edit: -edit[0]):
            draft[start:end] = subwords
        return draft

    def _drop(self, body: Ids, words: list[tuple[int, int]], random: Random) -> Edit | None:
        """A function subword; less often a whole run of them. A lost content word would teach the model to pad."""
        single = [(position, position + 1) for position, subword in enumerate(body) if subword in self._function]
        (spans,) = random.choices([single, list(self._runs(body))], [7, 2])
        return (*random.choice(spans), []) if spans else None

    def _double(self, body: Ids, words: list[tuple[int, int]], random: Random) -> Edit | None:
        """A function word, or any few words."""
        function = [word for word in words if word[1] - word[0] == 1 and body[word[0]] in self._function]
        first = random.randrange(len(words))
        start, end = words[first][0], words[min(first + random.choice([0, 0, 1, 2]), len(words) - 1)][1]
        if function and random.random() < 0.5:
            start, end = random.choice(function)
        return end, end, body[start:end]

    def _strand(self, body: Ids, words: list[tuple[int, int]], random: Random) -> Edit | None:
        """Function subwords that have lost their word."""
        place = random.choice([0, *(end for _, end in words)])
        ending = self._ending(random.random() < 0.3, random)
        return (place, place, ending) if ending and (place or self._vocabulary.opens[ending[0]]) else None

    def _change_ending(self, body: Ids, words: list[tuple[int, int]], random: Random) -> Edit | None:
        """An ending that fits the old word order: a sentence's ending in the middle, or a phrase's at the end."""
        runs = list(self._runs(body))
        if not runs:
            return None
        start, end = runs[-1] if random.random() < AT_THE_END else random.choice(runs)
        ending = self._ending(end < len(body) and random.random() < 0.5, random)
        return (start, end, ending) if ending and (start or self._vocabulary.opens[ending[0]]) else None

    def _inflect(self, body: Ids, words: list[tuple[int, int]], random: Random) -> Edit | None:
        """The same, where the ending is part of the word: another form of its stem."""
        start, end = words[-1] if random.random() < AT_THE_END else random.choice(words)
        end = self._letters_end(body, start, end)
        forms = self._forms.get(self._stem(body[start:end]))
        return (start, end, form) if forms and (form := random.choice(forms)) != tuple(body[start:end]) else None

    def _ending(self, final: bool, random: Random) -> Ids:
        return random.choice(self._endings[final] or [[]])

    def _most_frequent(self, counts: Counter[int]) -> set[int]:
        chosen, left = set(), FUNCTION_SHARE * counts.total()
        for subword, count in counts.most_common(max(int(FUNCTION_SYMBOLS * len(self._vocabulary)), 10)):
            if left > 0 and subword not in self._vocabulary.byte_and_unk_ids:
                chosen.add(subword)
            left -= count
        return chosen - self._vocabulary.terminal_ids

    def _runs(self, body: Ids) -> Iterator[tuple[int, int]]:
        end = 0
        for function, run in groupby(body, self._function.__contains__):
            start, end = end, end + len(list(run))
            if function:
                yield max(start, end - _LONGEST_ENDING), end

    def _letters_end(self, body: Ids, start: int, end: int) -> int:
        """Where the punctuation on a word begins."""
        while end > start + 1 and not self._vocabulary.spellings[body[end - 1]].decode(errors="ignore").isalpha():
            end -= 1
        return end

    def _stem(self, form: Sequence[int]) -> bytes:
        text = b"".join(self._vocabulary.spellings[subword] for subword in form).strip()
        end = _STEM_BYTES
        while end < len(text) and text[end] & 0xC0 == 0x80:  # to the end of the character
            end += 1
        return text[:end] if len(text) >= _STEM_BYTES else b""
