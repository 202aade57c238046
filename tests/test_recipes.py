"""The recipes' plumbing. The tutorial's test runs a whole study."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest
from sacrebleu import BLEU
from support import ENVIRONMENT, FIXTURES, ROOT, shell

RECIPES = ROOT / "recipes"
STAGES = f"mr-align --model {FIXTURES}/format1.aligner | mr-chunk --min 2/2,3/3 | mr-reorder --changed --unique"
PARALLEL = "parallel --will-cite -j 2"
needs_parallel = pytest.mark.skipif(not shutil.which("parallel"), reason="needs GNU parallel")


@pytest.fixture
def make(pairs, tmp_path):
    (tmp_path / "pairs.tsv").write_text(pairs)
    environment = {name: value for name, value in ENVIRONMENT.items() if not name.startswith("MAKE")}

    def make(arguments, **options):
        files = "TRAIN=pairs.tsv DEV=pairs.tsv TEST=pairs.tsv OUT=out"
        return shell(f"make -f {RECIPES}/Makefile {files} {arguments}", cwd=tmp_path, env=environment, **options)

    return make


@needs_parallel
def test_shards_under_gnu_parallel_equal_one_run(make, tmp_path):
    make("SYSTEMS='align optimal' CANDIDATES= corpora")
    make(f"SYSTEMS='align optimal' CANDIDATES= corpora -j 2 OUT=many SHARDS=3 LAUNCH='{PARALLEL}'")
    for name in "train/pairs.tsv", "train/align/pairs.tsv", "train/optimal-4/pairs.tsv":
        assert (tmp_path / "many" / name).read_bytes() == (tmp_path / "out" / name).read_bytes() != b""


@pytest.mark.parametrize("launch", ["", pytest.param(PARALLEL, marks=needs_parallel)])
def test_a_killed_shard_is_redone_alone(launch, pairs, tmp_path):
    (tmp_path / "in put").write_text(pairs)
    (tmp_path / "doomed").touch()
    stage = f"echo $1 >>started; if [ $1 = 2 ] && rm doomed; then head -n 5; kill -9 $BASHPID; fi; {STAGES}"
    command = f"SHARDS=3 LAUNCH='{launch}' {RECIPES}/in-shards out '{stage}' 'in put'"
    assert "unfinished shards: 2" in shell(command, status=1, cwd=tmp_path).messages[-1]
    assert not (tmp_path / "out").exists()
    shell(command, cwd=tmp_path)
    assert Counter((tmp_path / "started").read_text().split()) == {"1": 1, "2": 2, "3": 1}
    assert (tmp_path / "out").read_text() == shell(STAGES, pairs).out
    assert sorted(os.listdir(tmp_path)) == ["in put", "out", "started"]


def test_shards_of_an_older_input_are_not_used(tmp_path):
    command = f"SHARDS=2 {RECIPES}/in-shards out 'grep -v bad' in"
    shell(f"printf 'old\\nbad\\n' >in; {command}", status=1, cwd=tmp_path)
    assert shell(f"printf 'new\\none\\n' >in; {command}; cat out", cwd=tmp_path).out == "new\none\n"


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [("2", "2 4"), ("9", "1 2 3 4"), ("", "1 2 3 4"), ("6 -v repeat=1", "1 2 2 3 4 4"), ("0", "")],
)
def test_evenly_spaced_lines(wanted, expected):
    assert shell(f"seq 4 | awk -v lines=4 -v wanted={wanted} -f {RECIPES}/evenly.awk").out.split() == expected.split()


def test_mixing_repeats_or_thins_the_usable_pairs(tmp_path):
    (tmp_path / "added").write_text("a\tx\t0-0\tmr:ref=r\nb\t\nc\tz\t\tmr:skip=a:b\nd\tw\n")
    for ratio, expected in ("all", "ad"), ("1", "aadd"), ("0.25", "d"):
        rows = shell(f"seq 4 >original; {RECIPES}/mix-in {ratio} original added", cwd=tmp_path).rows
        assert rows == [[source, {"a": "x", "d": "w"}[source]] for source in expected]
    assert "no pairs to add" in shell(f"{RECIPES}/mix-in 1 original /dev/null", status=1, cwd=tmp_path).messages[-1]


def test_the_best_model_on_dev_is_chosen(make, tmp_path):
    kept = "train/align/cap-100/refined-both/scored/kept"
    models = [f"out/{kept}{prefix}/mix-all/model-4,8-1" for prefix in ("-fixed", "-free", "")]
    for model, bleu in zip(models, ("9.5", "10.25", "10.1"), strict=True):
        shell(f"mkdir -p {model}; touch {model}/config.json; echo {bleu} >{model}/4.bleu", cwd=tmp_path)
    made = " ".join(f"--old-file {model}/{name}" for model in models for name in ("config.json", "4.bleu"))
    make(f"{made} out/systems/align+nat/4/choice")
    assert "out/" + (tmp_path / "out/systems/align+nat/4/choice").read_text() == models[1] + "\n"


def test_the_report_compares_means_over_seeds(pairs, tmp_path):
    references = [line.split("\t")[0] for line in pairs.splitlines()[:100]]
    scores = {}
    for split, first in ("test", 0), ("online", 1):
        (tmp_path / split).mkdir()
        (tmp_path / split / "pairs.tsv").write_text("".join(f"s\t{text[first:]}\n" for text in references))
    for system, lost in ("offline", 3), ("offline+seed-2", 2), ("align", 1):
        texts = [" ".join(text.split()[lost:]) for text in references]
        scores[system] = BLEU().corpus_score(texts, [references]).score
        scores[system, "online"] = BLEU().corpus_score(texts, [[text[1:] for text in references]]).score
        stream = "".join(f"s\t{text}\t\tmr:ref={ref}\n" for text, ref in zip(texts, references, strict=True))
        shell(f"mkdir -p {system}/4; cd {system}/4; tee test.tsv | mr-score --json >test.json", stream, cwd=tmp_path)
    report = f"python {RECIPES}/report.py . test offline/4 offline+seed-2/4 align/4 --online; cat test/results.md"
    bleu, _, length, online, _ = (row for row in shell(report, cwd=tmp_path).out.split("\n") if "| `align`" in row)
    gain = scores["align"] - (scores["offline"] + scores["offline+seed-2"]) / 2
    assert bleu.startswith(f"| `align` | 1 | {scores['align']:.1f}, {gain:+.1f} (+")
    assert length.endswith(", 100.0 |")
    assert online.endswith(f"; {scores['align', 'online'] - scores['align']:+.1f} |")


def test_two_files_from_windows_equal_one_of_pairs(make, tmp_path):
    shell(
        r"cut -f2 pairs.tsv | sed 's/$/\r/' | gzip >ja.gz; (printf '\357\273\277'; cut -f1 pairs.tsv; echo) >en",
        cwd=tmp_path,
    )
    make("out/train/pairs.tsv")
    make("TRAIN='ja.gz en' SWAP=yes OUT=two two/train/pairs.tsv")
    assert (tmp_path / "two/train/pairs.tsv").read_bytes() == (tmp_path / "out/train/pairs.tsv").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("TRAIN='en short'", "en has 1500 lines, but short has 1499"),
        ("TRAIN='en pairs.tsv'", "pairs.tsv:1: a sentence has a tab"),
        ("TRAIN=en", "en:1: no tab"),
        ("TRAIN=missing", "there is no file missing"),
        ("DEV=", "DEV must name"),
        ("SYSTEMS=align+nta", "no such system: align+nta"),
        ("SYSTEMS=align+at-fixed", "no such system"),
        ("CANDIDATES=20,000", "digits alone"),
        ("KS=4,8", "between spaces"),
        ("KS=5", "must have each of KS=5"),
        ("OUT=.", "a folder of its own"),
        ("SPLT=dev", "no such variable: SPLT"),
        ("STUDENT=--stepz results", "--stepz"),
        ("PROFILE=gpu", "no such PROFILE"),
    ],
)
def test_bad_input_is_named_and_nothing_counts_as_built(make, tmp_path, arguments, expected):
    shell("cut -f1 pairs.tsv >en; head -n 1499 en >short", cwd=tmp_path)
    for _ in range(2):
        assert expected in "\n".join(make(f"{arguments} out/train/pairs.tsv", status=2).messages)
    make("out/train/raw.tsv")


def test_other_settings_are_refused_and_cost_nothing(make, tmp_path):
    make("out/train/pairs.tsv")
    assert "rm out/settings/SWAP" in make("SWAP=yes out/train/pairs.tsv", status=2).messages[0]
    make("SWAP=no --question out/train/pairs.tsv")
    shell("sed 1d pairs.tsv >older; touch -d 2001-01-01 older", cwd=tmp_path)
    assert "another TRAIN" in make("TRAIN=older out/train/pairs.tsv", status=2).messages[0]
    before = (tmp_path / "out/train/pairs.tsv").read_text().split("\n")[0].split("\t")
    (tmp_path / "out/settings/SWAP").unlink()
    make("SWAP=yes out/train/pairs.tsv")
    assert (tmp_path / "out/train/pairs.tsv").read_text().split("\n")[0].split("\t") == before[::-1]


def test_the_paper_profile_trains_the_papers_models(make):
    plan = make("--dry-run PROFILE=paper TRAINER=torchrun OUT=./out/").out.replace("\\\n", "").split("\n")
    students = [line for line in plan if line.startswith("torchrun mr-waitk-train")]
    # At five k: offline, distil, pseudo, fixed and align, and four systems with three prefixes; and the full model.
    assert len(students) == 5 * (5 + 4 * 3) + 1
    assert all("--size base" in line and "--steps 300000 --batch-tokens 12288" in line for line in students)
    mixed = [line.split()[-2:] for line in students if "/mix-all/" in line]
    assert len(mixed) == len(students) - 6
    assert all(first == "out/train/pairs.tsv" and second.endswith("/mix-all/pairs.tsv") for first, second in mixed)
    assert len([line for line in students if "/fixed-8/" in line and " -k 8 " in line]) == 1
    assert [line.split()[-1] for line in plan if "torchrun mr-nat-train" in line] == ["out/train/distil/pairs.tsv"]


def test_a_killed_make_goes_on_where_it_was(make, tmp_path):
    settings = "TEACHER='--size tiny --steps 90 --batch-tokens 200 --validate-every 30' DEV=dev out/teacher/config.json"
    command = f"head -n 5 pairs.tsv >dev; exec make -f {RECIPES}/Makefile TRAIN=pairs.tsv TEST=dev OUT=out {settings}"
    process = subprocess.Popen(["bash", "-c", command], cwd=tmp_path, env=ENVIRONMENT, start_new_session=True)
    while not (tmp_path / "out/teacher/training/checkpoint.safetensors").exists():
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    again = make(settings)
    assert "resuming at step" in again.messages[0] and "mr-tokenize" not in again.out
    assert json.loads((tmp_path / "out/teacher/log.jsonl").read_text().splitlines()[-1])["step"] == 90
