"""Wait-k in words beside wait-k in subwords, and the time that mr-translate --live takes for a word."""

import json
import time
from pathlib import Path
from shlex import quote

import numpy as np
from harness import output, row, run, table

COMPACT = "--size compact --steps {0} --validate-every {0}"
TUNED = "--init {0}-start --steps 500 --validate-every 500"
KS = {"word": "2-8", "piece": "1-8"}
LAALS = 4, 5


def trained(corpus: Path, name: str, options: str) -> str:
    folder, pairs = f"{corpus.name}-{name}", quote(str(corpus))
    if not Path(folder, "config.json").exists():
        run(f"mr-waitk-train {options} --dev {pairs}/dev.tsv -o {folder} {pairs}/train.tsv.gz")
    return folder


def units(data: Path) -> None:
    """Also draws CORPUS.svg, which --keep keeps."""
    header = [f"{name} at LAAL {laal}" for laal in LAALS for name in ("BLEU", "length ratio")]
    table("The unit of wait-k, on the test sets", "corpus", "`--unit`", *header)
    for corpus, options in (data / "enko-pydocs", TUNED), (data / "enja-tanaka", COMPACT.format(1500)):
        if options is TUNED:
            trained(corpus, "start", f"{COMPACT.format(3000)} --unit piece")
        for unit, ks in KS.items():
            model = trained(corpus, unit, f"{options.format(corpus.name)} --unit {unit}")
            run(f"mr-translate --model {model} -k {ks} {quote(str(corpus))}/test.tsv >{model}.tsv")
        systems = f"words={corpus.name}-word.tsv subwords={corpus.name}-piece.tsv"
        rows = json.loads(output(f"mr-score --json --plot {corpus.name}.svg {systems}"))["rows"]
        for unit, system in zip(KS, ("words", "subwords"), strict=True):
            laal, bleu, ratio = zip(
                *((own["laal"], own["bleu"], own["length_ratio"]) for own in rows if own["system"] == system),
                strict=True,
            )
            cells = ((np.interp(at, laal, bleu), np.interp(at, laal, ratio)) for at in LAALS)
            row([f"`{corpus.name}`", unit, *(f"{bleu:.1f} | {ratio:.2f}" for bleu, ratio in cells)])


def live(data: Path) -> None:
    """Processor time on one core, from the arrival of a word to the last event that it causes."""
    import torch

    from mrtools.decode.live import LiveTranslator
    from mrtools.decode.translator import Translator
    from mrtools.models import storage
    from mrtools.models.symbols import EOS

    torch.set_num_threads(1)
    corpus = data / "enja-tanaka"
    folder = trained(corpus, "small", "--size small --steps 200 --batch-tokens 1024 --validate-every 200")
    sources = [line.split("\t")[0].split() for line in (corpus / "test.tsv").read_text().splitlines()]
    model = storage.load(folder)
    translator = LiveTranslator(Translator(model, 3))

    def milliseconds(words: list[str], end: str) -> list[float]:
        times = []

        def parts():
            for part in *(f"{word} " for word in words[:-1]), words[-1] + end:
                start = time.process_time()
                yield part.encode()
                times.append(1000 * (time.process_time() - start))

        for _ in translator.translate(parts(), "bench"):
            if len(times) == len(words):
                break
        return times

    table("Milliseconds for a source word, `small` model, k=3", "words", "median", "95th percentile")
    sentences = [milliseconds(words, "\n") for words in sources[:200]]
    model.target.banned_ids.append(EOS)  # or a model of short sentences would soon stop writing, and have little to do
    words = [word for source in sources for word in source]
    long = np.array([milliseconds(words[start : start + 205], " ") for start in range(0, 2000, 200)])
    for name, times in (
        ("all of the test sentences", np.concatenate(sentences)),
        ("the last of each, after which the rest is written", [own[-1] for own in sentences]),
        ("6 to 15 of a long line", long[:, 5:15]),
        ("196 to 205 of a long line", long[:, 195:]),
    ):
        row([name, *(f"{value:.1f}" for value in np.percentile(times, [50, 95]))])
