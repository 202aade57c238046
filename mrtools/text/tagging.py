"""Parts of speech, from the tagger that a line's script calls for, in one alphabet for all languages.

n  noun or symbol          v  verb or adjective          d  adverb
N  word with a capital     x  auxiliary or copula        c  conjunction
s  suffix or bound noun    e  ending that joins clauses  a  determiner or prefix
t  topic, or time          m  ending of a modifier       r  preposition
p  case particle           l  Chinese postposition       -  word or mark that binds both neighbours
,  comma                   .  end of a sentence          j  marks an adjective

A morpheme that does several jobs has several letters: `만든` is `vm`.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import cache, lru_cache
from threading import Lock
from typing import Any

import regex

from mrtools.text.characters import CLASSES, COMMA, TERMINAL, WIDE_CHARACTERS

Morpheme = tuple[str, str]  # its text and its letters

# The taggers for Japanese and Chinese expect text without these spaces.
WIDE_GAP = regex.compile(rf"(?<=[{WIDE_CHARACTERS}]) +| +(?=[{WIDE_CHARACTERS}])")


class Language(Enum):
    JAPANESE = auto()
    KOREAN = auto()
    CHINESE = auto()
    OTHER = auto()


class _Scripts(dict[int, str]):
    """For `str.translate`: g for Hangul, k for kana, h for Han, a for any other letter, s for a space, or else x."""

    _KINDS = regex.compile(
        r"(?P<g>\p{Hangul})|(?P<k>[\p{Hiragana}\p{Katakana}])|(?P<h>\p{Han})|(?P<a>[^\W\d_\p{Lm}])|(?P<s> )"
    )

    def __missing__(self, code: int) -> str:
        match = self._KINDS.match(chr(code))
        return self.setdefault(code, (match and match.lastgroup) or "x")


_SCRIPTS, _OTHER_WORD = _Scripts(), re.compile("a[ax]*")
# Han characters without any of these are names or titles, which may well be Japanese.
_CHINESE_GRAMMAR = regex.compile("[的是在了不有和我你他她它们們这這那个個把被对對从從与與为為于於就也都很将將，]")


def _table(words_by_letters: dict[str, str]) -> dict[str, str]:
    return {word: letters for letters, words in words_by_letters.items() for word in words.split()}


# The labels of each tagger. Of those that a morpheme's label starts with, the longest counts.
_IPADIC = _table(
    {
        "s": "名詞,接尾 名詞,非自立 名詞,特殊",
        "ts": "名詞,接尾,助数詞 名詞,接尾,副詞可能",
        "nts": "名詞,副詞可能",
        "sp": "名詞,非自立,副詞可能",
        "v": "動詞,自立",
        "vj": "形容詞,自立",
        "x": "動詞 形容詞 助動詞 名詞,動詞非自立的",
        "p": "助詞",
        "m": "助詞,連体化",
        "e": "助詞,接続助詞 助詞,終助詞",
        "a": "連体詞 接頭詞",
        "d": "副詞",
        "c": "接続詞",
        "-": "助詞,並立助詞 名詞,接続詞的",
    }
)
_SEJONG = _table(
    {
        "s": "NNB XSN ETN",
        "v": "VV",
        "vj": "VA",
        "x": "V XS EP",
        "xj": "XSA",
        "p": "J",
        "m": "ETM JKG",
        "e": "E",
        "a": "MM XPN",
    }
    | {"d": "MAG", "c": "MAJ", "-": "JC"}
)
_JIEBA = _table(
    {"n": "vn", "s": "k q", "ns": "m", "t": "t", "v": "v", "x": "u y", "m": "uj", "l": "f", "r": "p", "a": "b h"}
    | {"d": "d ad vd", "c": "c", "-": "uv ud"}
)

# Function words whose labels say too little.
_JAPANESE_WORDS = _table(
    {"t": "は", "s": "為", "sp": "場合 際", "-": "または 又は および 及び ならびに 並びに あるいは もしくは すなわち"}
)
_KOREAN_WORDS = _table({"sp": "때 후 뒤 이후 동안 경우", "p": "함께 같이", "-": "및 또는 혹은"})
_CHINESE_WORDS = _table(
    {
        "x": "著",
        "l": "时 時 时候 時候 期间 期間 以来 以來 来说 來說 而言",
        "d": "将 將 会 會 能 要 可以 可能 能够 能夠 应该 應該 必须 必須 没有 沒有 所",
        "-": "和 与 與 及 及其 以及 或 之 、",
    }
)
# Verbs that mean little without the phrase before them, as in `と する` and `에 대한`.
_LIGHT_VERBS = _table(
    {"x": "する なる できる 出来る いう よる おく つく ない 하 되 대하 위하 통하 의하 관하 인하 비하 따르 더불 같 아니"}
)
_KOREAN_COMPLEMENTS = "다고", "라고", "냐고", "자고", "는지", "도록", "게"

_WORD_OR_MARK = regex.compile(r"&#?\w+;|\w+(?:[-'’.,:]\w+)*|\S")
_HAS_POSTPOSITIONS = regex.compile(r"[\u0900-\u0dff\p{Tibetan}\p{Myanmar}]")  # the first range is the Indic scripts
_SHORT_WORD = 3  # letters

_CACHED_WORDS = 1 << 16
_MECAB_LOCK = Lock()  # a tagger holds the sentence that it is working on


def language_of(text: str) -> Language:
    scripts = text.translate(_SCRIPTS)
    hangul, kana, han = map(scripts.count, "gkh")
    if hangul + kana + han <= len(_OTHER_WORD.findall(scripts)):
        return Language.OTHER
    if 10 * max(hangul, kana) < han and _CHINESE_GRAMMAR.search(text):
        return Language.CHINESE
    return Language.KOREAN if hangul > kana else Language.JAPANESE


def tag(text: str, language: Language) -> Iterable[Morpheme]:
    if language is Language.OTHER:
        return map(_by_shape, _WORD_OR_MARK.findall(text))
    if language is Language.CHINESE:
        import rjieba

        return [_chinese(word, label) for word, label in rjieba.tag(text) if not word.isspace()]
    return map(_japanese if language is Language.JAPANESE else _korean, mecab_rows(text, language))


def mecab_rows(text: str, language: Language) -> list[str]:
    """For each morpheme, its text, a tab and the dictionary's features."""
    with _MECAB_LOCK:
        return list(_mecab(language).parse(text.replace("\0", " ")).split("\n")[:-2])


@cache
def _mecab(language: Language) -> Any:
    if language is Language.KOREAN:
        import mecab_ko  # type: ignore[import-untyped]

        return mecab_ko.Tagger()
    import ipadic  # type: ignore[import-untyped]
    import MeCab  # type: ignore[import-untyped]

    return MeCab.Tagger(ipadic.MECAB_ARGS)


def _look_up(labels: dict[str, str], label: str) -> str:
    return labels.get(max(filter(label.startswith, labels), key=len, default=""), "n")


def _punctuation(word: str) -> str | None:
    if any(map(str.isalnum, word)):
        return None
    mark = word[-1]
    if CLASSES[ord(mark)] & TERMINAL or mark in ";；:：":
        return "."
    return "," if CLASSES[ord(mark)] & COMMA else "s" if mark in "%％°€" else "a" if mark in "$£¥#¿¡" else "-"


@lru_cache(_CACHED_WORDS)
def _japanese(row: str) -> Morpheme:
    word, features = row.rsplit("\t", 1)
    letters, (form, lemma) = _look_up(_IPADIC, features), features.split(",")[5:7]
    if letters[0] in "vx":
        letters = _LIGHT_VERBS.get(lemma, letters) + {"基本形": "m", "体言接続": "jm"}.get(form, "")
    elif letters == "p" and "連語" in features and word[-1] in "るうた":  # における, という
        letters = "m"
    return word, _punctuation(word) or _JAPANESE_WORDS.get(word, letters)


@lru_cache(_CACHED_WORDS)
def _korean(row: str) -> Morpheme:
    word, features = row.rsplit("\t", 1)
    labels, *_, parts = features.split(",")
    letters = "".join(_look_up(_SEJONG, label) for label in labels.split("+"))
    if letters[0] == "v":
        letters = _LIGHT_VERBS.get(word if parts == "*" else parts.partition("/")[0], "v") + letters[1:]
    if letters[-1] == "e" and word.endswith(_KOREAN_COMPLEMENTS):
        letters += "p"
    elif labels == "EC" and word == "지":  # a negation follows, though 마십시오 is tagged as "drink"
        letters = "-"
    elif labels == "JX" and word in ("은", "는"):
        letters = "t"
    return word, _punctuation(word) or _KOREAN_WORDS.get(word, letters)


@lru_cache(_CACHED_WORDS)
def _chinese(word: str, label: str) -> Morpheme:
    return word, _CHINESE_WORDS.get(word) or _punctuation(word) or _look_up(_JIEBA, label)


@lru_cache(_CACHED_WORDS)
def _by_shape(word: str) -> Morpheme:
    """Without a tagger, a short word counts as an article or a preposition, and a number as a determiner."""
    if word[0] == "&":  # as in `&apos;`
        return word, "-"
    if mark := _punctuation(word):
        return word, mark
    if word[0].isdigit():
        return word, "a"
    if len(word) > _SHORT_WORD or word[-1].isdigit():
        return word, "N" if word[0].isupper() else "n"
    return word, "s" if _HAS_POSTPOSITIONS.match(word) else "Na" if word[0].isupper() else "r"
