"""What can be wrong with the chunks that a language model gives for a draft (docs/language-models.md)."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import combinations

import regex

from mrtools.refine.rewriting import Token
from mrtools.stream.block import MAX_BYTES
from mrtools.text.content import content_of, is_function_word, is_short, letters_of
from mrtools.text.pair import Pair
from mrtools.text.punctuation import ends_sentence
from mrtools.text.tagging import Language, language_of

_FOREIGN = regex.compile(
    r"(?![\u200c\u200d])[\p{C}\p{Zl}\p{Zp}]"  # invisible; but Persian and Indic endings need the joiners
    r"|▁|@@"  # would be taken for a subword's marker
    r"|\ufffd|\\u\w{4}|<[|｜/]"  # what a broken tokeniser leaves, and control tokens
    r"|[*`]"  # Markdown, with which chat models mark their edits
)
_WORD = regex.compile(r"\p{L}{4,}")
_SCRIPT_OF_NAME = {"HIRAGANA": "KANA", "KATAKANA": "KANA", "IDEOGRAPHIC": "CJK"}
_SLACK = 8  # letters, by which any chunk may grow
_LEAST_SHARED = 0.4


def is_malformed(drafts: Sequence[str], chunks: Sequence[str]) -> bool:
    old, new = " ".join(drafts), " ".join(chunks)
    if len(chunks) != len(drafts) or not new.strip() or not set(_FOREIGN.findall(new)) <= set(_FOREIGN.findall(old)):
        return True
    return len(new.encode()) > min(3 * len(old.encode()) + 40, MAX_BYTES)


def is_cut_off(drafts: Sequence[str], chunks: Sequence[str]) -> bool:
    """Not every server says so."""
    return ends_sentence(list(drafts)) and not ends_sentence(list(chunks))


def changes_language(sources: Sequence[str], drafts: Sequence[str], chunks: Sequence[str]) -> bool:
    """By its scripts, by words that it copies from the source, and by how little of the draft's spelling it has."""
    old, new = " ".join(drafts).casefold(), " ".join(chunks).casefold()
    before, after = _scripts(old), _scripts(new)
    may_add = {"KANA"} if language_of(old) is Language.JAPANESE else set()
    if set(after) - set(before) - may_add or any(5 * before[own] > before.total() for own in set(before) - set(after)):
        return True
    untranslated = set(_WORD.findall(" ".join(sources).casefold())) - set(_WORD.findall(old))
    for words in (_WORD.findall(chunk.casefold()) for chunk in chunks):
        if 2 * sum(word in untranslated for word in words) >= max(len(words), 1):
            return True
    spelling = _trigrams(new)
    return len(spelling & _trigrams(old)) < _LEAST_SHARED * len(spelling) - _SLACK / 4


def moves_content(draft: Pair, drafts: Sequence[str], chunks: Sequence[str]) -> bool:
    """Whether a chunk has gained content that is still to come, or that an earlier chunk has lost."""
    sizes = [(letters_of(old).total(), letters_of(new).total()) for old, new in zip(drafts, chunks, strict=True)]
    grown, shrunk = (any(own[side] > 1.5 * own[1 - side] + _SLACK for own in sizes) for side in (1, 0))
    if grown and shrunk:  # also in other words
        return True
    language, translated = language_of(" ".join(drafts)), set(_translated(draft).values())
    content = cache(
        lambda text: content_of(text, language, lambda word: is_function_word(word) and word not in translated)
    )

    def surplus(text: str, other: str) -> set[str]:
        """A tagger may read the same letters as other words, so a word counts only if its letters are new too."""
        if not (letters := letters_of(text) - letters_of(other)):
            return set()
        more = Counter(word.lemma for word in content(text)) - Counter(word.lemma for word in content(other))
        return {word.lemma for word in content(text) if word.lemma in more and letters.keys() & word.text.casefold()}

    for at, gained in enumerate(map(surplus, chunks, drafts)):
        if gained and (
            any(word.lemma in gained for later in drafts[at + 1 :] for word in content(later))
            or any(gained & lost for lost in map(surplus, drafts[:at], chunks))
        ):
            return True
    return False


def crosses_more(draft: Pair, tokens: Sequence[Token]) -> bool:
    """Whether the words that remain, moved inside their chunks, have more crossing links than in the draft."""
    order = [origin for token in tokens for origin in token.origins]
    if order == sorted(order):
        return False
    source_of = {t: s for s, t in draft.links or ()}
    new, old = ([source_of[at] for at in own if at in source_of] for own in (order, sorted(order)))
    return sum(a > b for a, b in combinations(new, 2)) > sum(a > b for a, b in combinations(old, 2))


def drops_translation(draft: Pair, tokens: Sequence[Token]) -> bool:
    kept = {origin for token in tokens for origin in token.origins}
    return language_of(draft.target) is Language.OTHER and not kept.issuperset(_translated(draft))


def _translated(draft: Pair) -> dict[int, str]:
    """By position, the words that translate a long one. Without a tagger, only that shows that `dog` is content."""
    source, target = (
        ["".join(filter(str.isalnum, word)) for word in words] for words in (draft.source_words, draft.target_words)
    )
    return {t: target[t] for s, t in draft.links or () if source[s] and target[t] and not is_short(source[s].lower())}


def _scripts(text: str) -> Counter[str]:
    return Counter(map(_script, filter(str.isalpha, text)))


@cache
def _script(letter: str) -> str:
    name = regex.split("[ -]", unicodedata.name(letter, "CJK"))[0]
    return _SCRIPT_OF_NAME.get(name, name)


def _trigrams(text: str) -> set[bytes]:
    """Of bytes, so that one is a character in Chinese, Japanese and Korean."""
    data = "".join(filter(str.isalpha, text)).encode()
    return {data[at : at + 3] for at in range(len(data) - 2)}
