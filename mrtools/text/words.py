"""Raw text to words and back, in any script. Both directions only add or remove U+0020, and keep lines apart."""

from collections.abc import Sequence

import regex

# Scripts written without spaces between words. U+30FC lengthens a kana but belongs to no script.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNSPACED_RUN = regex.compile(f"[{_UNSPACED}]+")
_SPLIT = regex.compile(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])")
_SPACED_LETTER = rf"(?:(?![{_UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}])"

# ICU's breaks depend on whether it has loaded its Japanese dictionary yet; this line makes sure that it has.
_PRIMER = "日本語\n"


def _break_words(text: str) -> list[str]:
    from icu4py.breakers import WordBreaker  # 30 MB of data that most corpora never need

    segments = list(WordBreaker(_PRIMER + text, "und"))
    return segments[segments.index("\n") + 1 :]


def tokenize(text: str) -> str:
    """ICU's words, except that `e-mail`, `2016년`, `-5` and `...` stay whole."""
    # After this join, one space is a break of ICU's, and a space of the text has become three.
    text = " ".join(_break_words(text))
    text = regex.sub(rf" (?<={_SPACED_LETTER} )(?:(-) )?(?={_SPACED_LETTER})", r"\1", text)
    text = regex.sub(r"- (?=\d)(?<=(?:^|\n |  )- )", "-", text)
    text = text.replace(". .", "..").replace(". .", "..").replace("- -", "--").replace("- -", "--")
    return "\n".join(" ".join(filter(None, line.split(" "))) for line in text.split("\n"))


def detokenize(text: str) -> str:
    """Close up unspaced scripts and attach punctuation, by the usual conventions: the original spacing is gone."""
    wide = rf"[{_UNSPACED}\u3000-\u303f\u30fb\uff01-\uff9f]"
    opener = r"[\p{Ps}¿¡‘“$£¥#]"
    closer = r"[\p{Pe},.!?:;%…”’،؛؟।]\p{P}*+(?![^ \n])"
    for rule, joined in (
        (r" {2,}", " "),
        (r"(?m)^ | $", ""),
        (r'(?<![^ \n])("|(?<!s )\') ([^\n]{1,2000}?) \1(?![^ \n])', r"\1\2\1"),
        (r'(?m)(?<=^") | (?="$)|(?<=s) (?=\' )', ""),
        (r"([„‚]) ([^\n]{1,2000}?) ([“‘])", r"\1\2\3"),
        (rf"(?<=[\xa0\u202f]|(?<![^ \n]){opener}) | (?=[\xa0\u202f]|{closer})|(?<={wide}) (?={wide})", ""),
    ):
        text = regex.sub(rule, joined, text)
    beside_wide, foreign_word = regex.compile(f"(?<={wide}) | (?={wide})"), regex.compile(f"{_SPACED_LETTER}+")

    def close_up(line: str) -> str:
        """Latin words lose their spaces inside Japanese, but a Japanese word keeps them inside English."""
        unspaced = sum(map(len, _UNSPACED_RUN.findall(line)))
        return beside_wide.sub("", line) if unspaced and unspaced > len(foreign_word.findall(line)) else line

    return "\n".join(map(close_up, text.split("\n")))


def hidden_share(sample: Sequence[str]) -> float:
    """The share of the sample's words that only a segmenter would find: near 1 in raw Japanese, near 0 once split."""
    counts = [len(list(filter(None, sentence.split(" ")))) for sentence in sample]
    hidden = sum(map(_hidden_words, sample, counts))
    return hidden / max(hidden + sum(counts), 1)


def _hidden_words(sentence: str, tokens: int) -> int:
    """None in a sentence that is split already, into subword pieces or more coarsely than ICU would."""
    runs = _UNSPACED_RUN.findall(sentence)
    if not runs or sentence.startswith("▁") or "@@ " in sentence:
        return 0
    least = max(tokens / 2, 3 * len(_SPLIT.findall(sentence)))
    if sum(map(len, runs)) - len(runs) < least:  # too few characters, however they divide
        return 0
    hidden = len(_break_words("\n".join(runs))) - (2 * len(runs) - 1)
    return hidden if hidden >= least else 0
