"""Translating whole sentences in bulk, beside CTranslate2.

The model is models/nmt in the --keep folder: one that the part `learning` left there, or any other for enja-tanaka.
Our int8 runs in CTranslate2 too, and asks it for AVX-512. The peer is a bare script with the default, AVX2.
"""

import json
import os
from itertools import product
from pathlib import Path
from shlex import quote

from harness import HERE, instruction_sets, output, row, run, table
from translation import export_teacher, in_fairseq

SENTENCES = int(os.environ.get("DISTIL_SENTENCES", "20000"))  # for greedy search; beam search gets a quarter of them


def distilling(data: Path) -> None:
    export_teacher(data)
    corpus = quote(str(data / "enja-tanaka"))
    run(f"cat {corpus}/dev.tsv {corpus}/test.tsv >scored.tsv; cut -f1 scored.tsv train.tsv >sources.txt")
    has_ct2 = in_fairseq(":") and output(in_fairseq("command -v ct2-fairseq-converter || true"))
    if has_ct2:
        trust = "--unsafe_deserialization"  # of the checkpoint just written, whose options are a Namespace
        files = "--model_path exported/model.pt --data_dir exported --output_dir ct2 --force"
        run(in_fairseq(f"ct2-fairseq-converter {files} {trust}"))
    translate = "mr-translate --device cpu --model models/nmt"
    peer = f"python {quote(str(HERE / 'ctranslate2_decode.py'))} ct2 exported {len(os.sched_getaffinity(0))}"
    title = "Sentences a second of the whole command, with BLEU on the first 1,000"
    columns = "ours, float32", "ours, int8", "CTranslate2, float32", "CTranslate2, int8", "our int8 against those two"
    table(title, "search", "instructions", *columns)
    for (name, limit), beam in product(instruction_sets().items(), (1, 5)):
        count = SENTENCES if beam == 1 else SENTENCES // 4
        run(f"{limit} {translate} --precision int8 one.tsv")  # compile now, not in a timed run
        commands = [f"{translate} --beam {beam} --precision {own} | cut -f2" for own in ("float32", "int8")]
        commands += [in_fairseq(f"{peer} {beam} {own}") for own in ("float32", "int8") if has_ct2]
        found = [_race(limit, command, count) for command in commands]
        ratios = ", ".join(f"{found[1][0] / rate:.2f}x" for rate, _ in found[2:])
        cells = [f"{rate:,.0f} ({bleu:.2f})" for rate, bleu in found]
        row([f"beam {beam}", name, *cells, *([ratios] if has_ct2 else ["not found"] * 3)])


def _race(limit: str, command: str, count: int) -> tuple[float, float]:
    seconds = run(f"{limit} head -n {count} sources.txt | {command} >found.txt").seconds
    scored = min(count, 1000)
    run(f"head -n {scored} scored.tsv | cut -f2 >references.txt")
    score = f"head -n {scored} found.txt | python -m sacrebleu references.txt --tokenize none --force -w 2 -f json"
    return count / seconds, json.loads(output(score))["score"]
