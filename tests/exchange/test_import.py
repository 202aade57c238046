"""mr-import, on files that other libraries wrote."""

import csv
import gzip
import io
import json
from xml.etree import ElementTree

import pytest
from support import refusal, shell

from mrtools.errors import DataError
from mrtools.exchange.importing import import_file
from mrtools.exchange.records import Request

PAIRS = [
    ('He said "hi", twice; then left.', "彼は「やあ」と言った。"),
    ('"Quoted"', "a < b & c\u2028d"),
    ("It costs 1,000 yen", "NULL"),
    ("plain words here", "普通 の 文"),
]
CLEAN = "".join(f"{source}\t{target}\n" for source, target in PAIRS)


def table(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def tmx(units, source="en", encoding="utf-8"):
    root = ElementTree.Element("tmx", version="1.4")
    ElementTree.SubElement(root, "header", srclang=source)
    body = ElementTree.SubElement(root, "body")
    for unit in units:
        element = ElementTree.SubElement(body, "tu")
        ElementTree.SubElement(element, "note").text = "not text"
        for language, text in unit.items():
            ElementTree.SubElement(ElementTree.SubElement(element, "tuv", {"xml:lang": language}), "seg").text = text
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding, xml_declaration=True)


def one_unit(segment, prolog=""):
    return f"{prolog}<tmx><body>\n<tu><tuv lang='en'><seg>{segment}</seg></tuv><tuv lang='de'><seg>x</seg></tuv></tu></body></tmx>"  # noqa: E501


@pytest.fixture
def convert(tmp_path):
    def convert(kind, data, fields="", on_error="stop", **options):
        (tmp_path / "in").write_bytes(data.encode() if isinstance(data, str) else data)
        with (tmp_path / "in").open("rb") as file:
            request = Request(fields.split(",") if fields else (), **options)
            return b"".join(data for data, _ in import_file(file, "in", kind, request, on_error)).decode()

    return convert


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize(
    ("rows", "fields"),
    [
        (PAIRS, ""),
        ([("source", "target"), *PAIRS], ""),
        ([("Target text", "Source text"), *(pair[::-1] for pair in PAIRS)], ""),
        ([("My corpus, 2024",), (), ("English", "日本語"), *PAIRS[:2], ("", ""), *PAIRS[2:]], ""),
        ([("Title", "", ""), ("", "foo", "bar"), *((n, *pair) for n, pair in enumerate(PAIRS))], ""),
        ([(f"doc-{n // 2}", n, *pair) for n, pair in enumerate(PAIRS)], ""),
        ([("en", "ja", *pair) for pair in PAIRS], ""),
        ([("note", "en", "ja"), *(("some words", *pair) for pair in PAIRS)], ""),
        ([("by", "me"), ("B", "C", "A"), *((t, "some words", s) for s, t in PAIRS)], "a,B"),
        ([("ja", "en"), *(pair[::-1] for pair in PAIRS[:2]), ("ja", "en"), *(p[::-1] for p in PAIRS[2:])], "2,1"),
    ],
)
def test_spreadsheets(convert, rows, fields, delimiter, quoting):
    assert convert("csv", "\ufeff" + table(rows, delimiter=delimiter, quoting=quoting), fields) == CLEAN


def test_tabs_and_line_breaks_in_a_cell_become_spaces(convert):
    pair = "one\r\n two\tthree\n", "a\rb"
    written = {"csv": table([pair]), "jsonl": jsonl([pair]), "tmx": tmx([{"en": pair[0], "de": "a\nb"}])}
    assert {convert(kind, data) for kind, data in written.items()} == {"one two three\ta b\n"}


def test_tsv_keeps_quotation_marks_and_fields_make_any_columns(convert):
    numbered = "".join(f"{n}\t{line}\n" for n, line in enumerate(CLEAN.split("\n")[:-1]))
    assert convert("tsv", numbered) == CLEAN
    assert convert("tsv", numbered, "2") == "".join(f"{source}\n" for source, _ in PAIRS)
    assert convert("tsv", numbered, "3,2,,1").startswith(f"{PAIRS[0][1]}\t{PAIRS[0][0]}\t\t0\n")
    assert convert("csv", "7,a b,x y,0-1 1-0\n") == "a b\tx y\t0-1 1-0\n"


@pytest.mark.parametrize(
    ("shape", "fields"),
    [
        (lambda s, t: {"id": 7, "translation": {"en": s, "ja": t}}, ""),
        (lambda s, t: {"translation": {"de": "ein Satz", "ja": t, "en": s}}, "translation.en,translation.ja"),
        (lambda s, t: {"translation": {"de": "ein Satz", "ja": t, "en": s}}, "en,ja"),
        (lambda s, t: {"tgt_lang": "ja", "tgt": t, "src_lang": "en", "src": s, "score": 0.5}, ""),
        (lambda s, t: {"turns": [{"text": s}, {"text": t}]}, "turns.1.text,turns.2.text"),
        (lambda s, t: [s, t], ""),
    ],
)
def test_json_lines(convert, shape, fields):
    assert convert("jsonl", jsonl(shape(*pair) for pair in PAIRS) + "\n", fields) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "ascii"])
def test_tmx(convert, encoding):
    assert convert("tmx", tmx([{"JA-jp": t, "EN-US": s} for s, t in PAIRS], encoding=encoding)) == CLEAN
    units = [{"de": "nur", "en": "only"}, *({"de": "x", "ja": t, "en_GB": s} for s, t in PAIRS)]
    assert convert("tmx", tmx(units, encoding=encoding), "en,ja") == CLEAN


def test_tmx_markup_is_not_text(convert):
    segment = 'a <bpt i="1">&lt;b<sub>tip</sub>&gt;</bpt>b<ept i="1">&lt;/b&gt;</ept> <hi>c</hi><ph>&lt;br/></ph>d<ph/>'
    prolog = '<!DOCTYPE tmx SYSTEM "tmx14.dtd">'
    assert convert("tmx", one_unit(f"{segment} <![CDATA[<e>]]>", prolog)) == "a b c d <e>\tx\n"


def test_other_aligners(convert):
    assert convert("fast-align", "a b ||| x|||y\r\n\n ||| z\nc ||| w ||| 0-0") == "a b\tx|||y\n\n\tz\nc\tw\t0-0\n"
    a3 = "# Sentence pair (1) source length 2 target length 3 alignment score : 1e-9\nx y z \n"
    a3 += "NULL ({ 2 }) NULL ({ 3 }) b ({ 1 }) \n"
    assert convert("giza", a3 * 2) == "NULL b\tx y z\t0-2 1-0\n" * 2
    assert convert("giza", a3, "target,source,links") == "x y z\tNULL b\t2-0 0-1\n"


@pytest.mark.parametrize(
    ("kind", "data", "fields", "expected"),
    [
        ("csv", "en,ja\na,b\nc, d,e\n", "", "in:3: the row has 3 cells"),
        ("csv", 'en,ja\n"a\nb",c\nd\n', "", "in:4: the row has 1 cell,"),
        ("csv", 'en,ja\n"a,b\nc,d\n', "", "in:2: a quotation mark is not closed"),
        ("csv", 'a\tb\n"Hi," I said\tc\n', "", "in:2: .* --from tsv"),
        ("csv", "en,ja\na,b\n", "en,de", "in:1: no field is named 'de'; the fields are 'en', 'ja'"),
        ("csv", "en,ja,de\na,b,c\n", "", "in:1: the text may be in any of the fields 'en', 'ja', 'de'"),
        ("csv", "1,a b\n2,c d\n", "", "in:1: only field 2 has text"),
        ("csv", "en,fr\ncoffee,café\n".encode("latin-1"), "", "in:2: not text in UTF-8.*--encoding"),
        ("csv", "en,fr\n".encode("utf-16"), "", "in:1: a NUL byte.*--encoding utf-16"),
        ("csv", gzip.compress(b"a,b\n" * 99)[:-9], "", "in: cannot be read"),
        ("jsonl", '{"a": "x", "b": "y"}\n\n{"a": "x"}\n', "", "in:3: no field 'b'"),
        ("jsonl", '{"a": "x", "b": "y"}\n{"a": \n', "", "in:2: not JSON"),
        ("jsonl", '{"a": "x", "b": "\\ud800"}\n', "a,b", "in:1: not text"),
        ("jsonl", "[" * 99999, "", "in:1: the JSON is nested too deeply"),
        ("jsonl", json.dumps([{"a": "x"}], indent=1).replace(":", ""), "", "in:3: not JSON"),
        ("tmx", one_unit("a & b"), "", "in:2: not well-formed"),
        ("tmx", one_unit("a")[:-6], "", "in:2: not well-formed"),
        ("tmx", one_unit("&e;", '<!DOCTYPE tmx [<!ENTITY e "text">]>'), "", "in:1: the entity 'e'"),
        ("tmx", one_unit("&e;", '<!DOCTYPE tmx [<!ENTITY e SYSTEM "in">]>'), "", "in:1: the entity 'e'"),
        ("tmx", one_unit("&e;", '<!DOCTYPE tmx SYSTEM "in">'), "", "in:2: the entity 'e'"),
        ("tmx", one_unit("a"), "en,ja", "in:2: no unit has .* the file has 'en', 'de'"),
        ("tmx", tmx([{"en": "a", "zh-CN": "b", "zh-TW": "c"}]), "en,zh", "'zh-cn', 'zh-tw'; name one"),
        ("tmx", "<xliff/>", "", "in:1: not TMX"),
        ("fast-align", "a ||| b\nc\n", "", "in:2: no '"),
        ("giza", "# Sentence pair (1)\nx\nNULL ({ }) a ({ 2 })\n", "", "in:3: not words"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("in:") else "",
)
def test_a_fault_is_named_with_its_line(convert, kind, data, fields, expected):
    with pytest.raises(DataError, match=expected):
        convert(kind, data, fields)


@pytest.mark.parametrize("indent", [None, 1])
def test_one_json_list(convert, indent):
    assert convert("jsonl", json.dumps([{"en": s, "ja": t} for s, t in PAIRS], indent=indent)) == CLEAN


def test_later_files_keep_the_sides_of_the_first(tmp_path):
    (tmp_path / "first").write_text("en,de\ncat,Katze\n")
    result = shell("mr-import --from csv first -", "de,en\nHund,dog\n", cwd=tmp_path)
    assert result.rows == [["cat", "Katze"], ["dog", "Hund"]]
    assert "the source is 'en' and the target is 'de'" in result.messages[0]


def test_a_stray_quotation_mark_costs_one_row():
    text = 'en,ja\na,b\n"c,d\ne,f\n"g",h\n'
    assert shell("mr-import --from csv", text, status=1).out == "a\tb\n"
    dropped = shell("mr-import --from csv --on-error drop", text)
    assert (dropped.out, dropped.messages[-1]) == ("a\tb\ne\tf\ng\th\n", "mr-import: 4 lines, 1 malformed and dropped")
    passed = shell("mr-import --from csv --on-error pass | mr-cut source,skip", text)
    assert passed.rows == [["a", ""], ['"c,d', "import:malformed"], ["e", ""], ["g", ""]]


def test_the_command_reads_several_compressed_files_in_any_encoding(tmp_path):
    (tmp_path / "in").write_bytes(gzip.compress(("a title\n" + table(PAIRS * 3000, delimiter="\t")).encode("utf-16")))
    assert shell("mr-import --from csv --skip 1 --encoding utf-16 in - <in", cwd=tmp_path).out == CLEAN * 6000
    assert "No such file" in refusal("mr-import --from csv in missing", cwd=tmp_path)


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "tmx", "fast-align", "giza"])
def test_an_empty_file(convert, kind):
    assert convert(kind, "") == ""


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("layout", ["records", "lists", "pandas"])
def test_one_json_object_with_all_the_pairs(layout, indent, tmp_path):
    sources, targets = zip(*PAIRS * 3, strict=True)
    document = {
        "records": {"version": 1, "data": [{"en": s, "ja": t} for s, t in PAIRS * 3]},
        "lists": {"en": sources, "ja": targets},
        "pandas": {"en": dict(enumerate(sources)), "ja": dict(enumerate(targets))},
    }[layout]
    (tmp_path / "in").write_text(json.dumps(document, indent=indent))
    command = refusal("mr-cut source,target in", cwd=tmp_path).partition("convert it with: ")[2]
    assert shell(command, cwd=tmp_path).out == CLEAN * 3
