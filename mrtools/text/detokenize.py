"""Joining tokens by each script's conventions, for text whose own spacing is not known."""

import regex

from mrtools.stream.tokens import squeeze
from mrtools.text.characters import TERMINALS, UNSPACED_LETTERS, WIDE_CHARACTERS
from mrtools.text.words import SPACED_LETTER

_WIDE = f"[{WIDE_CHARACTERS}]"
_OPENER = r"[\p{Ps}¿¡‘“$£¥#]"
_CLOSER = rf"[\p{{Pe}}{TERMINALS},:;%”’،؛፣]\p{{P}}*+(?![^ ])"
_BESIDE_NBSP = r"(?<=[\xa0\u202f]) | (?=[\xa0\u202f])"
_KOREAN_PARTICLE = (
    "(?:은|는|이|가|을|를|의|에|와|과|도|만|으?로|이?[나며고란다]|이?라|보다|부터|까지|처럼|인|일|입니다|였다|이었다)"
    "(?:서|게|고|면|며|써)?(?:는|도|의|만|부터)?"
)
# In English, a quotation mark after one of these is no possessive.
_NO_PLURAL = r"(?:\b(?:[iau]s|[wh]as|t?his|its|says|does)|ss) "
_FRENCH = regex.compile(r"\b(?:les?|est|et|une|des|pas|je|[nv]ous|[ldjcn]['’]\p{L}+)\b", regex.IGNORECASE)

# Before these, the Dutch 's is a word.
_AFTER_DUTCH_S = r"(?:(?:morgen|ochtend|\w+dag|avond|nacht|zomer|winter|wereld|land)s|gravenhage|hertogenbosch)"
_RULES = [
    (regex.compile(pattern), joined)
    for pattern, joined in (
        (r"(?:https?|ftp) : / / [^ ]+(?: [/?=&#~%] [^ ]+)*(?: /)?", lambda match: match[0].replace(" ", "")),
        (r"(?<=\d) (:) (?=\d)|(?<=\w) (/|@(?= \w+\.\w)) (?=\w)|(?<=\b[A-Z]) (&) (?=[A-Z]\b)", r"\1\2\3"),
        (r"(?<=\b\p{L}) \+ \+|(?<=\b[CF]) #(?! \d)|— —|… …", lambda match: match[0].replace(" ", "")),
        (rf"(?i)(?<=\w) (?=(?:n['’]t|['’](?:s(?! {_AFTER_DUTCH_S}\b)|ll|re|ve|d))(?![^ ]))", ""),  # English clitics
        (r"(?i)(?<=\bI) (?=['’]m(?![^ ]))", ""),
        (r"(?<=\p{L}) -(?= (?:und|oder|bzw)\b)", "-"),
        (rf"""(?<![^ ])("|(?:(?<!s )|(?<={_NO_PLURAL}))') (.{{1,2000}}?) \1(?![^ ])""", r"\1\2\1"),
        (r"""(?<=^") | (?="$)|(?<=s) (?=' )""", ""),
        (r"([„‚]) (.{1,2000}?) ([“‘])", r"\1\2\3"),
        (r" (?=“(?: [,.]|$))", ""),
        (rf"(?<={_WIDE}) (?={_WIDE})", ""),
    )
]
_ATTACHED = regex.compile(rf"{_BESIDE_NBSP}|(?<=(?<![^ ]){_OPENER}) | (?={_CLOSER})")
_ATTACHED_IN_FRENCH = regex.compile(rf"{_BESIDE_NBSP}|(?<=(?<![^ ]){_OPENER}|’) | (?![!?;:%])(?={_CLOSER})")
_KOREAN = regex.compile(rf"""(?<=[\p{{Pe}}"'”’%>+]) (?={_KOREAN_PARTICLE}\b)|(?<=\w) (?=\()""")
_GUILLEMETS = regex.compile(r"(?<![^ \p{Ps}])([«»‹›]) (.{1,2000}?) ([«»‹›])")
_BESIDE_WIDE = regex.compile(rf"(?<={_WIDE}) | (?={_WIDE})|(?<=\p{{P}}) (?=\p{{P}})")
_UNSPACED, _HANGUL = regex.compile(f"[{UNSPACED_LETTERS}]"), regex.compile(r"\p{Hangul}")
_SPACED_WORD = regex.compile(f"{SPACED_LETTER}+")


def detokenize(text: str) -> str:
    """It only removes spaces, and keeps lines apart."""
    return "\n".join(_join(squeeze(line)) for line in text.split("\n"))


def _join(line: str) -> str:
    for pattern, joined in _RULES:
        line = pattern.sub(joined, line)
    if len(set(_FRENCH.findall(line))) > 1:
        return _ATTACHED_IN_FRENCH.sub("", line)
    line = _GUILLEMETS.sub(r"\1\2\3", _ATTACHED.sub("", line))
    if _HANGUL.search(line):
        line = _KOREAN.sub("", line)
    # Latin words lose their spaces inside Japanese, but a Japanese word keeps them inside English.
    if _UNSPACED.search(line) and len(_UNSPACED.findall(line)) > len(_SPACED_WORD.findall(line)):
        return _BESIDE_WIDE.sub("", line)
    return line
