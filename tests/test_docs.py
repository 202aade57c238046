"""The manual's commands run as they are written, on the synthetic sample under the names that it uses."""

import re

import pytest
from sample import sample
from support import ENVIRONMENT, FIXTURES, ROOT, shell

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert found
    return found


@pytest.fixture
def run(tmp_path):
    rows = [line.split("\t") for line in sample(3200).splitlines()]
    for name, own in ("train", rows[200:]), ("dev", rows[:100]), ("test", rows[100:200]):
        for side, language in enumerate(("en", "ja")):
            (tmp_path / f"{name}.{language}").write_text("".join(f"{row[side]}\n" for row in own))
    environment = {name: value for name, value in ENVIRONMENT.items() if not name.startswith("MAKE")}
    return lambda script, *text: shell(f"set -e\n{script}", *text, cwd=tmp_path, env=environment, timeout=800)


def check_console(page, run):
    (session,) = blocks(page, "console")
    for command, printed in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE):
        assert run(command).out == printed


def test_the_readme_shows_real_output(run):
    run(f"ln -s {ROOT}/demo; mkdir -p .venv/bin; touch .venv/bin/activate; bash demo/run.sh")
    check_console("README.md", run)


@pytest.mark.soak
def test_the_tutorial(run, tmp_path):
    run(f"CHECKOUT={ROOT}\n" + "".join(blocks("docs/tutorial.md", "sh")))
    rows = [line.split(" | ") for line in (tmp_path / "study/test/results.md").read_text().split("\n") if "`" in line]
    scored = run(
        "mr-translate --model study/$(<study/systems/offline/8/choice) -k 8 study/test/pairs.tsv | mr-score"
    ).out
    offline = next(row for row in rows if row[0] == "| `offline`")
    assert float(offline[3]) == pytest.approx(float(scored.split()[1]), abs=0.051) and float(offline[3]) > 50
    assert all(
        f">{name}</text>" in (tmp_path / "study/test/quality-latency.svg").read_text() for name in ("full", "pseudo")
    )


def test_the_python_page(run):
    run(f"paste train.* >train.tsv; paste dev.* >dev.tsv; mkdir models; ln -s {FIXTURES}/format1.waitk models/waitk")
    code = "".join(block for block in blocks("docs/python.md", "python") if "import datasets" not in block)
    printed = run("python -", code).out.splitlines()
    assert len(printed) == 3000 + 3 + 3000 + 100
    assert all("[Chunk(source=(0" in line for line in printed[:3000])


def test_the_example_with_datasets(run):
    pytest.importorskip("datasets")
    (code,) = (block for block in blocks("docs/python.md", "python") if "import datasets" in block)
    expected = run("paste train.en train.ja | mr-align | mr-chunk | mr-reorder").rows[0][1]
    assert f"'monotonic': '{expected}'" in run("python -", code).out


def test_the_page_on_raw_text_shows_real_output(run):
    check_console("docs/text.md", run)


def test_the_completion_script(run):
    assert run(f"{blocks('docs/install.md', 'sh')[0]} complete -p").out.count(" mr-") == 20


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / name if name else page).read_text()
        headings = [
            re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall("(?m)^#+ (.*)", text)
        ]
        assert anchor in ("", *headings), name
