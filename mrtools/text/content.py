"""What a sentence says apart from its joints: its content words, numbers and negations (docs/refinement.md)."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

from mrtools.text.subwords import in_whole_words
from mrtools.text.tagging import WIDE_GAP, Language, mecab_rows

_FREE_MARKS = frozenset(".,;。、，．；،।")
_WORD_OR_MARK = regex.compile(r"\w+(?:['’]\w+)*|\S")
_SHORT = regex.compile(r"\p{Ll}{1,3}")
_NO_SYMBOLS = regex.compile(r"[^\p{L}\p{N}\p{S}%#]+")
_NUMBER = regex.compile(r"(?:(?<![\w)])[-−])?\d+(?:[.,:]\d+)*|[〇零一二三四五六七八九十百千万萬億亿两]+")
# Articles, prepositions, copulas and "and", in English, German, Dutch, French, Spanish, Italian and Portuguese.
_THREE_LETTERS = regex.compile(
    "the|and|for|are|was|has|its|de[mnrsl]|die|das|ein|und|mit|vo[mn]|au[fsx]|bei|zu[mr]|ist|hat|het|een|van|met|[ld]es"
    "|un[ea]|par|sur|est|qu[ei]|l[oa]s|co[nm]|por|gli|per|che|nel|uma"
)
_SHORT_NEGATION = regex.compile("n|n[aeiouãéèá].?|pas|ei|ej|sem|sin|yok|tak|н[еиі].?|без|δεν?|μην?")

_IPADIC_FUNCTION = "助詞", "助動詞", "接続詞"
_JAPANESE_NEGATIONS = {"ない", "無い", "ぬ", "ん", "まい", "な"}
_JAPANESE_RELATIONS = {"から", "まで", "より", "ので", "のに", "ば"}
_JAPANESE_CONTENT = _JAPANESE_NEGATIONS | _JAPANESE_RELATIONS | {"たい", "べし", "しか", "だけ", "のみ"}
_JAPANESE_LIGHT_WORDS = {"の", "こと", "もの", "いる", "おる"}  # nominalisers, and the verbs of ている
# Endings, the copula, conjunctions, and particles other than those that mean "from", "only" and the like.
_SEJONG_FUNCTION = "E", "VCP", "MAJ", "JKS", "JKC", "JKO", "JKG", "JKQ", "JC"
_KOREAN_FUNCTION = {("것", "NNB"), ("은", "JX"), ("는", "JX"), ("ᆫ", "JX"), ("요", "JX")}
# Endings and conjunctions of condition, cause, contrast, choice, purpose, question and tense.
_KOREAN_RELATION = regex.compile(".*(?:면|지만|거나|든지|므로|도록|려고|까)|[었았였겠]|또는|혹은|그러나|이?나")
_JIEBA_FUNCTION = "u", "y", "c"
_CHINESE_RELATION = regex.compile("如果|若|除非|否[则則]|因.|由[于於]|所以|但是?|可是|[虽雖]然|即使|或.?|[吗嗎]")


class Content(NamedTuple):
    lemma: str
    text: str  # as it stands in the sentence, perhaps with an ending


def is_short(word: str) -> bool:
    """Without a tagger, only such a word can be a function word."""
    return bool(_SHORT.fullmatch(word)) and not _SHORT_NEGATION.fullmatch(word)


def is_function_word(word: str) -> bool:
    """Where no vocabulary says which short words are frequent."""
    return is_short(word) and (len(word) < 3 or bool(_THREE_LETTERS.fullmatch(word)))


def letters_of(text: str) -> Counter[str]:
    """With digits and symbols. Reordering leaves these as they are, even where it drops a comma."""
    return Counter(_symbols(text))


def have_same_letters(one: str, other: str) -> bool:
    """Most candidates are only reordered, and this says so several times as fast as `letters_of`."""
    return one == other or sorted(_symbols(one)) == sorted(_symbols(other))


def _symbols(text: str) -> str:
    return _NO_SYMBOLS.sub("", text.casefold().replace(" ", ""))


def numbers_of(text: str) -> Counter[str]:
    return Counter(_NUMBER.findall(text))


def content_of(text: str, language: Language, is_function: Callable[[str], bool] = is_function_word) -> list[Content]:
    """In the order of the text, however that is split. `is_function` is for a language without a tagger."""
    text = in_whole_words(text)
    found: Iterator[Content]
    if language is Language.OTHER:
        found = (Content(word.casefold(), word) for word in _WORD_OR_MARK.findall(text) if not is_function(word))
    elif language is Language.KOREAN:
        found = _korean(text)
    else:
        found = (_japanese if language is Language.JAPANESE else _chinese)(WIDE_GAP.sub("", text))
    return [content for content in found if content.text.strip() and not _FREE_MARKS.issuperset(content.text)]


def _japanese(text: str) -> Iterator[Content]:
    for row in mecab_rows(text, Language.JAPANESE):
        word, features = row.rsplit("\t", 1)
        lemma = features.split(",")[6]
        if ",非自立," in features and lemma in _JAPANESE_LIGHT_WORDS:
            continue
        if lemma in _JAPANESE_CONTENT or not features.startswith(_IPADIC_FUNCTION):
            yield Content(word if lemma == "*" else lemma, word)


def _korean(text: str) -> Iterator[Content]:
    previous = ""
    for row in mecab_rows(text, Language.KOREAN):
        word, features = row.rsplit("\t", 1)
        labels, *_, parts = features.split(",")
        for lemma, label in [(word, labels)] if parts == "*" else (part.split("/")[:2] for part in parts.split("+")):
            is_function = label.startswith(_SEJONG_FUNCTION) or (lemma, label) in _KOREAN_FUNCTION
            is_function &= not _KOREAN_RELATION.fullmatch(lemma)
            # A particle after a finished verb mends nothing: it is left over from a word that the model meant to add.
            if not is_function or (label.startswith("J") and previous in ("EF", "EC")):
                yield Content(lemma, word)
            previous = label


def _chinese(text: str) -> Iterator[Content]:
    import rjieba

    for word, label in rjieba.tag(text):
        if not label.startswith(_JIEBA_FUNCTION) or _CHINESE_RELATION.fullmatch(word):
            yield Content(word, word)
