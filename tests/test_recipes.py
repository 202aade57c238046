"""The recipes' plumbing. The tutorial's test, in `make soak`, runs a whole study."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from statistics import fmean, stdev

import pytest
import scipy.stats
from sacrebleu import BLEU
from sample import sample
from support import ENVIRONMENT, FIXTURES, ROOT, shared, shell, soak

RECIPES = ROOT / "recipes"
STAGES = f"mr-align --model {FIXTURES}/format1.aligner | mr-chunk --min 2/2,3/3 | mr-reorder --changed --unique"
PARALLEL = "parallel --will-cite -j 2"
needs_parallel = pytest.mark.skipif(not shutil.which("parallel"), reason="needs GNU parallel")
WITHOUT_MAKE = {name: value for name, value in ENVIRONMENT.items() if not name.startswith("MAKE")}
ODD_NAMES = [
    *("en->ko.tsv", "train(1).tsv", "it's", '"q"', "*", "[p]airs.tsv", "-n", "-", "#1", "50%", "a:b", "a=b", "a,b"),
    *("a\\", "\\#b", "$x", "$$x", "~x", "a|b&", "{a,b}", "a;>ko.tsv", "$(>ko.tsv)", "`>ko.tsv`", "$(file\t>ko.tsv)"),
    *("${error\tx}", "訓練", "訓練\u3000データ", "caf\udce9"),
]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def make(pairs, tmp_path):
    (tmp_path / "pairs.tsv").write_text(pairs)

    def make(arguments, command=f"make -f {RECIPES}/Makefile", **options):
        files = "TRAIN=pairs.tsv DEV=pairs.tsv TEST=pairs.tsv OUT=out"
        return shell(f"{command} {files} {arguments}", cwd=tmp_path, env=WITHOUT_MAKE, **options)

    return make


@needs_parallel
@pytest.mark.soak
def test_shards_under_gnu_parallel_equal_one_run(make, tmp_path):
    make("SYSTEMS='align optimal' CANDIDATES= corpora")
    make(f"SYSTEMS='align optimal' CANDIDATES= corpora -j 2 OUT=many SHARDS=3 LAUNCH='{PARALLEL}'")
    for name in "train/pairs.tsv", "train/align/pairs.tsv", "train/optimal-4/pairs.tsv":
        assert (tmp_path / "many" / name).read_bytes() == (tmp_path / "out" / name).read_bytes() != b""


@pytest.mark.parametrize("launch", ["", pytest.param(PARALLEL, marks=[needs_parallel, pytest.mark.soak])])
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
    (tmp_path / "out.shards/1.txt").write_text("my notes")
    assert shell(f"printf 'new\\none\\n' >in; {command}; cat out", cwd=tmp_path).out == "new\none\n"
    assert os.listdir(tmp_path / "out.shards") == ["1.txt"]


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


def test_new_pairs_replace_those_with_their_source(make, tmp_path):
    (tmp_path / "original").write_text("b c\told\nb\told\né\told\na\told\nb\tother\n")
    (tmp_path / "new").write_text("é\tnew\t\tmr:ref=old\nb\tnew\na\tnew\t\tmr:skip=a:b\n")
    (tmp_path / "drafts").write_text("é\tdraft\nb\tdraft\na\tdraft\n")
    rows = shell(f"{RECIPES}/mix-in replace original new drafts", cwd=tmp_path).rows
    assert sorted(rows) == [["b", "new"], ["b c", "old"], ["é", "new"]]
    assert "in a file" in shell(f"{RECIPES}/mix-in replace original <(cat new)", status=2, cwd=tmp_path).messages[-1]
    plan = make("--dry-run SYSTEMS=phrase+mix-replace").out.split("\n")
    (student,) = (line for line in plan if "mr-waitk-train" in line and "mix-replace" in line)
    assert student.endswith("/mix-replace/pairs.tsv") and "out/train/pairs.tsv" not in student


def test_candidates_do_not_limit_the_pairs_that_replace_others(make):
    plan = make("--dry-run PROFILE=cpu SYSTEMS='phrase phrase+mix-replace' CANDIDATES=5").out
    assert " out/train/phrase-4/cap-5/mix-1/pairs.tsv\n" in plan
    assert " out/train/phrase-4/mix-replace/pairs.tsv\n" in plan
    plan = make("--dry-run PROFILE=cpu SYSTEMS=phrase ADDED=replace REPLACED=7").out
    assert " out/train/phrase-4/cap-7/mix-replace/pairs.tsv\n" in plan


def test_the_control_has_the_kept_pairs_with_their_original_targets(make, tmp_path):
    kept = "out/train/phrase-4/refined-fixed/scored/kept"
    (tmp_path / kept).mkdir(parents=True)
    (tmp_path / kept / "pairs.tsv").write_text("a b\ty x\t\tmr:ref=x y\nc\tz\t\tmr:ref=w\tmr:skip=a:b\n")
    (tmp_path / "out/written-by-recipe").write_text(f"{kept[4:]}/pairs.tsv\n")
    system = "SYSTEMS=phrase+nat-fixed+unmoved+mix-replace ONE_K=4 REPLACED="
    make(f"{system} --old-file {kept}/pairs.tsv {kept}/unmoved/pairs.tsv")
    assert (tmp_path / kept / "unmoved/pairs.tsv").read_text() == "a b\tx y\n"


def test_the_best_model_on_dev_is_chosen(make, tmp_path):
    kept = "train/align/cap-100/refined-both/scored/kept"
    models = [f"out/{kept}{prefix}/mix-all/model-4,8-1" for prefix in ("-fixed", "-free", "")]
    for model, bleu in zip(models, ("9.5", "10.25", "10.1"), strict=True):
        shell(f"mkdir -p {model}; touch {model}/config.json; echo {bleu} >{model}/4.bleu", cwd=tmp_path)
    (tmp_path / "out/written-by-recipe").write_text(
        "".join(f"{model[4:]}/{name}\n" for model in models for name in ("config.json", "4.bleu"))
    )
    made = " ".join(f"--old-file {model}/{name}" for model in models for name in ("config.json", "4.bleu"))
    make(f"{made} --old-file trials out/systems/align+nat/4/choice")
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
    (tmp_path / "test/warnings").write_text("Warning: an overlap.\n")
    command = f"{RECIPES}/run-python report.py . test offline/4 offline+seed-2/4 align/4 --online --smoke"
    report = shell(f"{command}; cat test/results.md", cwd=tmp_path).out
    assert "**These scores mean nothing." in report and "**Warning: an overlap.**" in report
    bleu, online, gap, *_, length, _, _, _ = (row for row in report.split("\n") if "| `align`" in row)
    seeds = scores["offline"], scores["offline+seed-2"]
    assert bleu.startswith(f"| `align` | 1 | {scores['align']:.1f}, {scores['align'] - fmean(seeds):+.1f} ± ")
    # With one degree of freedom, the seeds' part of the interval dwarfs that of the sentences.
    margin = scipy.stats.t.ppf(0.975, 1) * stdev(seeds) * (1 + 1 / 2) ** 0.5
    assert float(bleu.split()[-2]) == pytest.approx(margin, rel=0.01)
    assert float(length.split()[-2]) == pytest.approx(
        json.loads((tmp_path / "align/4/test.json").read_text())["length_ratio"], abs=0.001
    )
    assert online.startswith(f"| `align` | 1 | {scores['align', 'online']:.1f}, ")
    assert gap.startswith(f"| `align` | 1 | {scores['align', 'online'] - scores['align']:.1f}, ")


def test_the_report_leaves_out_a_judge_that_does_not_know_the_languages(pairs, tmp_path):
    rows = [line.split("\t") for line in pairs.splitlines()]
    (tmp_path / "unrelated").write_text("".join(f"{source}\t{source.upper()}\n" for source, _ in rows))
    stream = "".join(f"{source}\t{target}\t\tmr:ref={target}\n" for source, target in rows[:100])
    script = f"""
        mkdir -p offline/4 test; tee offline/4/test.tsv | mr-score --json >offline/4/test.json
        mr-align --save aligner unrelated >/dev/null
        {RECIPES}/run-python report.py . test offline/4 --aligner aligner; cat test/results.md
    """
    report = shell(script, stream, cwd=tmp_path).out
    assert "| `offline` | 1 | 100.0 |" in report and "Not measured: aligner: prefers a source's own" in report


def test_the_length_is_tuned_on_the_dev_set(tmp_path):
    shell(f"sed -n 1,60p {FIXTURES}/format1.tsv | cut -f1,2 >dev", cwd=tmp_path)
    options = f"--model {FIXTURES}/format1.waitk -k 3"

    def ratio(bias):
        command = f"mr-translate {options} --length-bias {bias} dev | mr-score --json"
        return json.loads(shell(command, cwd=tmp_path).out)["length_ratio"]

    wanted = ratio(0) + 0.1
    bias = float(shell(f"{RECIPES}/run-python tune_length.py dev {wanted} {options}", cwd=tmp_path).out)
    assert bias > 0 and ratio(bias) == pytest.approx(wanted, abs=0.05)  # one sentence that runs on adds 0.05


@pytest.mark.parametrize(("name", "policy"), [("format1.waitk", "wait-k"), ("format3.adaptive", "adaptive")])
def test_tuning_keeps_only_translations_that_the_next_bias_would_give_too(monkeypatch, name, policy):
    monkeypatch.syspath_prepend(RECIPES)
    from tune_length import Retranslator, Translator, choose_device, load_model, read_pairs

    model = load_model(FIXTURES / name, choose_device(), ("waitk",), "float32")
    pairs, again = read_pairs(FIXTURES / "format1.tsv")[:30], Retranslator(model, 3, policy=policy)
    outputs = {}
    for again.length_bias in 0, 3, 7.5, 5, -4, -1:
        outputs[again.length_bias] = again.translate_pairs(pairs)
        anew = Translator(model, 3, policy=policy, length_bias=again.length_bias)
        assert outputs[again.length_bias] == anew.translate_pairs(pairs)
    assert outputs[0] != outputs[7.5]
    assert any(low.subwords is high.subwords for low, high in zip(again.tried[0], again.tried[3], strict=True))


@pytest.mark.soak
def test_the_length_for_other_sources_does_not_follow_their_references(tmp_path):
    shell(
        f"sed -n 1,60p {FIXTURES}/format1.tsv | cut -f1,2 >dev; sed 's/$/ x x x x x x x x x/' dev >test", cwd=tmp_path
    )
    tune = f"{RECIPES}/run-python tune_length.py dev 1 --model {FIXTURES}/format1.waitk -k 3"
    assert shell(f"{tune} --on test", cwd=tmp_path).out == shell(tune, cwd=tmp_path).out


def test_the_papers_system_has_the_papers_options(make):
    plan = make("--dry-run SYSTEMS='teacher align+paper offline+adaptive' LENGTH=1 KS=4").out.split("\n")
    (refiner,) = (line for line in plan if "mr-nat-train" in line)
    assert "--noise fairseq --portable" in refiner and refiner.endswith("/distil/pairs.tsv")
    assert any("--allow-content-changes --prefix fixed,free --nat out/paper-refiner" in line for line in plan)
    assert any("--mean-of-all --min-fluency 0 --all-variants out/" in line for line in plan)
    offline, teacher, _, adaptive = (line for line in plan if line.startswith("mr-translate"))
    assert "--length-bias" in offline and "--policy" not in offline
    assert "--beam 5" in teacher and "--length-bias" not in teacher
    assert "--policy adaptive --length-bias $(<out/systems/offline+adaptive/4/test.bias)" in adaptive


def test_the_report_has_sacrebleus_scores_on_raw_japanese(make, pairs, tmp_path):
    rows = [line.split("\t") for line in pairs.splitlines()[:100]]
    (tmp_path / "raw").write_text("".join(f"{source}\t{target.replace(' ', '')}\n" for source, target in rows))
    (tmp_path / "texts").write_text("".join(f"{''.join(target.split()[2:])}\n" for _, target in rows))
    make("TEST=raw out/test/pairs.tsv")
    script = rf"""
        mkdir -p offline/4; cut -f1 raw | paste - texts <(cut -f2 out/test/pairs.tsv | sed 's/^/\tmr:ref=/') \
            | tee offline/4/test.tsv | mr-score --json >offline/4/test.json
        {RECIPES}/run-python report.py out test offline/4; cut -f2 raw >references
        sacrebleu references -i texts -l en-ja -m bleu chrf --score-only
    """
    bleu, chrf = json.loads(shell(script, cwd=tmp_path).out)
    report = (tmp_path / "out/test/results.md").read_text()
    assert [row for row in report.split("\n") if row.startswith("| `")][:2] == [
        f"| `offline` | 1 | {score} |" for score in (bleu, chrf)
    ]
    assert "mean nothing" not in report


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
        ("TRAIN=headed", "headed:1: this is a header row"),
        ("TRAIN='en.headed ja.headed'", "stdin:1: this is a header row"),
        ("TRAIN='ids en'", "stdin is ids and en side by side"),
        ("TRAIN='quoted en'", "quotation marks"),
        ("TRAIN=missing", "there is no file missing"),
        ("DEV=", "DEV must name"),
        ("SYSTEMS=align+nta", "no such system: align+nta"),
        ("SYSTEMS=align+at-fixed", "no such system"),
        ("CANDIDATES=20,000", "digits alone"),
        ("KS=4,8", "between spaces"),
        ("KS=5", "must have each of KS=5"),
        ("OUT=.", "a folder of its own"),
        ("SPLT=dev", "no such variable: SPLT"),
        ("PROFILE=tpu", "no such PROFILE"),
    ],
)
def test_bad_input_is_named_and_nothing_counts_as_built(make, tmp_path, arguments, expected):
    files = r"""
        cut -f1 pairs.tsv >en; head -n 1499 en >short; seq 1500 >ids; sed 's/.*/"&"/' en >quoted
        sed '1i source\ttarget' pairs.tsv >headed; cut -f1 headed >en.headed; cut -f2 headed >ja.headed
    """
    shell(files, cwd=tmp_path)
    for _ in range(2):
        assert expected in "\n".join(make(f"{arguments} out/train/pairs.tsv", status=2).messages)
    make("out/train/raw.tsv")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("STUDENT=--stepz", "--stepz"),
        ("STUDENT='--steps 3k'", "'3k' is not"),
        ("STUDENT='steps 30'", "steps is not an option"),
        ("STUDENT='--size tiny'", "--size"),
        ("STUDENT='--seed 2'", "decides --seed"),
        ("STUDENT='--device gpu'", "gpu"),
        ("STUDENT=--help", "do nothing"),
        ("PROFILE=paper FINE_TUNE=yes", "--size"),
        ("PROFILE=paper KS=2000", "2000"),
        ("TEACHER='--output=mine'", "decides -o"),
        ("TEACHER='--init missing'", "there is no missing"),
        ("BASELINE='--vocab-size 100'", "--vocab-size"),
        ("REFINER='--noise \"loud'", "No closing quotation"),
        ("NO_PIN=1", "yes or no"),
        ("SCORER='--min 0.5'", "decides --min"),
        soak("SCORER='--model ./missing' ENCODER=", "missing"),
        ("FILTER='--min 2'", "from 0 to 1"),
        ("FILTER=--score-only", "decides --score-only"),
        ("ENCODER='x --layers two'", "'two' is not"),
        ("ENCODER=./missing", "missing"),
        ("PRETRAINED='a/b --beam 2'", "decides --beam"),
        soak("SYSTEMS=distil ENCODER= PRETRAINED=./missing", "missing"),
        ("SHARDS=0", "whole number"),
        ("ADDED=0", "above 0"),
        ("SYSTEMS=align+mix-0.0", "no such system"),
        ("SYSTEMS=optimal+distil", "no such system"),
        ("LAUNCH='paralel -j 2'", "no command paralel"),
        ("NEURAL_LAUNCH='srum --gpus 1'", "no command srum"),
        ("TRAINER=torchrum", "no command torchrum"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(make, tmp_path, arguments, expected):
    assert expected in "\n".join(make(f"-j 2 {arguments}", status=2).messages)
    assert os.listdir(tmp_path) == ["pairs.tsv"]


@pytest.fixture
def checkout(tmp_path_factory):
    """A copy of the Makefiles in a folder with an odd name, whose environment counts as installed."""
    folder = tmp_path_factory.mktemp("odd") / "my (1) it's \"$(>ko.tsv)`>ko.tsv`;#%=*,\\ $(file >ko.tsv)"
    shutil.copytree(RECIPES, folder / "recipes")
    for name in "Makefile", "setup.cfg", "constraints.txt", "mrtools":
        (folder / name).symlink_to(ROOT / name)
    (folder / ".venv").mkdir()
    (folder / ".venv/installed").touch()
    return folder


@pytest.mark.soak
def test_the_names_of_inputs_and_of_the_checkout_are_text(make, checkout, tmp_path):
    names = [name for name in ODD_NAMES if "\t" not in name]
    odd_make = f"make -f {shlex.quote(str(checkout))}/recipes/Makefile"
    for number, name in enumerate(names):
        (tmp_path / name).write_text(f"word {number}\tmot {number}\n")
    (tmp_path / "ko.tsv").write_text("mine\n")
    for start in range(0, len(names), 4):
        own = dict(zip(("TRAIN", "DEV", "TEST", "ONLINE"), names[start : start + 4], strict=False))
        goals = [f"out{start}/{variable.lower()}/pairs.tsv" for variable in own]
        make(shlex.join([f"OUT=out{start}", *map("=".join, own.items()), *goals]), odd_make)
        for goal, name in zip(goals, own.values(), strict=True):
            assert (tmp_path / goal).read_text() == (tmp_path / name).read_text()
    make("SYSTEMS=align out/train/align/cap-100/mix-all/pairs.tsv", odd_make)
    assert (tmp_path / "ko.tsv").read_text() == "mine\n"


@pytest.mark.parametrize("name", ODD_NAMES)
def test_an_odd_name_in_make_study_works_or_is_refused_and_runs_nothing(checkout, name):
    for file in name, "plain":
        (checkout / file).write_text("a\tb\n")
    before = contents(checkout)

    def study(*arguments):
        command = shlex.join(["make", "-n", "study", "TRAIN=plain", "DEV=plain", "TEST=plain", *arguments])
        done = subprocess.run(["bash", "-c", command], cwd=checkout, env=WITHOUT_MAKE, capture_output=True)
        return done.returncode, os.fsdecode(done.stdout + done.stderr)

    status, printed = study(f"TRAIN={name}")
    if "\t" in name:
        assert status == 2 and "TRAIN: there is no file $" in printed
    else:
        (line,) = (line for line in printed.split("\n") if "read_pairs.py" in line and "/train/raw.tsv" in line)
        assert status == 0 and Path(shlex.split(line)[3]) == Path(name)
    status, printed = study(f"OUT={name}-out")
    assert f"-o {name}-out/teacher" in printed if status == 0 else "Make cannot use the name" in printed
    assert "no such PROFILE" in study(f"PROFILE={name}")[1]
    assert {path for path in contents(checkout) if "__pycache__" not in path.parts} <= set(before)


@pytest.mark.parametrize(
    "mine",
    [
        "train/raw.tsv",
        "dev/pairs.tsv",
        "test/results.md",
        "aligner",
        "teacher/config.json",
        "dev/raw.tsv.part",
        "teacher/training/checkpoint.safetensors",
    ],
)
@pytest.mark.parametrize("begun", [False, True])
@pytest.mark.soak
def test_a_file_of_the_users_in_out_is_not_overwritten(make, tmp_path, mine, begun):
    if begun:
        make("out/test/pairs.tsv")
    (tmp_path / "out" / mine).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "out" / mine).write_text("my\tpair\n")
    before = contents(tmp_path)
    assert f"would overwrite out/{mine}, which it did not write" in make("", status=2).messages[0]
    assert contents(tmp_path) == before


def test_inputs_may_lie_in_out_but_not_under_its_names(make, tmp_path):
    shell("mkdir out; cp pairs.tsv out/train.tsv", cwd=tmp_path)
    make("TRAIN=out/train.tsv out/train/pairs.tsv")
    (tmp_path / "out/settings/TRAIN").unlink()
    assert "which is TRAIN" in make("TRAIN=out/train/raw.tsv out/train/pairs.tsv", status=2).messages[0]


def test_a_study_of_tokenised_text_from_0_3_0_is_left_alone(make, tmp_path):
    old = r"echo '9 bytes from 1' >settings/TRAIN; echo >settings/SWAP; printf 'a .\tb .\n' >train/pairs.tsv"
    shell(f"mkdir -p out/settings out/train; cd out; {old}", cwd=tmp_path)
    before = contents(tmp_path)
    assert "was made by mrtools 0.3.0" in make("", status=2).messages[0]
    assert contents(tmp_path) == before


def test_text_stays_as_it_is_written(make, tmp_path):
    rows = [("She is un@@ happy, isn't she?", "彼女は不幸ですね。"), ("Use C++ (or C).", "C++を使う。")]
    for side, name in enumerate(("en", "ja")):
        (tmp_path / name).write_text("".join(f"{row[side]}\n" for row in rows))
    make("TRAIN='en ja' out/train/pairs.tsv")
    assert (tmp_path / "out/train/pairs.tsv").read_text() == shell("paste en ja", cwd=tmp_path).out


@pytest.mark.parametrize("common", [4, 5])
@pytest.mark.soak
def test_overlap_with_the_training_set_is_a_warning_from_five_percent(make, tmp_path, common):
    lines = list(dict.fromkeys(sample(600).splitlines(keepends=True)))
    (tmp_path / "train").write_text("".join(lines[100 - common :] * 2))
    (tmp_path / "test").write_text("".join(lines[:100]))
    done = make("TRAIN=train TEST=test DEV=test out/test/warnings")
    warnings = (tmp_path / "out/test/warnings").read_text().splitlines()
    assert warnings == [line for line in done.messages if "overlap" in line]
    assert [line.partition(" are ")[0] for line in warnings] == ["Warning: 5 of the 100 pairs of TEST (5%)"] * (
        common == 5
    )


@pytest.mark.parametrize("variable", ["DEV", "TEST"])
@pytest.mark.soak
def test_a_swapped_set_stops_the_study_before_training_and_may_be_corrected(make, tmp_path, variable):
    shell("cut -f1 pairs.tsv >en; cut -f2 pairs.tsv >ja", cwd=tmp_path)
    messages = make(f"-j 2 SYSTEMS= ENCODER= {variable}='ja en'", status=2).messages
    assert any(f"out/{variable.lower()}/pairs.tsv" in line and "swapped" in line for line in messages)
    assert not (tmp_path / "out/teacher").exists()
    make(f"{variable}='en ja' out/{variable.lower()}/warnings")


@pytest.mark.soak
def test_the_makefile_to_copy_trains_and_compares_one_system(tmp_path, tiny_bert):
    rows = [line.split("\t") for line in sample(440).splitlines()]
    for name, own in ("train", rows[40:]), ("dev", rows[:20]), ("test", rows[20:40]):
        for side, language in enumerate(("en", "ja")):
            (tmp_path / f"{name}.{language}").write_text("".join(f"{row[side]}\n" for row in own))
    shutil.copy(RECIPES / "one-system.mk", tmp_path / "Makefile")
    steps = "--batch-tokens 500 --steps"
    settings = f"BASELINE='--size tiny {steps} 60' REFINER='{steps} 30' STUDENT='{steps} 10'"
    make = f"make {settings} FILTER='--model {tiny_bert} --layer 1'"
    shell(f"{make} && {make} --question", cwd=tmp_path, env=WITHOUT_MAKE)
    kept = shell("mr-cut --raw source,ref,target build/filtered.tsv", cwd=tmp_path).rows
    assert {row[0] for row in kept} < {row[0] for row in rows[40:]}
    assert {ref in ("", target) for _, ref, target in kept} == {True, False}
    bleu = {}
    for system in "offline", "monotonic":
        texts = [row[1] for row in shell(f"cat build/{system}.tsv", cwd=tmp_path).rows]
        bleu[system] = BLEU(trg_lang="ja").corpus_score(texts, [[row[1] for row in rows[20:40]]]).score
    scores = dict(line.split(None, 1) for line in (tmp_path / "build/scores.txt").read_text().splitlines())
    assert float(scores["bleu"]) == pytest.approx(bleu["monotonic"], abs=0.001)
    assert float(scores["bleu_gain"]) == pytest.approx(bleu["monotonic"] - bleu["offline"], abs=0.001)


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
    assert all("--allow-repeats" in line for line in plan if "/kept" in line and "mr-filter-bertscore" in line)


def test_a_pretrained_teacher_translates_in_place_of_ours(make):
    teacher = "mr-translate --model a/b --languages en,ja"
    plan = make(f"-n PROFILE=paper SYSTEMS='distil pseudo' KS=4 PRETRAINED='{teacher[21:]}'").out.split("\n")
    distil, pseudo = (line for line in plan if "in-shards" in line and "mr-translate" in line)
    assert f"'{teacher} --beam 5 " in distil and f"'mr-align --model out/aligner | {teacher} -k 4 " in pseudo
    (ours,) = (line for line in plan if "mr-nmt-train" in line)
    assert " --steps 1 --dev " in ours and not any("out/teacher" in line for line in plan)
    assert all("--vocab-from out/vocabulary " in line for line in plan if "mr-waitk-train" in line)


@pytest.mark.soak
def test_a_study_with_t5_as_its_teacher(make, tmp_path):
    data = shared("data/ende-multi30k")
    files = (
        f"TRAIN={data}/dev.tsv DEV=few TEST=few CANDIDATES=8 KS=4 ENCODER= FINE_TUNE=no STUDENT='--size tiny --steps 2'"
    )
    shell(f"head -n 20 {data}/test.tsv >few", cwd=tmp_path)
    make(f"{files} SYSTEMS='distil pseudo' PRETRAINED='google-t5/t5-small --languages en,de'", timeout=3000)
    for system, options in ("distil", "--beam 5"), ("pseudo-4", "-k 4"):
        command = (
            f"mr-align --model aligner train/cap-8/pairs.tsv | mr-translate --model t5-small --languages de {options}"
        )
        expected = shell(f"{command} --precision auto | cut -f2", cwd=tmp_path / "out").out
        assert shell(f"cut -f2 out/train/cap-8/{system}/pairs.tsv", cwd=tmp_path).out == expected
    assert "`pseudo`" in (tmp_path / "out/test/results.md").read_text()


def test_pseudo_references_may_have_other_words_than_the_reference(make):
    plan = make("-n SYSTEMS='pseudo align+nat-fixed' corpora").out.split("\n")
    selections = (line for line in plan if line.startswith("mr-filter-bertscore") and "/kept/" in line)
    assert {("/pseudo-4/" in line, "--allow-content-changes" in line) for line in selections} == {
        (True,) * 2,
        (False,) * 2,
    }


def test_no_pin_reaches_both_commands(make):
    (line,) = (line for line in make("-n SYSTEMS=align NO_PIN=yes corpora").out.split("\n") if "mr-chunk" in line)
    assert [stage.split()[0] for stage in line.split(" | ") if "--no-pin" in stage] == ["mr-chunk", "mr-reorder"]


@pytest.mark.soak
def test_a_killed_make_goes_on_where_it_was(make, tmp_path):
    settings = "TEACHER='--size tiny --steps 90 --batch-tokens 200 --validate-every 30' DEV=dev out/teacher/config.json"
    shell("head -n 5 pairs.tsv | sed 's/^/and /' >dev", cwd=tmp_path)  # not in the corpus, or the trainer warns
    command = f"exec make -f {RECIPES}/Makefile TRAIN=pairs.tsv TEST=dev OUT=out {settings}"
    process = subprocess.Popen(["bash", "-c", command], cwd=tmp_path, env=ENVIRONMENT, start_new_session=True)
    while not (tmp_path / "out/teacher/training/checkpoint.safetensors").exists():
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    again = make(settings)
    assert "resuming at step" in again.messages[0] and "read_pairs" not in again.out
    assert json.loads((tmp_path / "out/teacher/log.jsonl").read_text().splitlines()[-1])["step"] == 90
