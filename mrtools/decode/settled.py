"""The part of a growing text that nothing further will change: the source's words, and the translation's spaces."""

from collections.abc import Sequence
from os.path import commonprefix

import regex

from mrtools.stream.tokens import split_line
from mrtools.text.characters import UNSPACED_LETTERS
from mrtools.text.preparation import Form, words_of, write_out
from mrtools.text.words import ZERO_WIDTH_SPACE, tokenize

# In unsegmented text, the segmenter may move a word's end until so much has followed it (docs/simultaneous.md).
_LATER_WORDS, _LATER_CHARACTERS = 3, 6
_PAUSE = regex.compile(r"[。、！？]$|(?<!\d)，$")
_KATAKANA = regex.compile(r"[\p{Katakana}ー]+$")  # a loanword is cut only once its length is known
_UNSPACED = regex.compile(f"[{UNSPACED_LETTERS}]")
# For each rule of `detokenize` that looks ahead: what it has seen so far, and tokens that would complete it.
_SEQUELS = [
    (regex.compile(start), sequel.split())
    for start, sequel in (
        (r"[^\w\s]$", "X X.X"),
        (r"/$", "/ x"),
        (r"\+$", "+"),
        (r"#$", "1"),
        (r"-$", "und"),
        (r'"', 'x " x'),
        (r"'", "x ' x"),
        (r"[„‚“«»‹›]", "x “ »"),
        (r"(?i)\b(?:les?|est|et|une|pas|je|[nv]ous|[ldjcn]['’])", "le"),
    )
]


def source_words(text: str, form: Form) -> list[str]:
    """Those of `words_of`. A model that segments its source need not wait to see that the line is unsegmented."""
    return split_line(tokenize(text)) if form is Form.SPLIT and _UNSPACED.search(text) else words_of(text)


def settled_words(text: str, form: Form) -> list[str]:
    """The first `source_words` of any line that starts with `text`."""
    words, last = source_words(text, form), text.rpartition(" ")[2]
    if not last:
        return words
    # Only the words after the last space are in doubt.
    first, left = len(words), len(last.replace(ZERO_WIDTH_SPACE, ""))
    while left > 0 and first:
        first -= 1
        left -= len(words[first])
    if not _UNSPACED.search(last):
        return words[:first]
    loanword, later = len(found[0]) if (found := _KATAKANA.search(last)) else 0, 0
    for count in range(len(words), first, -1):
        far = len(words) - count >= _LATER_WORDS and later >= max(_LATER_CHARACTERS, loanword)
        if far or (len(words) > 1 and _PAUSE.search("".join(words[max(count - 2, 0) : count]))):
            return words[:count]
        later += len(words[count - 1])
    return words[:first]


def is_unspaced(symbols: Sequence[str]) -> bool:
    """Whether a vocabulary is of a script without spaces."""
    return 4 * sum(bool(_UNSPACED.search(symbol)) for symbol in symbols) > len(symbols)


def settled_text(words: Sequence[str], form: Form, unspaced: bool) -> str:
    """The start of what `write_out` makes of these and further words. An open quotation holds it back, for example."""
    text = write_out(words, form)
    if form is not Form.SPLIT:
        return text
    sequels = [sequel for start, sequel in _SEQUELS if start.search(text)]
    if (
        unspaced or _UNSPACED.search(text)
    ) and " " in text:  # its Latin words lose their spaces once they are in the minority
        sequels.append(["の" * 2 * len(words)])
    return commonprefix([text, *(write_out([*words, *sequel], form) for sequel in sequels)]).rstrip(" ")
