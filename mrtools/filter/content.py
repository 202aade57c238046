"""Whether a candidate has lost or gained content. One wrong word hardly moves BERTScore, so this has its own test."""

from collections import Counter
from collections.abc import Sequence

from mrtools.filter.scorers import whole_words
from mrtools.text.content import content_of, have_same_letters, letters_of, numbers_of
from mrtools.text.pair import Pair
from mrtools.text.tagging import language_of


class ContentGuard:
    name = "with other content"

    def rejects(self, pairs: Sequence[Pair]) -> Sequence[bool]:
        return list(map(changes_content, *whole_words([(pair.target, pair.ref or "") for pair in pairs])))


def changes_content(candidate: str, reference: str) -> bool:
    """In a new order a tagger may read the same letters as other words, so a word counts only if letters differ too."""
    if candidate != reference and numbers_of(candidate) != numbers_of(reference):
        return True
    if have_same_letters(candidate, reference):
        return False
    ours, theirs, language = letters_of(candidate), letters_of(reference), language_of(reference)
    new, old = (content_of(text, language) for text in (candidate, reference))
    for own, other, letters in (new, old, ours - theirs), (old, new, theirs - ours):
        surplus = Counter(word.lemma for word in own) - Counter(word.lemma for word in other)
        if any(word.lemma in surplus and not letters.keys().isdisjoint(word.text.casefold()) for word in own):
            return True
    return False
