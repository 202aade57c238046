"""mr-score with several variants and files, and its plot."""

import json
import re
from xml.etree import ElementTree

import pytest
from sample import sample
from scoring import figures, rows, score
from support import refusal, rows_of, shell

from mrtools.errors import DataError
from mrtools.show import curves
from mrtools.show.paths import check_plot

PAIRS = [row[:2] for row in rows_of(sample(20))]
REFERENCES = "".join(f"{target}\n" for _, target in PAIRS)
SVG = "{http://www.w3.org/2000/svg}"


def waited(k, label=None):
    """Lines of a wait-k system that gets its first k + 2 words right."""
    lines = []
    for source, target in PAIRS:
        words = [word if at < k + 2 else "あ" for at, word in enumerate(target.split())]
        delays = " ".join(str(min(k + at, len(source.split()))) for at in range(len(words)))
        tag = f"\tmr:variant={label}" if label else ""
        lines.append(f"{source}\t{' '.join(words)}\t\tmr:ref={target}\tmr:delays={delays}{tag}\n")
    return lines


def variants(*ks, before=""):
    return "".join(line for own in zip(*(waited(k, f"{before}k{k}") for k in ks), strict=True) for line in own)


def alone(k, **options):
    return figures(score("".join(waited(k)), **options))


def test_each_variant_of_each_file_has_the_figures_that_it_has_alone():
    expected = [alone(k) for k in (3, 1, 2)]
    joined = "".join(waited(3, "k3") + waited(1, "k1")).replace("k3\n", "k3 \r\n", 1)
    for first, refs in (variants(3, 1), []), (joined, []), (re.sub("mr:ref", "x", variants(3, 1)), [REFERENCES]):
        found = rows(first, "".join(waited(2)), refs=refs)
        assert [(row["system"], row["variant"]) for row in found] == [("s0", "k3"), ("s0", "k1"), ("s1", None)]
        assert list(map(figures, found)) == expected
    assert expected[0]["bleu"] > expected[2]["bleu"] > expected[1]["bleu"]


@pytest.mark.parametrize("odd", ["\n", "\t\t\tmr:variant=k1\n\t\t\tmr:variant=k2\n", "a\udcff\tb\tc\n"])
def test_a_blank_or_malformed_line_keeps_every_variant_in_step_with_the_references(odd):
    found = rows(odd + variants(1, 2), refs=["\n" + REFERENCES], on_error="pass")
    assert list(map(figures, found)) == [alone(1), alone(2)]


def test_the_variants_that_a_filter_chose_are_one_system(caplog):
    chosen = "".join(waited(2, "fixed")[:7] + waited(2, "free")[7:])
    assert figures(score(chosen)) == alone(2) and not caplog.messages
    assert [row["pairs"] for row in rows(chosen + waited(2, "free")[0])] == [7, 14]
    assert "not comparable" in caplog.messages[0]


def test_a_baseline_is_compared_variant_by_variant():
    weak = "".join(waited(1, "k3") + waited(1, "k2") + waited(3, "k9"))
    gains = [pytest.approx(alone(k)["bleu"] - alone(1)["bleu"]) for k in (2, 3)]
    for baseline in weak, "".join(waited(1)):
        assert [row["bleu_gain"] for row in rows(variants(2, 3), baseline=baseline)] == gains
    with pytest.raises(DataError, match="variants k3, k2, k9, but none for s0 k4"):
        rows(variants(2, 4), baseline=weak)


def drawn(picture):
    """The vertices of the lines in each panel, in the units of its axes."""
    panels = []
    for panel in (g for g in ElementTree.fromstring(picture).iter(f"{SVG}g") if g.get("id", "").startswith("axes")):
        lines = [g.find(f"{SVG}path").get("d") for g in panel if g.get("id").startswith("line2d") and len(g)]
        panels.append([[tuple(map(float, xy)) for xy in re.findall(r"[ML] (\S+) (\S+)", line)] for line in lines])
    return panels


def spread(values):
    return [(value - min(values)) / (max(values) - min(values)) for value in values]


def test_a_curve_for_each_file_against_laal_and_dal(tmp_path):
    (tmp_path / "a.tsv").write_text(variants(3, 1, 99, 2))
    result = shell("mr-score --json --plot c.svg a.tsv '_<b>$x$=-'", variants(1, 4), cwd=tmp_path)
    found = {(row["system"][0], row["variant"]): row for row in json.loads(result.out)["rows"]}
    assert result.messages == ["mr-score: 120 lines"]
    picture = (tmp_path / "c.svg").read_bytes()
    texts = {text.text for text in ElementTree.fromstring(picture).iter(f"{SVG}text")}
    assert texts >= {"a", "a, full sentence", "_<b>$x$", "BLEU", "LAAL, in source words", "DAL, in source words"}
    expected = [found[key] for key in [("a", "k1"), ("a", "k2"), ("a", "k3"), ("_", "k1"), ("_", "k4")]]
    for (first, level, second), key in zip(drawn(picture), ["laal", "dal"], strict=True):
        xs, ys = zip(*first, *second, strict=True)
        assert spread(xs) == pytest.approx(spread([row[key] for row in expected]), abs=1e-5)
        assert level[0][1] == level[1][1]
        heights = [row["bleu"] for row in [*expected, found["a", "k99"]]]
        assert spread([-y for y in [*ys, level[0][1]]]) == pytest.approx(spread(heights), abs=1e-5)


def test_the_table_and_files_that_are_never_replaced(tmp_path):
    header, *table = map(str.split, shell("mr-score", variants(1, 2)).out.partition("\n\n")[0].split("\n"))
    shown = [dict(zip(header, row, strict=True)) for row in table]
    assert [(row["variant"], row["yaal"]) for row in shown] == [(f"k{k}", f"{alone(k)['yaal']:.3f}") for k in (1, 2)]
    (tmp_path / "mine.svg").write_text("<svg/>")
    assert "not a plot of mr-score" in refusal("mr-score --plot mine.svg", variants(1, 2), cwd=tmp_path)
    shell("mr-score --plot a.tsv b.tsv", status=2)


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_a_plot_is_the_same_each_time_and_may_replace_an_earlier_one(kind, start, tmp_path):
    one, again = (curves.draw({"a": [{"al": 1, "bleu": 2}]}, ["al"], ["bleu"], kind) for _ in range(2))
    assert one == again and one.startswith(start)
    (tmp_path / "plot").write_bytes(one)
    check_plot(tmp_path / "plot")


def test_earlier_labels_make_separate_curves_and_a_plot_needs_latencies():
    found = rows(variants(1, 2, before="a,") + variants(1, 3, before="b,"))
    picture = curves.plot_rows(found, [("s", row["variant"]) for row in found], ["yaal"], ["chrf"], "svg")
    assert [list(map(len, panel)) for panel in drawn(picture)] == [[2, 2]]
    with pytest.raises(DataError, match="nothing to plot: laal"):
        curves.plot_rows([score(REFERENCES, REFERENCES)], [("s", "")], ["laal"], ["bleu"], "svg")


@pytest.mark.parametrize("options", ["--plot-x al", "--plot-y chrf", "--plot a.svg --log ./a.svg"])
def test_no_option_for_a_plot_is_ignored(options):
    assert "--plot" in shell(f"mr-score {options}", "", 2).messages[-1]
