"""Sentences with phrases put off, as `mr-chunk` puts them off, and written as people write such an inversion."""

from collections import Counter
from random import Random

from mrtools.models.vocabulary import Vocabulary
from mrtools.text.characters import CLASSES, COMMA
from mrtools.text.nesting import INSIDE, SENTENCE
from mrtools.text.phrases import find_phrases
from mrtools.text.tagging import Language, language_of
from mrtools.train.noise import Ids, body_of, words_in

_COUNTS = 1, 1, 1, 2, 2, 3  # of the constituents that are put off
_PASSED = 0.5  # the share of commas that a phrase passes on its way


class Inversions:
    """Japanese, Korean and Chinese set a postponed phrase off with a comma, which is what a draft lacks."""

    def __init__(self, counts: Counter[int], vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        texts = {subword: vocabulary.decode([subword]) for subword, _ in counts.most_common()}
        self._commas = [subword for subword, text in texts.items() if len(text) == 1 and CLASSES[ord(text)] & COMMA]
        self._pauses = vocabulary.terminal_ids.union(self._commas)

    def apply(self, target: Ids, random: Random) -> tuple[Ids, set[int]]:
        """The new sentence, and the positions of its new commas."""
        body = body_of(target, self._vocabulary)
        words = [body[start:end] for start, end in words_in(body, self._vocabulary)]
        line = " ".join(self._vocabulary.decode(word).replace(" ", "") for word in words)
        if not self._commas or language_of(line) is Language.OTHER:
            return target, set()
        commas = {at for at, word in enumerate(words) if word[-1] in self._commas and random.random() >= _PASSED}
        spans, pause = _choose(find_phrases([(line, "")])[0], commas, random)
        moved = {word for start, end in spans for word in range(start, end)}
        stem = [subword for word in range(pause) if word not in moved for subword in words[word]]
        inverted, seams = self._without_pause(stem), set()
        for start, end in spans:
            seams.add(len(inverted))
            inverted += [self._commas[0], *self._without_pause([own for word in words[start:end] for own in word])]
        passed = sum(map(len, words[:pause]))
        return inverted + target[len(self._without_pause(target[:passed])) :], seams

    def _without_pause(self, subwords: Ids) -> Ids:
        return subwords[:-1] if subwords and subwords[-1] in self._pauses else subwords


def _choose(depths: bytes, commas: set[int], random: Random) -> tuple[list[tuple[int, int]], int]:
    """Constituents that do not overlap, in words, and the pause that they go to. `commas` has words that end in one."""
    ends = [word + 1 for word, depth in enumerate(depths[:-1]) if SENTENCE < depth < INSIDE]
    if not ends:
        return [], 0
    first = random.choice(ends)
    stops = (word + 1 for word, depth in enumerate(depths) if depth == SENTENCE)
    pauses = [0, *stops, *(end for end in ends if end - 1 in commas), len(depths)]
    opening, pause = max(at for at in pauses if at < first), min(at for at in pauses if at > first)
    spans: list[tuple[int, int]] = []
    for end in first, *random.choices([at for at in ends if opening < at < pause], k=random.choice(_COUNTS) - 1):
        start = next((at for at in range(end - 1, 0, -1) if depths[at - 1] <= depths[end - 1]), 0)
        if all(end <= other or until <= start for other, until in spans):
            spans.append((start, end))
    return spans, pause
