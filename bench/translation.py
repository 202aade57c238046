"""Training and decoding at the `small` size on enja-tanaka, beside fairseq."""

import json
import os
import shutil
from functools import cache
from pathlib import Path
from shlex import quote

from harness import instruction_sets, output, row, run, table

SIZE = " ".join(
    f"--{side}-layers 3 --{side}-embed-dim 256 --{side}-ffn-embed-dim 1024 --{side}-attention-heads 4 "
    f"--{side}-normalize-before"
    for side in ("encoder", "decoder")
)
FAIRSEQ_TRAIN = (
    f"fairseq-train bin -s src -t tgt {SIZE} --share-decoder-input-output-embed --dropout 0.1 --max-tokens 2048 "
    "--optimizer adam "
    "--adam-betas '(0.9, 0.98)' --lr 0.002 --clip-norm 1 --weight-decay 0.0001 --label-smoothing 0.1 --cpu "
    "--required-batch-size-multiple 1 --disable-validation --no-epoch-checkpoints --num-workers 0 --log-format json"
)
TRANSFORMER = "--arch transformer --criterion label_smoothed_cross_entropy"
MINUTES = 20
TIMED_STEPS = int(os.environ.get("TIMED_STEPS", "100"))  # fairseq, which does not validate, needs only half


def in_fairseq(command: str) -> str:
    """To run in the environment that MRTOOLS_FAIRSEQ names, or in that of the `fairseq-train` on PATH; "" without."""
    trainer = shutil.which("fairseq-train", path=f"{os.environ.get('MRTOOLS_FAIRSEQ', '')}/bin:{os.environ['PATH']}")
    settings = f"PATH={quote(str(Path(trainer or '').parent))}:$PATH TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1"
    return f"({settings}; export TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD; {command})" if trainer else ""


@cache
def prepare(data: Path) -> None:
    """The corpus as train.tsv and dev.tsv, and in our own subwords for fairseq, in `bin`."""
    corpus = quote(str(data / "enja-tanaka"))
    run(f"gzip -dc {corpus}/train.tsv.gz >train.tsv; cat {corpus}/dev.tsv >dev.tsv; head -n 1 dev.tsv >one.tsv")
    run("mr-nmt-train --size small --steps 1 --dev one.tsv --overwrite -o untrained train.tsv")
    run("mr-fairseq export untrained --overwrite -o subwords")
    if in_fairseq(":"):
        binarise("train.tsv", "train")
        binarise("dev.tsv", "valid")


def binarise(pairs: str, part: str) -> None:
    from mrtools.models import storage

    model = storage.load(Path("untrained"))
    sides = zip(*(line.split("\t")[:2] for line in Path(pairs).read_text().splitlines()), strict=True)
    for name, vocabulary, lines in zip(("src", "tgt"), (model.source, model.target), sides, strict=True):
        subwords = (
            " ".join(vocabulary.symbols[subword] for subword in vocabulary.encode(line.split())) for line in lines
        )
        Path(f"{part}.{name}").write_text("\n".join(subwords) + "\n")
    dictionaries = "--srcdict subwords/dict.src.txt --tgtdict subwords/dict.tgt.txt"
    run(
        in_fairseq(
            f"rm -f bin/dict.*; fairseq-preprocess -s src -t tgt --{part}pref {part} {dictionaries} --destdir bin"
        )
    )


def our_rate(command: str, steps: int = 100) -> float:
    """Target tokens a second over the second half of a short run."""
    run(f"{command} --steps {steps} --validate-every {steps // 2} --dev one.tsv --overwrite -o short train.tsv")
    *_, first, last = map(json.loads, Path("short/log.jsonl").read_text().splitlines())
    return (last["tokens"] - first["tokens"]) / (last["seconds"] - first["seconds"])


@cache
def fairseq_rate(options: str, steps: int = 60, limit: str = "") -> tuple[float, float]:
    """Target tokens and steps a second, likewise."""
    printed = output(
        in_fairseq(
            f"{limit} {FAIRSEQ_TRAIN} {options} --max-update {steps} --log-interval {steps // 2} "
            "--no-save --save-dir none"
        )
    )
    last = json.loads([line for line in printed.splitlines() if "| train_inner |" in line][-1].split(" | ")[-1])
    return float(last["wps"]), float(last["ups"])


def training(data: Path) -> None:
    prepare(data)
    table("Training in batches of 2,048 tokens", "trainer", "instructions", "target tokens a second")
    for name, limit in instruction_sets().items():
        theirs = fairseq_rate(TRANSFORMER, TIMED_STEPS // 4 * 2, limit)[0] if in_fairseq(":") else None
        row(["fairseq, float32", name, f"{theirs:,.0f}" if theirs else "not found"])
        for precision in ["float32"] + ["bfloat16"] * (name == "AVX512"):
            command = f"{limit} mr-nmt-train --size small --device cpu --batch-tokens 2048 --precision {precision}"
            ours = our_rate(command, TIMED_STEPS)
            row([f"`mr-nmt-train`, {precision}", name, f"{ours:,.0f}" + (f" ({ours / theirs:.2f}x)" if theirs else "")])


def learning(data: Path) -> None:
    prepare(data)
    table("Time to a dev BLEU, greedy", "trainer", "steps", "seconds", "BLEU")
    goal = None
    if in_fairseq(":"):
        steps = round(fairseq_rate(TRANSFORMER)[1] * 60 * MINUTES)
        schedule = f"--lr-scheduler polynomial_decay --warmup-updates {steps // 10} --total-num-update {steps}"
        theirs = run(in_fairseq(f"rm -rf checkpoints; {FAIRSEQ_TRAIN} {TRANSFORMER} {schedule} --max-update {steps}"))
        run("mr-fairseq import checkpoints/checkpoint_last.pt --data subwords --overwrite -o theirs")
        goal = json.loads(output("mr-translate --model theirs dev.tsv | mr-score --json"))["bleu"]
        row(["fairseq", f"{steps:,}", f"{theirs.seconds:.0f}", f"{goal:.1f}"])
    ours = run("mr-nmt-train --size small --device cpu --steps 1000 --dev dev.tsv --overwrite train.tsv")
    log = [
        entry for entry in map(json.loads, Path("models/nmt/log.jsonl").read_text().splitlines()) if "dev_bleu" in entry
    ]
    start_up = ours.seconds - log[-1]["seconds"]
    reached = [entry for entry in log if goal and entry["dev_bleu"] >= goal][:1]
    for name, entry in *(("on reaching that", entry) for entry in reached), ("at its end", log[-1]):
        row(
            [
                f"`mr-nmt-train`, {name}",
                f"{entry['step']:,}",
                f"{start_up + entry['seconds']:.0f}",
                f"{entry['dev_bleu']:.1f}",
            ]
        )


def export_teacher(data: Path) -> None:
    prepare(data)
    if not Path("models/nmt/config.json").exists():
        run("mr-nmt-train --size small --steps 300 --dev one.tsv --overwrite train.tsv")
    run("mr-fairseq export models/nmt --overwrite -o exported")


def decoding(data: Path) -> None:
    export_teacher(data)
    many, few = 20_000, 2000
    run(f"head -n {many} train.tsv | cut -f1 >many.txt; head -n {few} train.tsv >few.tsv")
    if in_fairseq(":"):
        binarise("few.tsv", "test")
    table("Decoding in float32, sentences a second", "search", "`mr-translate`", "fairseq")
    for beam in 1, 5:
        ours = many / run(f"mr-translate --device cpu --model models/nmt --beam {beam} many.txt >ours.tsv").seconds
        theirs = None
        if generate := in_fairseq(
            f"fairseq-generate bin --path exported/model.pt --cpu --quiet --beam {beam} --max-tokens 3000 2>&1"
        ):
            theirs = float(output(generate).partition(" sentences/s")[0].rpartition("(")[2])
        row([f"beam {beam}", f"{ours:,.0f}", f"{theirs:,.0f} ({ours / theirs:.2f}x)" if theirs else "not found"])
