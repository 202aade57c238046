"""Raw text to words and back, in any script. Both directions only add or remove U+0020, and keep lines apart."""

from collections.abc import Sequence

import regex

# Scripts written without spaces between words. U+30FC lengthens a kana but belongs to no script.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNSPACED_RUN = regex.compile(f"[{_UNSPACED}]+")

# ICU's breaks depend on whether it has loaded its Japanese dictionary yet; this line makes sure that it has.
_PRIMER = "日本語\n"


def _break_words(text: str) -> list[str]:
    from icu4py.breakers import WordBreaker  # 30 MB of data that most corpora never need

    segments = list(WordBreaker(_PRIMER + text, "und"))
    return segments[segments.index("\n") + 1 :]


def tokenize(text: str) -> str:
    """ICU's words, except that `e-mail`, `2016년` and `...` stay whole."""
    # After this join, one space is a break of ICU's, and a space of the text has become three.
    text = " ".join(_break_words(text))
    letter = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
    text = regex.sub(rf"(?V1) (?<={letter} )(?:(-) )?(?={letter})", r"\1", text)
    text = text.replace(". .", "..").replace(". .", "..").replace("- -", "--").replace("- -", "--")
    return "\n".join(" ".join(filter(None, line.split(" "))) for line in text.split("\n"))


def detokenize(text: str) -> str:
    """Close up unspaced scripts and attach punctuation, by the usual conventions: the original spacing is gone."""
    wide = rf"[{_UNSPACED}\u00a0\u202f\u3000-\u303f\u30fb\uff01-\uff9f]"
    opener = r"[\p{Ps}¿¡‘“$£¥#]"
    closer = r"[\p{Pe},.!?:;%…”’،؛؟।]\p{P}*+(?![^ \n])"
    for rule, joined in (
        (r" {2,}", " "),
        (r"(?m)^ | $", ""),
        (r'(?<![^ \n])(["\']) ([^\n]+?) \1(?![^ \n])', r"\1\2\1"),
        (r'(?m)(?<=^") | (?="$)', ""),
        (r"([„‚]) ([^\n]+?) ([“‘])", r"\1\2\3"),
        (rf"(?<={wide}|(?<![^ \n]){opener}) | (?={wide}|{closer})", ""),
    ):
        text = regex.sub(rule, joined, text)
    return text


def is_unsegmented(sample: Sequence[str]) -> bool:
    """Whether sentences are written without spaces: ICU finds half as many words again inside their tokens."""
    runs = _UNSPACED_RUN.findall("\n".join(sample))
    tokens = sum(len(list(filter(None, sentence.split(" ")))) for sentence in sample)
    if 2 * sum(len(run) - 1 for run in runs) < max(tokens, 1):  # too few characters, however they divide
        return False
    inner_breaks = len(_break_words("\n".join(runs))) - (2 * len(runs) - 1)
    return 2 * inner_breaks >= tokens
