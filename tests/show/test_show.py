"""mr-show and mr-report: what is drawn, and that a corpus cannot do more than be drawn."""

import os
import pty
import re
import unicodedata
from html.parser import HTMLParser
from random import Random
from xml.etree import ElementTree

import pytest
from support import ENVIRONMENT, block_of, chunked, line_of, links_of, random_pair, refusal, reordered, rows_of, shell

from mrtools.chunk.aware import Aware
from mrtools.chunk.fixed import Fixed
from mrtools.show.grid import grids_of

PAIR = (
    "the cat chased a mouse in the 庭 .\t猫 が 庭 で ネズミ を 追いかけ た 。\t1-0 2-6 2-7 4-4 5-3 7-2 8-8"
    "\tmr:chunks=0-1:0-1 2-4:4-7 5-8:2-3,8\n"
)
MARKUP = "<script>alert(1)</script> $x$ \x1b[31m ]]> & \u202e \uffff </svg>"
HOSTILE = f"{MARKUP}\t{MARKUP}\t{' '.join(f'{i}-{7 - i}' for i in range(8))}\n"


def columns(text):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def test_links_stand_under_their_source_word_and_beside_their_target_word():
    lines = shell("mr-show", PAIR).out.split("\n")
    assert "after   猫 が | ネズミ を 追いかけ た | 庭 で 。" in lines
    start = next(number for number, line in enumerate(lines) if line.startswith("before--"))
    margin, before = columns("追いかけ "), lines[start + 1 : start + 10]
    assert [line.split()[0] for line in before] == PAIR.split("\t")[1].split()
    drawn = {
        ((columns(line[: m.start()]) - margin) / 2, t) for t, line in enumerate(before) for m in re.finditer("##", line)
    }
    assert drawn == links_of(PAIR.split("\t")[2])
    last_letters = lines[start - 1]
    assert columns(last_letters[: last_letters.index("庭")]) == margin + 2 * 7
    assert columns(last_letters[: last_letters.index(".")]) == margin + 2 * 8


@pytest.mark.parametrize("setting", [Aware(1, 1), Fixed(2)])
def test_a_reordered_stream_shows_the_grids_that_its_input_showed(setting):
    random = Random(5)
    before = chunked("".join(line_of(*random_pair(random, extras=["."])) for _ in range(100)), setting)
    first, second = (block_of(text, shows_chunks=True) for text in (before, reordered(before)))
    grids = [(grids_of(first, row), grids_of(second, row)) for row in range(100)]
    assert all(one == other for one, other in grids)
    assert sum(len(one) == 2 for one, _ in grids) > 5


def test_an_attached_stop_and_repeated_words_are_traced():
    text = "I read a book, a map.\t나는 a 책, a 지도를 읽었다.\t0-0 1-5 2-1 3-2 4-3 5-4"
    text += "\tmr:chunks=0:0 1:5 2-3:1-2 4-5:3-4\n"
    assert shell("mr-show", text).out == shell("mr-reorder | mr-show", text).out


def test_a_rewritten_target_gets_one_grid():
    assert len(grids_of(block_of("a b\tx z\t0-0\tmr:ref=y x\tmr:chunks=0:0 1:1\n", shows_chunks=True), 0)) == 1


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_goes_to_a_terminal_only(no_color, coloured):
    screen, terminal = pty.openpty()
    shell(f"mr-show >&{terminal}", PAIR, pass_fds=[terminal], env=ENVIRONMENT | {"NO_COLOR": no_color, "TERM": "xterm"})
    assert (b"\x1b[" in os.read(screen, 1 << 16)) == coloured
    assert "\x1b" not in shell("mr-show", PAIR + HOSTILE).out


def test_choosing_lines():
    text = PAIR + "a\t\n" + PAIR * 3
    assert re.findall("stdin:.*", shell("mr-show -n 5,2-3", text + "no tab\n").out) == [
        "stdin:2: skipped as show:empty",
        "stdin:3",
        "stdin:5",
    ]
    assert refusal("mr-show -n 6", text).endswith("the input ends at line 5")
    assert "-n" in refusal("mr-show --svg", PAIR * 101)
    assert "mr:chunks" in refusal("mr-show", "a b\tx\t0-0\tmr:chunks=0:0\n")


def test_svg_is_well_formed_and_markup_stays_text():
    picture = ElementTree.fromstring(shell("mr-show --svg", PAIR + HOSTILE).out)
    tags = [element.tag.partition("}")[2] for element in picture.iter()]
    assert set(tags) == {"svg", "g", "rect", "path", "circle", "text"}
    assert tags.count("circle") == 7 + 7 + 8
    assert {"ネズミ", "</svg>", "\\x1b[31m", "]]>"} <= set(picture.itertext())


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.addresses = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_report_compares_streams_on_a_closed_page(known, tmp_path):
    (tmp_path / "gold.tsv").write_text(known)
    (tmp_path / "odd").write_text(HOSTILE)
    shell("mr-chunk gold.tsv | mr-reorder >after", cwd=tmp_path)
    shell("mr-report -o page.html gold.tsv '재배열 <i>$x$=after' odd /dev/null <(cut -f3 gold.tsv)", cwd=tmp_path)
    page = Page((tmp_path / "page.html").read_text())
    assert "script" not in page.tags
    assert all(address.startswith("#") for address in page.addresses)
    assert {"gold", "재배열 <i>$x$", "</svg>", "Chunk sizes", "Tau by sentence length", "line 1, tau -1.00"} <= set(
        page.texts
    )
    taus = [float(row[0]) for row in shell("mr-tau --each after", cwd=tmp_path).rows]
    assert any(text.startswith(f"{sum(taus) / len(taus):.3f} ± ") for text in page.texts)
    targets = zip(rows_of(known), rows_of((tmp_path / "after").read_text()), strict=True)
    assert f"{sum(old[1] != new[1] for old, new in targets) / len(taus):.1%}" in page.texts


def test_the_report_gives_each_stream_at_its_own_rate_and_at_1(tmp_path):
    # Both are monotonic. Target word t needs source word 2t + 1 in one, and t // 2 + 4 or none in the other.
    (tmp_path / "short").write_text(line_of(["s"] * 20, ["t"] * 10, [(2 * t + 1, t) for t in range(10)]))
    (tmp_path / "long").write_text(line_of(["s"] * 10, ["t"] * 20, [(t // 2 + 4, t) for t in range(12)]))

    def shares(options):
        table = shell(f"mr-report {options} short long", cwd=tmp_path).out.partition("</table>")[0]
        return re.findall(r"\d+-AR,<br>[\w .]+", table), [
            re.findall(r"[\d.]+%", row)[:2] for row in table.split("<tr>")[2:]
        ]

    assert shares("") == (["4-AR,<br>own rate", "4-AR,<br>rate 1"], [["0.0%", "70.0%"], ["60.0%", "5.0%"]])
    assert shares("-k 2-3 --rate 0.5") == (
        ["2-AR,<br>rate 0.5", "2-AR,<br>rate 1"],
        [["0.0%", "90.0%"], ["10.0%", "25.0%"]],
    )


def test_the_report_replaces_a_page_but_never_a_corpus(tmp_path):
    (tmp_path / "a.tsv").write_text(PAIR)
    (tmp_path / "mine.html").write_text("<!DOCTYPE html><title>Mine</title>")
    for name in "a.tsv", "mine.html":
        assert "not a page of mr-report" in refusal(f"mr-report -o {name} a.tsv", cwd=tmp_path)
    shell("mr-report -o page old=a.tsv", cwd=tmp_path)
    refusal("mr-report -o page", "no links\there\n", cwd=tmp_path)
    assert "</i>old<" in (tmp_path / "page").read_text()
    shell("mr-report -o page new=a.tsv", cwd=tmp_path)
    assert "</i>new<" in (tmp_path / "page").read_text()
    assert (tmp_path / "a.tsv").read_text() == PAIR
