"""Raw text to words, in any script."""

import regex

from mrtools.stream.tokens import squeeze
from mrtools.text.characters import UNSPACED_LETTERS
from mrtools.text.subwords import CONTINUES, OPENS, subword_marker

SPACED_LETTER = rf"(?:(?![{UNSPACED_LETTERS}])[\p{{L}}\p{{M}}\p{{N}}])"
ZERO_WIDTH_SPACE = "\u200b"

# ICU's breaks depend on whether it has loaded its Japanese dictionary yet; this line makes sure that it has.
_PRIMER = "日本語\n"


def break_words(text: str) -> list[str]:
    from icu4py.breakers import WordBreaker  # 30 MB of data that most corpora never need

    segments = list(WordBreaker(_PRIMER + text, "und"))
    return segments[segments.index("\n") + 1 :]


def tokenize(text: str) -> str:
    """ICU's words, except that `e-mail`, `2016년`, `-5`, `.5` and `...` stay whole, and so do marked subwords.

    It keeps lines apart, and only adds or removes spaces, U+200B among them.
    """
    given = text
    if ZERO_WIDTH_SPACE in text:  # one that stands alone is a user's token
        text = regex.sub(r"(?<=[^ \n\u200b])\u200b+|(?<!\u200b)\u200b++(?=[^ \n])", " ", text)
    # After this join, one space is a break of ICU's, and a space of the text has become three.
    text = " ".join(break_words(text))
    text = regex.sub(rf" (?<={SPACED_LETTER} )(?:(-) )?(?={SPACED_LETTER})", r"\1", text)
    text = regex.sub(r"([-.]) (?=\d)(?<=(?:^|\n |  ). )", r"\1", text)
    text = text.replace(". .", "..").replace(". .", "..").replace("- -", "--").replace("- -", "--")
    lines = text.split("\n")
    if CONTINUES in given or OPENS in given:
        lines = [old if subword_marker([old]) else new for old, new in zip(given.split("\n"), lines, strict=True)]
    return "\n".join(map(squeeze, lines))
