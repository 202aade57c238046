"""How well and how fast reordered drafts are mended and filtered. Models in the --keep folder are used again."""

import os
from pathlib import Path
from random import Random
from shlex import quote

from harness import HERE, instruction_sets, output, row, run, table
from translation import fairseq_rate, in_fairseq, our_rate, prepare

# Korean attaches most of its particles; these stand alone. The list is model-written.
FUNCTION_WORDS = "수 및 또는 이 그 때 대한 대해 위해 통해 중 더 것을 것은 것이 그리고 하지만"
CORPUS = "enko-pydocs"
RECIPES = {  # those of the recipes' `cpu` profile
    "nmt": "mr-nmt-train --steps 3000 --validate-every 3000",
    "waitk": "mr-waitk-train --init models/nmt --lr 0.005 --steps 1000 --validate-every 1000",
    "nat": "mr-nat-train --init models/nmt --steps 1200 --validate-every 1200",
    "nat-paper": "mr-nat-train --init models/nmt --noise fairseq --portable --steps 1200 --validate-every 1200",
}
SPLIT = os.environ.get("SPLIT", "test")  # dev while settings are chosen
MBERT = "google-bert/bert-base-multilingual-cased"
ANY_EDIT = "--allow-content-changes"  # the models are compared as they are, with no edit undone
PAPER_CHUNKS = "mr-chunk --min 2/2,2/3,3/2,3/3 | mr-reorder --changed --unique"


def trained(data: Path, name: str) -> str:
    """The folder of a model, which is trained unless it is there."""
    pairs, dev = (quote(str(data / CORPUS / part)) for part in ("train.tsv.gz", "dev.tsv"))
    folder = f"{CORPUS}/models/{name}"
    if not Path(folder, "config.json").exists():
        if name != "nmt":
            trained(data, "nmt")
        run(f"mkdir -p {CORPUS}; cd {CORPUS}; {RECIPES[name]} -o models/{name} --dev {dev} {pairs}")
    return folder


def targets(command: str) -> list[str]:
    return [line.split("\t")[1] for line in output(command).split("\n")[:-1]]


def restored(corpus: Path, nat: str) -> list[str]:
    """The shares of references that come back exactly: with a function word doubled, with one dropped, and sound."""
    random, function_words = Random(1), FUNCTION_WORDS.split()
    cases: list[tuple[str, str, str, str]] = []
    for line in (corpus / f"{SPLIT}.tsv").read_text().split("\n")[:-1]:
        source, target = line.split("\t")
        words = target.split(" ")
        cases.append(("sound", source, target, target))
        if places := [at for at, word in enumerate(words) if word in function_words]:
            for kind, copies in ("doubled", 2), ("dropped", 0):
                at = random.choice(places)
                cases.append((kind, source, " ".join(words[:at] + [words[at]] * copies + words[at + 1 :]), target))
    Path("spoilt.tsv").write_text("".join(f"{source}\t{draft}\n" for _, source, draft, _ in cases))
    results = list(zip(cases, targets(f"mr-refine --nat {nat} {ANY_EDIT} spoilt.tsv"), strict=True))
    groups = ("doubled",), ("dropped",), ("doubled", "dropped"), ("sound",)
    hits = [[found == case[3] for case, found in results if case[0] in kinds] for kinds in groups]
    return [f"{sum(own) / len(own):.0%}" for own in hits]


def refinement(data: Path) -> None:
    table(f"{CORPUS}: references that come back exactly", "noise", "doubled", "dropped", "both", "sound")
    for noise, name in ("faults", "nat"), ("fairseq", "nat-paper"):
        row([noise, *restored(data / CORPUS, trained(data, name))])


def mending(data: Path) -> None:
    prepare(data)
    lev = "--arch levenshtein_transformer --task translation_lev --criterion nat_loss"
    lev += " --noise random_delete --early-exit 3,3,3"
    theirs = fairseq_rate(lev, 30)[0] if in_fairseq(":") else None
    table("Levenshtein training on enja-tanaka, in batches of 2,048 tokens", "trainer", "target tokens a second")
    row(["fairseq, float32", f"{theirs:,.0f}" if theirs else "not found"])
    for options in "--noise fairseq", "--noise faults":
        ours = our_rate(f"mr-nat-train --size small --device cpu --precision float32 --batch-tokens 2048 {options}", 40)
        row([f"`mr-nat-train {options}`", f"{ours:,.0f}" + (f" ({ours / theirs:.1f}x)" if theirs else "")])


def refining(data: Path) -> None:
    count, nat, portable = 2000, trained(data, "nat"), trained(data, "nat-paper")
    run(f"mr-align {quote(str(data / CORPUS / 'train.tsv.gz'))} | {PAPER_CHUNKS} | sed -n 1,{count}p >many.tsv")
    table(f"Refining {count:,} drafts of {CORPUS} in float32", "decoder", "model", "drafts a second")
    theirs = None
    if in_fairseq(":"):
        run(f"mr-fairseq export {portable} --overwrite -o exported-nat")
        driver = f"python {quote(str(HERE / 'fairseq_refine.py'))} exported-nat <many.tsv"
        theirs = count / float(output(in_fairseq(driver)).split()[-1])
    row(["fairseq's, chunk by chunk, without loading", "`nat-paper`", f"{theirs:,.0f}" if theirs else "not found"])
    for model, options in (portable, ANY_EDIT), (nat, ""):
        command = f"mr-refine --device cpu --precision float32 --nat {model} {options}"
        ours = count / run(f"{command} many.tsv >refined.tsv").seconds
        ratio = f" ({ours / theirs:.1f}x)" if theirs else ""
        row([f"`{f'mr-refine {options}'.strip()}`", f"`{Path(model).name}`", f"{ours:,.0f}{ratio}"])
    _filtering(600)


def _filtering(count: int) -> None:
    run(f"head -n {count} refined.tsv >some.tsv; mr-cut target some.tsv >candidates; mr-cut ref some.tsv >references")
    table(f"Scoring {count} of them with mBERT", "scorer", "pairs a second", "largest difference", "same decisions")
    theirs = count / run(f"bert-score -c candidates -r references -m {MBERT} -l 9 -b 16 -s >theirs").seconds
    truth = [float(line.split()[2]) for line in Path("theirs").read_text().splitlines()[-count:]]
    row(["bert-score, batches of 16", f"{theirs:.1f}", "", ""])
    for precision in ["float32"] + ["bfloat16"] * ("AVX512" in instruction_sets()):
        command = f"mr-filter-bertscore --model {MBERT} --score-only --precision {precision}"
        ours = count / run(f"{command} some.tsv >scored.tsv").seconds
        found = list(map(float, output("mr-cut bertscore scored.tsv").split()))
        gap = max(abs(a - b) for a, b in zip(found, truth, strict=True))
        same = sum((a * count >= sum(found)) == (b * count >= sum(truth)) for a, b in zip(found, truth, strict=True))
        row([f"ours, {precision}", f"{ours:.1f} ({ours / theirs:.1f}x)", f"{gap:.5f}", f"{same / count:.1%}"])
