"""Every command and mode, on ten lines, on a usual input and on ten times that, beside a peer or a limit."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from adequacy import ENCODER as SIMILARITY
from alignment import find_peers, prepare
from diagnostics import ENCODER
from harness import HERE, median, output, row, run, table
from refinement import trained

ONLY = os.environ.get("ONLY", "")  # a pattern for the commands to time
Baseline = Callable[
    ["Case"], tuple[str, float, bool] | None
]  # its name, its lines a second, whether on the large input


class Case(NamedTuple):
    command: str  # reads the file `in`
    text: str  # whose first lines are the input
    usual: int
    baseline: Baseline | None = None
    pack: str = "cat"


def take(case: Case, lines: int) -> None:
    """A short text is repeated."""
    text = case.text.partition(",")[0].replace(" ", "-")
    copies = -(-lines // int(output(f"wc -l <{text}")))
    run(f"for i in $(seq {copies}); do cat {text}; done | sed -n 1,{lines}p | {case.pack} >in")


def measure(title: str, cases: list[Case]) -> None:
    table(title, "command", "input", "10 lines", "usual lines", "lines/s, MB", "on ten times as many", "peer or limit")
    for case in (case for case in cases if re.search(ONLY, case.command)):
        command, cells, rates = f"{case.command} >/dev/null", [], []
        take(case, 10)
        start_up, baseline = run(command).seconds, None
        if start_up < 1 or "compiling" in Path("log").read_text():
            start_up = median(command).seconds
        for lines in case.usual, 10 * case.usual:
            take(case, lines)
            seconds, megabytes = run(command)
            rates.append(lines / seconds)
            cells.append(f"{rates[-1]:,.0f}, {megabytes:,.0f}")
            if case.baseline and (lines == case.usual) != (case.baseline is cut):
                baseline = case.baseline(case)
        beside = baseline and f"{baseline[0]} {baseline[1]:,.0f} ({rates[baseline[2]] / baseline[1]:.2g}x)"
        name = re.sub(r" in\b| --(model|nat|at) \S+/\S+| --overwrite.*| sentence-t\S+", "", case.command).replace(
            "|", r"\|"
        )
        row([f"`{name}`", case.text, f"{start_up:.1f} s", f"{case.usual:,}", *cells, beside or ""])


def cut(case: Case) -> tuple[str, float, bool]:
    return "`cut`", 10 * case.usual / run("cut -f2 in >/dev/null").seconds, True


def peer(name: str, command: str) -> Baseline:
    return lambda case: (name, case.usual / run(command).seconds, False)


def fast_align(case: Case) -> tuple[str, float, bool] | None:
    """On text that has been split for it."""
    if not (command := find_peers().get("fast_align")):
        return None
    run("mr-tokenize in >split.tsv")
    prepare(Path("split.tsv"))
    return "fast_align", case.usual / run(command).seconds, False


def products(case: Case) -> tuple[str, float, bool]:
    """The rate at which the command would run if its matrix products were all, each as fast as a large one."""
    seconds = output(f"python {quote(str(HERE / 'products.py'))} {case.command} 3>&1 >/dev/null")
    return "products", case.usual / float(seconds), True


def write_texts(data: Path) -> None:
    if Path("scored-zh").exists():  # in a folder that was kept
        return

    def corpus(name: str) -> str:
        return quote(str(data / name / "train.tsv.gz"))

    enlarge = f"python {quote(str(HERE / 'enlarge.py'))}"
    for name, command in {
        "raw-ja": f"gzip -dc {corpus('enja-kyoto')}",
        "raw-de": f"gzip -dc {corpus('ende-multi30k')}",
        "raw-ko": f"gzip -dc {corpus('enko-pydocs')}",
        "raw-zh": f"cat {quote(str(data))}/online-refs/*.tsv {quote(str(data / 'ntrex/enzh.tsv'))}",
        "zh": f"gzip -dc {corpus('enzh-coursera')}",
        "zh-growing": f"{enlarge} zh 200000",
        "long-zh": "head -n 40000 zh | cut -f1 | paste -d ' ' - - - - - - - - >left; "
        "head -n 40000 zh | cut -f2 | paste -d ' ' - - - - - - - - | paste left -",
        "linked-zh": "mr-align --save zh.aligner zh",
        "linked-ja": "sed -n 1,50000p raw-ja | mr-align",
        "linked-ko": "mr-align raw-ko",
        "linked-long-zh": "mr-align --model zh.aligner long-zh",
        "chunked-zh": "mr-chunk linked-zh",
        "variants-zh": "mr-chunk --min 2/2,2/3,3/2,3/3 linked-zh",
        "reordered-zh": "mr-reorder chunked-zh",
        "drafts-zh": "mr-reorder --changed chunked-zh",
        "records-zh": "mr-export --format jsonl reordered-zh",
        "scored-zh": r"""awk '{ print $0 "\tmr:bertscore=0." NR % 10 }' reordered-zh""",
    }.items():
        run(f"{{ {command}; }} >{name}")


def corpus_commands(data: Path) -> None:
    write_texts(data)
    icu = "import sys; from icu4py.breakers import WordBreaker; [list(WordBreaker(t, 'und')) for t in sys.stdin]"
    breaker, many = peer("ICU alone, one core", f'python -c "{icu}" <in'), 100_000
    unzip = peer("`gzip -dc`", "gzip -dc in >/dev/null")
    cases = [
        Case("mr-tokenize in", "raw ja", 20_000, breaker),
        Case("mr-tokenize in", "raw de", 20_000, breaker),
        Case("mr-tokenize --undo in", "zh", 20_000, cut),
        Case("mr-align in", "raw ja", 20_000, fast_align),
        Case("mr-align in", "raw de, xz", 2900, fast_align, "xz -0"),
        Case("mr-align --save saved in", "zh growing", 20_000, fast_align),
        Case("mr-align in", "long zh", 500, fast_align),
        Case("mr-align --model zh.aligner in", "zh", 40_000, cut),
        Case("mr-align --model zh.aligner --segment both in", "raw zh", 10_000, cut),
        Case("mr-align --model zh.aligner --score in", "zh", 20_000, cut),
        Case("mr-chunk in", "linked zh", many // 5, cut),
        Case("mr-chunk in", "linked ja", many // 5, cut),
        Case("mr-chunk in", "linked ko", many // 5, cut),
        Case("mr-chunk --mode align in", "linked zh", many, cut),
        Case("mr-chunk --mode align in", "linked zh, gzip", many, unzip, "gzip -1"),
        Case("mr-chunk --min 2/2,2/3,3/2,3/3 in", "linked zh", many // 4, cut),
        Case("mr-chunk --mode fixed in", "linked zh", many, cut),
        Case("mr-chunk --mode optimal in", "linked zh", many, cut),
        Case("mr-chunk in", "linked long zh", 1000, cut),
        Case("mr-chunk --mode align in", "linked long zh", 5000, cut),
        Case("mr-chunk --mode optimal in", "linked long zh", 5000, cut),
        Case("mr-reorder in", "chunked zh", many, cut),
        Case("mr-reorder --changed --unique in", "variants zh", many, cut),
        Case("mr-cut source,ref in", "reordered zh", many, cut),
        Case("mr-filter-bertscore in", "scored zh", 2000, cut),
        Case("mr-filter-bertscore --no-bertscore in", "reordered zh", 2000, cut),
        Case("mr-export --format jsonl in", "reordered zh", 10_000, cut),
        Case("mr-export --format text in", "reordered zh", 20_000, cut),
        Case("mr-export --format chat in", "reordered zh", 10_000, cut),
        Case("mr-import --from jsonl in", "records zh", 10_000, cut),
        Case("mr-import --from tsv in", "raw ja", 20_000, cut),
        Case("mr-tau in", "reordered zh", many, cut),
        Case("mr-tau --each in", "reordered zh", many, cut),
        Case("mr-seqrep in", "reordered zh", many, cut),
        Case("mr-report in", "reordered zh", many, cut),
        Case("mr-aer in in", "linked zh", 10_000, cut),
        Case("mr-show in", "reordered zh", 100, cut),
        Case("mr-score --ref in in", "raw ko", 1000, peer("sacreBLEU", _SACREBLEU)),
        Case("mr-score --aligner zh.aligner in", "drafts zh", 1000),
    ]
    measure("Commands without a neural model", cases)


_SACREBLEU = "cut -f2 in >text; sacrebleu text -i text -m bleu chrf -tok ko-mecab --confidence"


def neural_commands(data: Path) -> None:
    write_texts(data)
    models = {kind: trained(data, kind) for kind in ("nmt", "waitk", "nat")}
    run("mr-align raw-ko | mr-chunk | mr-reorder --changed >drafts-ko; head -n 1 raw-ko >one")
    run(f"mr-refine --nat {models['nat']} <(head -n 2000 drafts-ko) >refined-ko")
    translate, refine = f"mr-translate --model {models['waitk']}", f"mr-refine --nat {models['nat']}"
    train = "--steps 10 --overwrite --dev one -o timed in"
    cases = [
        Case(f"{translate} -k 4 in", "raw ko", 400, products),
        Case(f"{translate} -k 4 --policy adaptive in", "raw ko", 400, products),
        Case(f"{translate} --beam 5 in", "raw ko", 150, products),
        Case(f"{translate} --beam 5 --precision int8 in", "raw ko", 150),
        Case(f"{translate} -k 4 --live in", "raw ko", 30),
        Case(f"mr-translate --model {models['nmt']} -k 4 in", "raw ko, by a full-sentence model", 300, products),
        Case(f"{refine} in", "drafts ko", 200, products),
        Case(f"{refine} --at {models['waitk']} --alpha 0.25 --prefix fixed,free in", "drafts ko", 100, products),
        Case("mr-filter-bertscore in", "refined ko", 120, products),
        Case(f"mr-align {ENCODER} in", "raw zh", 60, products),
        Case(f"mr-score --encoder {SIMILARITY} in", "drafts ko", 100),
        Case(f"mr-waitk-train {train}", "raw ja", 20_000),
        Case(f"mr-nmt-train --vocab-size 32000 {train}", "zh growing", 20_000),
        Case(f"mr-nat-train {train}", "raw de", 2900),
    ]
    measure("Neural commands, with `compact` models", cases)
    for action in f"export {models['nmt']} -o given", "import given/model.pt -o taken":
        seconds, megabytes = run(f"mr-fairseq {action} --overwrite")
        row([f"`mr-fairseq {action.split()[0]}`", "", f"{seconds:.1f} s, {megabytes:,.0f} MB", *[""] * 4])


def cores(data: Path) -> None:
    """How much of the aligner's work cannot be shared out."""
    write_texts(data)
    count, command = len(os.sched_getaffinity(0)), "mr-align zh-growing >/dev/null"
    one, every = (
        median(f"{prefix} {command}").seconds for prefix in (f"taskset -c {min(os.sched_getaffinity(0))}", "")
    )
    table(
        "`mr-align` on 200,000 pairs", "one core", f"{count} cores", "serial share by Amdahl's law", "holding the GIL"
    )
    held = "py-spy not found"
    if shutil.which("py-spy"):
        run(f"py-spy record --gil --nonblocking --rate 200 --format raw -o samples -- {command}")
        samples = sum(int(line.split()[-1]) for line in Path("samples").read_text().splitlines())
        held = f"{samples / 200 / one:.1%}"
    row([f"{one:.1f} s", f"{every:.1f} s", f"{(count * every / one - 1) / (count - 1):.1%}" if count > 1 else "", held])
