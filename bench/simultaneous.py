"""Wait-k in subwords and in words beside the adaptive policy, and the time that --live takes for a word."""

import json
import time
from pathlib import Path
from shlex import quote

import numpy as np
from harness import output, row, run, table

STEPS = {"enko-pydocs": (3000, 500), "enja-tanaka": (1500, 300)}  # of the common start, and of fine-tuning
SYSTEMS = {  # the unit, and the options of mr-translate
    "subwords": ("piece", "-k 1-8"),
    "words": ("word", "-k 2-8"),
    "adaptive": ("word", "-k 2-8 --policy adaptive"),
}
POINTS = ("laal", 4), ("laal", 5), ("dal", 5), ("dal", 6)


def trained(corpus: Path, name: str, steps: int, options: str) -> str:
    folder, pairs = f"{corpus.name}-{name}", quote(str(corpus / "train.tsv.gz"))
    if not Path(folder, "config.json").exists():
        run(f"mr-waitk-train {options} --steps {steps} --validate-every {steps} -o {folder} {pairs}")
    return folder


def policies(data: Path) -> None:
    """Also draws CORPUS.svg, which --keep keeps."""
    header = (f"{key.upper()} {value}" for key, value in POINTS)
    table("BLEU (length ratio) on the test sets, at equal latency", "corpus", "system", *header)
    for name, (first, more) in STEPS.items():
        corpus = data / name
        start, dev = f"{name}-start", f"--dev {quote(str(corpus / 'dev.tsv'))}"
        trained(corpus, "start", first, "--size compact --unit piece" + f" {dev}" * (name == "enja-tanaka"))
        for system, (unit, options) in SYSTEMS.items():
            model = trained(corpus, unit, more, f"--init {start} --unit {unit} {dev}")
            if not Path(f"{name}-{system}.tsv").exists():
                run(f"mr-translate --model {model} {options} {quote(str(corpus / 'test.tsv'))} >translated")
                Path("translated").rename(f"{name}-{system}.tsv")
        files = " ".join(f"{system}={name}-{system}.tsv" for system in SYSTEMS)
        rows = json.loads(output(f"mr-score --json --plot {name}.svg {files}"))["rows"]
        for system in SYSTEMS:
            curve = [own for own in rows if own["system"] == system]
            row([f"`{name}`", system, *(interpolated(curve, *point) for point in POINTS)])


def interpolated(curve: list[dict[str, float]], key: str, latency: float) -> str:
    latencies = [own[key] for own in curve]
    bleu, ratio = (
        np.interp(latency, latencies, [own[name] for own in curve], np.nan, np.nan) for name in ("bleu", "length_ratio")
    )
    return f"{bleu:.1f} ({ratio:.2f})"


def live(data: Path) -> None:
    """Processor time on one core, from the arrival of a word to the last event that it causes."""
    import torch

    from mrtools.decode.live import LiveTranslator
    from mrtools.decode.translator import Translator
    from mrtools.models import storage
    from mrtools.models.symbols import EOS

    torch.set_num_threads(1)
    corpus = data / "enja-tanaka"
    folder = trained(corpus, "small", 200, "--size small --batch-tokens 1024")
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
    sentences = [milliseconds(words, "\n") for words in sources[:100]]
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
