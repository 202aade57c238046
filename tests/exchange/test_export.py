"""mr-export. The sentences here are model-written."""

import json
import re
from itertools import accumulate, pairwise
from random import Random

import pytest
from support import block_of, chunked, line_of, random_pair, refusal, reordered, shared, shell, tokens

from mrtools.chunk.aware import Aware
from mrtools.exchange.exporting import Export, export_block
from mrtools.text.nesting import INSIDE
from mrtools.text.phrases import find_phrases
from mrtools.text.words import tokenize

PLAIN = "a1 b1 c1 d1\tw1 x1 y1 z1\t0-0 1-2 2-1 3-3\n"
ODD = 'x\ry \x85 \u2028 \u2029 \xa0 \u3000 \u200b "q" \\n \\ \x1b[2J {latency} <|end-of-read|> 😀 mr:ref=x w1'


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def records(text, kind="jsonl", **options):
    return parsed(export_block(block_of(text, shows_chunks=True), Export(kind, **options)).data.decode())


def shown(text, **options):
    """The turns of one line, with a bar between them."""
    (record,) = records(text, **options)
    return "|".join(record["source_turns"]), "|".join(record["target_turns"])


def diagonal(source, target, *tags):
    """Links that allow a cut nearly everywhere."""
    n, m = len(tokens(source)), len(tokens(target))
    links = {(s, s * m // n) for s in range(n)} | {(t * n // m, t) for t in range(m)}
    return line_of(tokens(source), tokens(target), sorted(links), *tags)


def unspaced(side, text):
    return f"mr:{side}-spacing={'w' * len(tokens(text))}"


def ends(turns):
    return list(accumulate(len(tokens(turn)) for turn in turns))


@pytest.mark.parametrize("whole_phrases", [True, False])
def test_turns_join_up_are_long_enough_and_write_nothing_early(whole_phrases):
    random, sizes = Random(1), (1, 2, 5)
    pairs = [random_pair(random, 25) for _ in range(500)]
    found = records("".join(line_of(*pair) for pair in pairs), sizes=sizes, whole_phrases=whole_phrases)
    assert [record["turn_words"] for record in found] == [*sizes] * len(pairs)
    for number, record in enumerate(found):
        (source, target, links), reads, writes = pairs[number // 3], record["source_turns"], record["target_turns"]
        assert ("".join(reads), "".join(writes)) == (" ".join(source), " ".join(target))
        assert all(map(tokens, writes))
        assert len(reads) == 1 or min(len(re.findall(r"s\d+", turn)) for turn in reads) >= record["turn_words"]
        for read, written in zip(ends(reads), ends(writes), strict=True):
            assert all(s < read for s, t in links if t < written)
    counts = [sum(len(record["source_turns"]) for record in found[first::3]) for first in range(3)]
    assert counts[0] > counts[1] > counts[2] > len(pairs)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_turns_are_as_fine_as_the_links_allow(size):
    random, pairs = Random(size), []
    for _ in range(300):
        n = random.randint(1, 14)
        order = sorted(range(n), key=lambda word: word + random.gauss(0, 1.2))
        pairs.append(([f"s{s}" for s in range(n)], [f"t{s}" for s in order], [(s, t) for t, s in enumerate(order)]))
    for (source, _, links), record in zip(
        pairs, records("".join(line_of(*pair) for pair in pairs), sizes=[size]), strict=True
    ):
        read, turns = 0, {}  # for each number of words read, that of the words written
        for s, t in links:
            if s >= read:
                read = max(s + 1, read + size)
                read = len(source) if read + size > len(source) else read
            turns[read] = t + 1
        assert dict(zip(ends(record["source_turns"]), ends(record["target_turns"]), strict=True)) == turns


def test_a_word_without_links_is_read_early_and_written_late():
    assert shown("a1 b1 c1 d1\tw1 x1 y1\t0-0 2-2 3-2\n") == ("a1 b1| c1 d1", "w1| x1 y1")
    assert shown("a1 b1\tw1 x1\t\n") == ("a1 b1", "w1 x1")


def test_words_of_the_refiner_wait_for_their_chunk():
    line = "a1 b1 c1 d1\tw1 new1 x1 y1\t0-0 1-2 3-3\tmr:chunks=0-2:0-2 3:3\tmr:order=0 - 1-2\n"
    assert shown(line.replace("1-2 3-3", "1-2 2-2 3-3")) == ("a1| b1 c1| d1", "w1| new1 x1| y1")
    line = "a1 b1 c1 d1\tw1 new1 x1 y1\t0-0 1-2 2-3 3-3\tmr:chunks=0-2:0-2 3:3"
    assert shown(f"{line}\tmr:order=0-3\n") == ("a1| b1| c1 d1", "w1| new1 x1| y1")
    assert shown(f"{line}\tmr:order=0 - 1-2\n") == ("a1| b1 c1| d1", "w1| new1 x1| y1")
    assert shown("a1 b1 c1\tw1 x1 y1\t2-2\tmr:chunks=0-1:0-1 2:2\n") == ("a1 b1| c1", "w1 x1| y1")


PHRASES = [
    "私は|東京大学で|二十五冊の|本を|読みました。",
    "彼は|「吾輩は猫である」を|読んだ。",
    "나는| 서울 대학교에서| 책을| 읽고 있다.",
    "我们|在学校里|学习了|汉语。",
    "นักเรียน|อ่าน|หนังสือ",
    "Ein Mann| in einem roten Hemd| spielt| auf der Straße.",
    "They| saw Mr. Smith| on an electric bicycle (cheap, green)| with their friends.",
]


@pytest.mark.parametrize("expected", PHRASES)
@pytest.mark.parametrize("side", [0, 1])
def test_no_turn_ends_inside_a_phrase_on_either_side(expected, side):
    raw = expected.replace("|", "")
    own = tokenize(raw)
    tag = re.sub("|".join(map(re.escape, sorted(tokens(own), key=len, reverse=True))), "w", raw).replace(" ", "_")
    other = " ".join(f"n{number}" for number in range(len(tokens(own))))
    sides = (own, other) if side == 0 else (other, own)
    turns = shown(diagonal(*sides, f"mr:{('source', 'target')[side]}-spacing={tag}"))
    assert turns[side] == expected


def test_a_long_quotation_has_several_turns_and_keeps_its_marks():
    text = "彼 は 「 私 は 東京 で 本 を 読み 、 京都 で 寺 を 見 た 。 」 と 言っ た 。"
    other = " ".join(f"n{number}" for number in range(len(tokens(text))))
    turns = shown(diagonal(other, text, unspaced("target", text)))
    assert turns[1] == "彼は|「私は|東京で|本を|読み、|京都で|寺を|見た。」と|言った。"


def test_a_short_aside_is_in_one_turn_however_it_was_split():
    text = "宗 （ しん ごん だ らに しゅう ） と 呼ぶ"
    other = " ".join(f"n{number}" for number in range(len(tokens(text))))
    assert shown(diagonal(other, text, unspaced("target", text)))[1] == "宗（しんごんだらにしゅう）と|呼ぶ"


@pytest.mark.parametrize(("language", "most"), [("ja", 0.05), ("ko", 0.03), ("zh", 0.1), ("de", 0.07)])
def test_turns_end_at_known_phrases_and_where_mr_chunk_finds_them(language, most):
    rows = [line.split("\t") for line in shared(f"data/phrases/en{language}.tsv").read_text().splitlines()[:200]]
    targets = [tokenize(row[1]) if language in ("ja", "zh") else row[1] for row in rows]
    text = "".join(diagonal(" ".join(f"n{n}" for n in range(len(tokens(own)))), own) for own in targets)
    torn, unknown = [], []
    for row, target, record in zip(rows, targets, records(text), strict=True):
        known, ours = (
            list(accumulate(len("".join(part.split())) for part in parts))
            for parts in (row[3].split("¦"), record["target_turns"])
        )
        torn += (end not in known for end in ours[:-1])
        depths, _ = find_phrases([(target, "")])
        unknown += (depths[end - 1] == INSIDE for end in ends(record["target_turns"]))
    assert len(torn) > 800 and sum(torn) < most * len(torn)
    assert sum(unknown) < 0.1 * len(unknown)  # these are inside long quotations


@pytest.mark.parametrize(
    "line",
    [
        "Hello, dear1  world.\t雨 が 降る 。\t0-0 1-1 2-2\tmr:target-spacing=wwww",
        "Hello , dear1 world .\t雨 が 降る 。\t0-0 2-1 3-2\tmr:source-spacing=ww_w__ww\tmr:target-spacing=wwww",
        "Hel@@ lo , dear1 world .\t雨 が 降@@ る 。\t0-0 3-1 4-3\tmr:source-spacing=ww_w__ww\tmr:target-spacing=wwww",
        "▁Hel lo ▁, ▁dear1 ▁world ▁.\t▁ 雨 が 降る 。\t0-1 3-2 4-3\tmr:source-spacing=ww_w__ww",
    ],
)
def test_raw_text_tokens_and_subwords_give_the_same_turns(line):
    assert shown(f"{line}\n") == ("Hello, dear1|  world.", "雨が|降る。")
    assert export_block(block_of(f"{line}\n"), Export("text")).data.decode() == "Hello, dear1  world.\t雨が降る。\n"


def test_subwords_are_joined_in_skipped_lines_too_but_not_on_request():
    text = "a@@ b c\t▁x y ▁z\t\tmr:skip=align:too-long\na@@ b c\t▁x y ▁z\t0-0\n"
    assert shell("mr-export --format text", text).out == "ab c\txy z\n" * 2
    assert shell("mr-export --format text --subword none", text).out == "a@@ b c\t▁x y ▁z\n" * 2


def test_any_text_comes_out_whole_in_each_format():
    random = Random(2)
    bits = [*ODD.split(" "), *"（）「」()'.,。、Ðの는的は", "猫", "책을", "我们", "読む", "of", "Mr.", "e\u0301", "ᄒ"]

    def side():
        return "w " + "".join(random.choice(bits) + random.choice(["", " ", " ", "  "]) for _ in range(12)) + " w"

    pairs = [(side(), side()) for _ in range(600)]
    text = "".join("\t".join([*pair, diagonal(*pair).split("\t")[2]]) for pair in pairs)
    formats = (records(text, kind, sizes=[1]) for kind in ("jsonl", "chat", "east"))
    for pair, whole, chat, east in zip(pairs, *formats, strict=True):
        reads, writes = east["source_chunks"], east["target_chunks"]
        assert ("".join(reads), "".join(writes)) == pair == (whole["source"], whole["target"])
        assert (whole["source_turns"], whole["target_turns"]) == (reads, writes)
        assert [(message["role"], message["content"]) for message in chat["messages"]] == [
            message
            for turn in zip(reads, writes, strict=True)
            for message in zip(("user", "assistant"), turn, strict=True)
        ]


def test_chunks_as_text_before_and_after_reordering():
    line = "I read a book .\t私 は 本 を 読む 。\t0-0 1-4 3-2\tmr:source-spacing=w_w_w_ww\tmr:target-spacing=wwwwww"
    (before,) = records(f"{line}\tmr:chunks=0:0-1 1:4 2-4:2-3,5\n")
    assert before["source_chunks"] == ["I", " read", " a book."]
    assert before["target_chunks"] == ["私は", "読む", "本を。"]
    (after,) = records(shell("mr-reorder", f"{line}\tmr:chunks=0:0-1 1:4 2-4:2-3,5\n").out)
    assert after["target_chunks"] == before["target_chunks"]
    assert (after["target"], after["ref"], after["tags"]["order"]) == (
        "私は読む本を。",
        "私は本を読む。",
        "0-1 4 2-3 5",
    )


HARD = [
    f"{ODD}\t{ODD}\t0-1 2?3\tmine é\r \t\tmr:unknown=1\t{ODD}\n",
    "\n",
    "\tw1\n",
    "a  b \t x\n",
    "a b\tx\t\n",
    "no tab\t\t\tmr:skip=align:malformed\n",
    "a " * 1200 + "\tw1\t0-0\n",
    " \ufeffa\tb\r \t0-0\n",
    "a@@ b\t▁x y\t1-0 0-0\t" + "\t".join(map(str, range(12))) + "\n",
]


def test_jsonl_comes_back_byte_for_byte():
    random = Random(3)
    stream = reordered(chunked("".join(line_of(*random_pair(random), "id") for _ in range(200)), Aware(1, 1)))
    text = "".join(HARD) + stream
    assert shell("mr-export --format jsonl | mr-import --from jsonl", text).out == text
    assert shell("mr-export --format jsonl | mr-import --from jsonl", HARD[-1]).out == HARD[-1]


def test_an_edited_record_keeps_the_edit_and_the_users_columns():
    (record,) = records("a b\tx y\t0-0\tid7\tmr:rate=1\n")
    text = "".join(json.dumps(own) + "\n" for own in (record, record | {"target": "x\nz"}))
    result = shell("mr-import --from jsonl", text)
    assert result.out == "a b\tx y\t0-0\tid7\tmr:rate=1\na b\tx z\t\tid7\n"
    assert "lose their links" in result.messages[0]
    assert shell("mr-import --from jsonl --fields target,source", text).out == "x y\ta b\nx z\ta b\n"


@pytest.mark.parametrize("edit", ["할 수 있다", "@할수 있다"])
def test_an_edit_of_a_space_or_a_marker_is_kept_too(edit):
    (record,) = records("can do\t할수 있다\t0-0\n")
    assert shell("mr-import --from jsonl", json.dumps(record | {"target": edit})).out == f"can do\t{edit}\n"


def test_links_are_not_put_beside_text_that_they_do_not_count():
    lines = f"{PLAIN}a , b c\tx y\t2-1\tmr:source-spacing=ww_w_w\n"
    text = export_block(block_of(lines, shows_chunks=True), Export("jsonl")).data
    result = shell("mr-import --from jsonl --fields source,target,links", text, status=1)
    assert result.out == PLAIN and result.messages[-1].startswith("mr-import: stdin:2: the links count the tokens")
    assert refusal("mr-export --format text", text).endswith("convert it with: mr-import --from jsonl")


def test_every_record_has_the_same_types():
    def types(value):
        if isinstance(value, dict):
            return {key: types(inner) for key, inner in value.items()}
        return {type(inner) for inner in value} if isinstance(value, list) else type(value)

    assert all(types(one) == types(other) for one, other in pairwise(records("".join(HARD))))


def test_chat_leaves_out_what_a_model_must_not_learn():
    command = "mr-export --format chat --turn-words 1,9 --system 'Say \"{x}\", {latency}: {turn_words}' --on-error pass"
    result = shell(command, f"{PLAIN}\n\tw1\t\na\tb\t5-5\n\udcff\tx\t\na\tb\t\tmr:skip=align:too-long\n")
    assert [[message["content"] for message in record["messages"]] for record in parsed(result.out)] == [
        ['Say "{x}", low: 1', "a1", "w1", " b1 c1", " x1 y1", " d1", " z1"],
        ['Say "{x}", high: 9', "a1 b1 c1 d1", "w1 x1 y1 z1"],
        ['Say "{x}", low: 1', "a", "b"],
        ['Say "{x}", high: 9', "a", "b"],
    ]
    assert result.messages == [
        "mr-export: 6 lines, 4 records, 1.5 turns a record, 1 without links, 4 left out as empty or malformed, "
        "2 malformed and passed on"
    ]


def test_a_side_of_blanks_is_empty_but_one_of_punctuation_is_not():
    (record,) = records("a\t\u3000\t0-0\n\xa0\tx\t0-0\n▁\tx\t0-0\n...\t……\t0-0\n", "east")
    assert (record["source_chunks"], record["target_chunks"]) == (["..."], ["……"])


def test_east_is_one_list_whatever_the_blocks_and_threads():
    command = "mr-export --format east --languages German,English --turn-words 4,1,2"
    written = shell(f"{command} --threads 2", PLAIN * 15_000).out
    first = records(PLAIN, "east", sizes=(4, 1, 2), languages=("German", "English"))
    assert json.loads(written) == first * 15_000
    assert [(own["src_lang"], own["tgt_lang"], own["latency"], len(own["source_chunks"])) for own in first] == [
        ("German", "English", "high", 1),
        ("German", "English", "low", 3),
        ("German", "English", "medium", 2),
    ]
    empty = shell("mr-export --format east", "\n")
    assert json.loads(empty.out) == [] and "--languages" in empty.messages[0]


def test_the_names_of_languages_are_not_imported_as_the_text():
    line = diagonal("Dogs run, cats sleep.", "Hunde rennen, Katzen ruhen.")
    text = json.dumps(records(line, "east", sizes=[2], languages=["English", "de"]))
    assert "name the source and the target" in refusal("mr-import --from jsonl", text)
    assert shell("mr-import --from csv", "src_lang,tgt_lang,a,b\nen,de,dog,Hund\n").out == "dog\tHund\n"
    assert shell("mr-import --from csv", "tgt_lang,src_lang\nHund,dog\n").out == "dog\tHund\n"


def test_turns_need_links():
    assert refusal("mr-export --format chat", f"{PLAIN}a\tb\n").startswith("mr-export: stdin:2: no column 3 with links")
    assert "run mr-align first" in shell("mr-export --format chat", "a\tb\t\n").messages[0]


@pytest.mark.parametrize(
    "options",
    [
        "--format chat --turn-words 0",
        "--format text --system a",
        "--format east --languages English",
        "--format chat --latency low",
        "--format east --latency low,high",
    ],
)
def test_options_that_do_not_fit(options):
    assert shell(f"mr-export {options}", status=2).messages[-1].startswith("Error: ")
