"""How well and how fast reordered drafts are mended and filtered. Models in the --keep folder are used again."""

import json
import math
import os
import re
from contextlib import chdir
from pathlib import Path
from random import Random
from shlex import quote

from diagnostics import ENCODER
from harness import HERE, output, row, run, table
from translation import fairseq_rate, in_fairseq, our_rate, prepare

# Particles and endings for Japanese. Korean attaches most of its own; these stand alone. Both lists are model-written.
FUNCTION_WORDS = {
    "enja-tanaka": "は が を に の で と も へ から か や て た",
    "enko-pydocs": "수 및 또는 이 그 때 대한 대해 위해 통해 중 더 것을 것은 것이 그리고 하지만",
}
RECIPES = {
    "enja-tanaka": {
        "nmt": "mr-nmt-train --steps 1000",
        "waitk": "mr-waitk-train --init models/nmt --lr 0.004 --steps 500 --validate-every 250",
        "nat": "mr-nat-train --init models/nmt --steps 1400 --validate-every 350",
        "nat-paper": "mr-nat-train --init models/nmt --noise fairseq --portable --steps 500 --validate-every 500",
        "judge": "mr-nmt-train --seed 2 --steps 300 --batch-tokens 2048 --validate-every 300",
    },
    "enko-pydocs": {
        "waitk": "mr-waitk-train --steps 900 --validate-every 450",
        "nat": "mr-nat-train --init models/waitk --steps 1400 --validate-every 350",
        "nat-paper": "mr-nat-train --init models/waitk --noise fairseq --portable --steps 500 --validate-every 500",
        "judge": "mr-nmt-train --seed 2 --steps 300 --batch-tokens 2048 --validate-every 300",
    },
}
SPLIT = os.environ.get("SPLIT", "test")  # dev while settings are chosen
DRAFTS = 300
MBERT = "google-bert/bert-base-multilingual-cased"
ANY_EDIT = "--allow-content-changes"  # the models are compared as they are, with no edit undone
ANY_ORDER = f"{ANY_EDIT} --min-fluency 0 --all-variants"  # for the filter
PAPER_CHUNKS = "mr-chunk --min 2/2,2/3,3/2,3/3 | mr-reorder --changed --unique"


def trained(corpus: Path, name: str) -> str:
    """The folder of a model, which is trained unless it is there."""
    pairs, dev = (quote(str(corpus / part)) for part in ("train.tsv.gz", "dev.tsv"))
    command, folder = RECIPES[corpus.name][name], f"models/{name}"
    if not Path(folder, "config.json").exists():
        for start in re.findall(r"--init models/(\w+)", command):
            trained(corpus, start)
        # With one source for all targets, a translation model is a language model.
        sides = "cut -f2 | sed 's/^/x\\t/'" if name == "judge" else "cat"
        run(f"gzip -dc {pairs} | {sides} | {command} -o {folder} --dev <(cat {dev} | {sides})")
    return folder


def latencies(data: Path) -> None:
    corpus = data / "enja-tanaka"
    table("One multi-path model on the test set of enja-tanaka", "`mr-translate`", "BLEU", "chrF", "AL", "LAAL")
    Path(corpus.name).mkdir(exist_ok=True)
    with chdir(corpus.name):
        for options in "-k 2", "-k 4", "-k 6", "-k 8", "-k inf", "--beam 5":
            command = f"mr-translate --model {trained(corpus, 'waitk')} {options} {quote(str(corpus / f'{SPLIT}.tsv'))}"
            found = json.loads(output(f"{command} | mr-score --json"))
            bleu = f"{found['bleu']:.1f} ({found['bleu_low']:.1f} to {found['bleu_high']:.1f})"
            row([f"`{options}`", bleu, f"{found['chrf']:.1f}", f"{found['al']:.2f}", f"{found['laal']:.2f}"])


def targets(command: str) -> list[str]:
    return [line.split("\t")[1] for line in output(command).split("\n")[:-1]]


def restored(corpus: Path, nat: str) -> list[str]:
    """The shares of references that come back exactly: with a function word doubled, with one dropped, and sound."""
    random, function_words = Random(1), FUNCTION_WORDS[corpus.name].split()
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


def perplexity(judge: str, sentences: list[str]) -> float:
    """For a piece, with the end of the sentence as one."""
    import torch

    from mrtools.models import storage
    from mrtools.models.symbols import EOS, PAD, pad
    from mrtools.models.transformer import causal_mask, padding_mask

    model, loss, count = storage.load(Path(judge)), 0.0, 0
    ordered = sorted(([EOS, *model.target.encode(text.split(" ")), EOS] for text in sentences), key=len)
    for start in range(0, len(ordered), 50):
        tokens = pad(ordered[start : start + 50])
        source, given, wanted = pad([[*model.source.encode(["x"]), EOS]] * len(tokens)), tokens[:, :-1], tokens[:, 1:]
        with torch.no_grad():
            states = model.network.decode(
                given, causal_mask(given), model.network.encode(source, False), padding_mask(source)
            )
            loss += float(
                torch.nn.functional.cross_entropy(
                    (states @ model.network.output.T).mT, wanted, ignore_index=PAD, reduction="sum"
                )
            )
        count += int((wanted != PAD).sum())
    return math.exp(loss / count)


def realigned_taus(files: list[str]) -> list[float]:
    """By the encoder, which took no part in reordering. Equal pairs are aligned once."""
    pairs = [output(f"cut -f1,2 {name}").split("\n")[:-1] for name in files]
    distinct = sorted({pair for own in pairs for pair in own})
    Path("distinct.tsv").write_text("".join(f"{pair}\n" for pair in distinct))
    taus = dict(
        zip(distinct, output(f"mr-align {ENCODER} distinct.tsv | mr-tau --each | cut -f1").split(), strict=True)
    )
    defined = [[float(taus[pair]) for pair in own if taus[pair] != "NA"] for own in pairs]
    return [sum(own) / len(own) for own in defined]


def make_drafts(corpus: Path) -> None:
    if not Path("aligner").exists():
        run(f"mr-align --save aligner {quote(str(corpus / 'train.tsv.gz'))} >aligned.tsv")
    held_out = quote(str(corpus / f"{SPLIT}.tsv"))
    run(f"mr-align --model aligner {held_out} | {PAPER_CHUNKS} | sed -n 1,{DRAFTS}p >drafts.tsv")
    run("mr-cut source,ref drafts.tsv >originals.tsv")


def refinement(data: Path) -> None:
    for corpus in map(data.joinpath, FUNCTION_WORDS):
        Path(corpus.name).mkdir(exist_ok=True)
        with chdir(corpus.name):
            _refinement(corpus)


def _refinement(corpus: Path) -> None:
    ours, paper, judge = (trained(corpus, name) for name in ("nat", "nat-paper", "judge"))
    table(f"{corpus.name}: references that come back exactly", "noise", "doubled", "dropped", "both", "sound")
    row(["faults", *restored(corpus, ours)])
    row(["fairseq", *restored(corpus, paper)])

    make_drafts(corpus)
    settings = {
        f"{noise}, `{options}`": (f"--nat {nat} {options} {ANY_EDIT}", ANY_ORDER + " --allow-repeats" * (nat == paper))
        for noise, nat, options in (
            ("faults", ours, "--prefix fixed"),
            ("faults", ours, "--prefix free --alpha 0.25"),
            ("fairseq", paper, "--prefix fixed --alpha 0.25"),
            ("fairseq", paper, "--prefix free --alpha 0.25"),
        )
    }
    files = ["originals.tsv", "drafts.tsv", *(f"refined{number}.tsv" for number in range(len(settings)))]
    for name, (options, _) in zip(files[2:], settings.values(), strict=True):
        run(f"mr-refine {options} drafts.tsv >{name}")
    run(f"mr-filter-bertscore --model {MBERT} --score-only {' '.join(files[2:])} >scored.tsv")
    texts = [targets(f"cat {name}") for name in files]
    perplexities, taus, size = [perplexity(judge, own) for own in texts], realigned_taus(files), len(texts[0])
    header = (
        "changed",
        "perplexity (gap closed)",
        "tau (gain kept)",
        "kept by the filter",
        "seq-rep-1, 2 over `mr:ref`'s",
    )
    table(f"{corpus.name}: {size} drafts", "text", *header)
    for number, name in enumerate(["original", "reordered"]):
        row([name, "", f"{perplexities[number]:.1f}", f"{taus[number]:.3f}", "", ""])
    for number, (name, (_, guard)) in enumerate(settings.items(), 2):
        changed = sum(map(str.__ne__, texts[1], texts[number])) / size
        closed = (perplexities[1] - perplexities[number]) / (perplexities[1] - perplexities[0])
        kept = (taus[number] - taus[0]) / (taus[1] - taus[0])
        span = f"{(number - 2) * size + 1},{(number - 1) * size}"
        run(f"sed -n {span}p scored.tsv | mr-filter-bertscore {guard} >kept{number - 2}.tsv")
        after, before = (
            json.loads(output(f"mr-seqrep --json -c {field} kept{number - 2}.tsv")) for field in ("target", "ref")
        )
        ratios = (
            f"{after[key] / before[key]:.2f}x" if before[key] else f"{after[key]:.4f} for 0"
            for key in ("seq_rep_1", "seq_rep_2")
        )
        cells = f"{perplexities[number]:.1f} ({closed:.0%})", f"{taus[number]:.3f} ({kept:.0%})"
        row([name, f"{changed:.0%}", *cells, f"{after['sentences'] / size:.0%}", ", ".join(ratios)])


def mending(data: Path) -> None:
    prepare(data)
    lev = "--arch levenshtein_transformer --task translation_lev --criterion nat_loss"
    lev += " --noise random_delete --early-exit 3,3,3"
    theirs = fairseq_rate(lev, 30)[0] if in_fairseq(":") else None
    table("Levenshtein training on enja-tanaka, in batches of 2,048 tokens", "trainer", "target tokens a second")
    row(["fairseq, float32", f"{theirs:,.0f}" if theirs else "not found"])
    for options in "--noise fairseq --precision float32", "--noise fairseq", "--noise faults":
        ours = our_rate(f"mr-nat-train --device cpu --batch-tokens 2048 {options}", 40)
        row([f"`mr-nat-train {options}`", f"{ours:,.0f}" + (f" ({ours / theirs:.1f}x)" if theirs else "")])


def refining(data: Path) -> None:
    corpus, count = data / "enko-pydocs", 2000
    Path(corpus.name).mkdir(exist_ok=True)
    with chdir(corpus.name):
        nat, portable = trained(corpus, "nat"), trained(corpus, "nat-paper")
        make_drafts(corpus)
        run(f"cat aligned.tsv | {PAPER_CHUNKS} | sed -n 1,{count}p >many.tsv")
        table(f"Refining {count:,} drafts of enko-pydocs in float32", "decoder", "model", "drafts a second")
        theirs = None
        if in_fairseq(":"):
            run(f"mr-fairseq export {portable} --overwrite -o exported")
            driver = f"python {quote(str(HERE / 'fairseq_refine.py'))} exported <many.tsv"
            theirs = count / float(output(in_fairseq(driver)).split()[-1])
        row(["fairseq's, chunk by chunk, without loading", "`nat-paper`", f"{theirs:,.0f}" if theirs else "not found"])
        for model, alpha in (portable, 0), (nat, 0.25), (nat, 0):
            command = f"mr-refine --device cpu --nat {model} --alpha {alpha} {ANY_EDIT}"
            ours = count / run(f"{command} many.tsv >refined.tsv").seconds
            ratio = f" ({ours / theirs:.1f}x)" if theirs else ""
            row([f"`mr-refine --alpha {alpha}`", f"`{Path(model).name}`", f"{ours:,.0f}{ratio}"])
        _filtering(600)


def _filtering(count: int) -> None:
    run(f"head -n {count} refined.tsv >some.tsv; mr-cut target some.tsv >candidates; mr-cut ref some.tsv >references")
    table(f"Scoring {count} of them with mBERT", "scorer", "pairs a second", "largest difference", "same decisions")
    theirs = count / run(f"bert-score -c candidates -r references -m {MBERT} -l 9 -b 16 -s >theirs").seconds
    truth = [float(line.split()[2]) for line in Path("theirs").read_text().splitlines()[-count:]]
    row(["bert-score, batches of 16", f"{theirs:.1f}", "", ""])
    for precision in "float32", "bfloat16":
        command = f"mr-filter-bertscore --model {MBERT} --score-only --precision {precision}"
        ours = count / run(f"{command} some.tsv >scored.tsv").seconds
        found = list(map(float, output("mr-cut bertscore scored.tsv").split()))
        gap = max(abs(a - b) for a, b in zip(found, truth, strict=True))
        same = sum((a * count >= sum(found)) == (b * count >= sum(truth)) for a, b in zip(found, truth, strict=True))
        row([f"ours, {precision}", f"{ours:.1f} ({ours / theirs:.1f}x)", f"{gap:.5f}", f"{same / count:.1%}"])
