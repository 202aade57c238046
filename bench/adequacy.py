"""How BLEU, the hallucination rate and the similarity respond to word order and to damage (docs/scores.md)."""

import json
from pathlib import Path
from random import Random
from shlex import quote

from harness import output, row, run, table

ENCODER, LINES = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 500


def _columns(path: Path) -> tuple[list[str], list[str]]:
    rows = [line.split("\t") for line in path.read_text().split("\n")[:LINES]]
    return [own[0] for own in rows], [own[1] for own in rows]


def _score(title: str, corpus: Path, sources: list[str], systems: dict[str, list[str]]) -> None:
    """The first system is the reference."""
    table(title, "translations", "BLEU", "`hallucination`", "`similarity`")
    references = next(iter(systems.values()))
    for number, targets in enumerate(systems.values()):
        lines = (f"{s}\t{t}\t\tmr:ref={r}\n" for s, t, r in zip(sources, targets, references, strict=True))
        Path(f"system{number}.tsv").write_text("".join(lines))
    found = output(f"mr-score --json --aligner {corpus.name}.aligner --encoder {ENCODER} system?.tsv; rm system?.tsv")
    for name, own in zip(systems, json.loads(found)["rows"], strict=True):
        row([name, f"{own['bleu']:.1f}", f"{own['hallucination']:.3f}", f"{own['similarity']:.3f}"])


def adequacy(data: Path) -> None:
    korean, chinese = data / "enko-pydocs", data / "enzh-coursera"
    for corpus in korean, chinese:
        run(f"mr-align --save {corpus.name}.aligner {quote(str(corpus / 'train.tsv.gz'))} >/dev/null")
    sources, references = _columns(korean / "test.tsv")
    run(f"mr-align --model {korean.name}.aligner {quote(str(korean / 'test.tsv'))} | mr-chunk | mr-reorder >moved.tsv")
    random, split = Random(0), [text.split() for text in references]
    words = [word for own in split for word in own]
    systems = {
        "the references": references,
        "reordered by `mr-reorder`": _columns(Path("moved.tsv"))[1],
        "a fifth of the words replaced": [
            " ".join(random.choice(words) if random.random() < 0.2 else word for word in own) for own in split
        ],
        "the second half left out": [" ".join(own[: (len(own) + 1) // 2]) for own in split],
        "those of other sentences": references[LINES // 3 :] + references[: LINES // 3],
        "copies of the sources": sources,
    }
    _score("English to Korean", korean, sources, systems)
    sources, offline = _columns(data / "online-refs/enzh.offline.tsv")
    online = _columns(data / "online-refs/enzh.online.tsv")[1]
    _score("English to Chinese", chinese, sources, {"the offline references": offline, "monotonic, by people": online})
