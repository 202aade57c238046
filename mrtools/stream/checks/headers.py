"""What people call the columns of a corpus, so that a header row can be told from a sentence pair."""

import re
from collections.abc import Sequence

HEADER_ROWS = 10  # a header is among this many rows, under any title

# The names of one thing share a line: `Japanese TAB 日本語` is a translation, and `English TAB 日本語` a header.
_ROLES = """
source src original orig input 原文 원문 quelle ausgangstext
target tgt trg translation translated output reference ref 訳文 翻訳 译文 번역 번역문 ziel zieltext übersetzung
id ids idx index key uid sid number num nr 番号 序号 编号 번호
links alignment alignments
hypothesis hyp prediction
"""
_LANGUAGES = """
en eng english englisch anglais inglés 英語 英语 英文 영어
ja jp jpn japanese japanisch 日本語 和文 日语 日文 일본어
ko kr kor korean 한국어 韓国語 韩语
zh cn zho chi cmn chinese mandarin 中文 汉语 中国語 중국어
de deu ger german deutsch allemand ドイツ語
fr fra fre french français francais französisch
es spa spanish español
it ita italian italiano
pt por portuguese português
ru rus russian русский
nl nld dutch nederlands
ar ara arb arabic, bg bul bulgarian, bn bengali, ca catalan, cs ces czech, cy cym welsh, da danish, el ell greek
et estonian, eu eus basque, fa fas persian, fi finnish, ga gle irish, gu guj gujarati, ha hausa, he heb hebrew
hi hin hindi, hr hrv croatian, hu hun hungarian, hy hye armenian, ind indonesian, is isl icelandic, ka georgian
kk kaz kazakh, km khm khmer, kn kannada, lo lao, lt lithuanian, lv latvian, ml malayalam, mn mongolian, mr marathi
ms msa malay, mt mlt maltese, my mya burmese, nb nob norwegian, ne npi nepali, pl pol polish, ps pashto, ro ron romanian
si sinhala, sk slk slovak, sl slv slovenian, sr srp serbian, sv swe swedish, sw swh swahili, ta tam tamil, te telugu
th tha thai, tl tgl tagalog, tr tur turkish, uk ukr ukrainian, ur urd urdu, vi vie vietnamese, zu zul zulu
"""
_GENERAL = {"text", "texts", "sentence", "sentences", "sent", "segment", "seg", "string", "lang", "language", "column"}
_REGION = re.compile(r"(?<=[a-zA-Z]{2})[-_](?:[A-Z]{2}|Latn|Hans|Hant|Hang|Jpan|Cyrl|Arab|Deva|us|gb|br|tw)$")
_WORD = re.compile(r"[^\W\d_]+|\d+")
_LETTERS = {"a": "1", "b": "2"}  # text_a is like text_1
_LONGEST_NAME = 40
_TEXT = frozenset(["text"])


def _meanings(table: str) -> dict[str, str]:
    groups = (group.split() for group in table.replace(",", "\n").split("\n"))
    return {name: group[0] for group in groups for name in group}


ROLES, LANGUAGES = _meanings(_ROLES), _meanings(_LANGUAGES)


def meaning(cell: str) -> frozenset[str]:
    """What a column's name says, such as {"source", "en"} for `Source text (en-US)`. Empty if it is no such name."""
    if len(cell) > _LONGEST_NAME:
        return frozenset()
    name = re.sub("(?<=[a-z])(?=[A-Z])", " ", _REGION.sub("", cell.strip(' "()')))
    words = _WORD.findall(name.lower())
    if words[1:] and words[-1] in _LETTERS:
        words[-1] = _LETTERS[words[-1]]
    named = [word for word in words if not word.isdigit()]
    unknown = [word for word in named if word not in ROLES and word not in LANGUAGES and word not in _GENERAL]
    if not named or unknown or len({LANGUAGES[word] for word in named if word in LANGUAGES}) > 1:
        return frozenset()
    return frozenset(ROLES.get(word) or LANGUAGES.get(word) or word for word in words if word not in _GENERAL) or _TEXT


def has_letters(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def is_header(row: Sequence[str]) -> bool:
    if max(map(len, row), default=0) > _LONGEST_NAME:
        return False
    codes = {code for cell in row if re.fullmatch("[a-z]{2,3}", code := _REGION.sub("", cell.strip(' "')))}
    beside_english = len(codes) == len(row) > 1 and not codes.isdisjoint(("en", "eng"))  # any language's code will do
    return beside_english or len(set(map(meaning, row)) - {frozenset()}) >= 2


def is_numbering(row: Sequence[str]) -> bool:
    """The header that pandas writes for columns without names, after an empty cell above any index."""
    cells = row[1:] if row and not row[0] else row
    return len(cells) > 1 and all(cell == str(number) for number, cell in enumerate(cells))


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The row that names the columns. Only a title may stand above it, which starts or ends with less than a pair."""
    if rows and is_numbering(rows[0]):
        return 0
    for number, row in enumerate(rows[:HEADER_ROWS]):
        if is_header(row):
            ends = [*rows[:number][:1], *rows[:number][-1:]]
            title_cells = min((sum(map(has_letters, end)) for end in ends), default=0)
            return number if title_cells < sum(map(has_letters, row)) else None
    return None
