"""What each way of chunking does to sentences whose trees are known (docs/phrases.md)."""

import json
import re
from pathlib import Path
from shlex import quote

from harness import output, row, run, table

# Each language's sentences are aligned together with these pairs.
TRAINING = {
    "ja": "gzip -dc enja-kyoto/train.tsv.gz | awk 'NR % 8 == 0'",
    "ko": "gzip -dc enko-pydocs/train.tsv.gz; cat ntrex/enko.tsv",
    "zh": r"""gzip -dc enzh-coursera/train.tsv.gz | awk -F'\t' '{ gsub(/ /, "", $2); print $1 "\t" $2 }'
        cat ntrex/enzh.tsv""",
    "de": "gzip -dc ende-multi30k/train.tsv.gz; cat ntrex/ende.tsv",
}
SETTINGS = ["align", "optimal", *(f"phrase --break-cost {cost}" for cost in (0.5, 1, 2, 4))]


def phrases(data: Path) -> None:
    damage = quote(str(data.parent / "reference/damage.py"))
    for language, training in TRAINING.items():
        run(f"(cd {quote(str(data))}; {training}; cat phrases/en{language}.tsv) | mr-align | tail -n 500 >{language}")
    table("Pairs reordered / torn / sound / crossing links removed / 4-AR removed, in %", "`--mode`", *TRAINING)
    before = {language: _anticipation(f"cat {language}") for language in TRAINING}
    for setting in SETTINGS:
        cells = []
        for language in TRAINING:
            report = output(f"mr-chunk --mode {setting} {language} | tee chunked | python {damage}")
            moved, torn, _, sound, uncrossed = re.findall(r"(\d+)%", report)
            spared = 1 - _anticipation("mr-reorder chunked") / before[language]
            cells.append(f"{moved} / {torn} / {sound} / {uncrossed} / {100 * spared:.0f}")
        row([f"`{setting}`", *cells])


def _anticipation(command: str) -> float:
    return json.loads(output(f"{command} | mr-tau --rate auto -k 4 --json"))["k_ar_4"]
