"""How many wrong pairs mr:fit finds (docs/aligner.md)."""

import gzip
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np
from harness import output, row, table

CORPORA, LINES = ("enko-pydocs", "enzh-coursera", "enja-kyoto", "ende-multi30k"), 50_000


def fit(data: Path) -> None:
    table("Pairs with the next line's target that are in the worst tenth", "corpus", "pairs", "by links", "by `mr:fit`")
    for corpus in CORPORA:
        with gzip.open(data / corpus / "train.tsv.gz") as file:
            pairs = [line.rstrip(b"\n").split(b"\t") for line in islice(file, LINES)]
        wrong = np.zeros(len(pairs), bool)
        wrong[Random(0).sample(range(len(pairs) - 1), len(pairs) // 10)] = True
        lines = (b"%s\t%s\n" % (pair[0], pairs[at + int(wrong[at])][1]) for at, pair in enumerate(pairs))
        Path("noisy.tsv").write_bytes(b"".join(lines))
        scored = output("mr-align --score noisy.tsv | mr-cut source,target,links,fit | tr -d '\\r'")
        rows = [line.split("\t") for line in scored.split("\n")[:-1]]
        links_per_word = [len(links.split()) / max(len(f"{s} {t}".split()), 1) for s, t, links, _ in rows]
        fits = [float(own[3] or "inf") for own in rows]  # a skipped line is not found
        found = (wrong[np.argsort(scores, kind="stable")[: wrong.sum()]].mean() for scores in (links_per_word, fits))
        row([f"`{corpus}`", f"{len(pairs):,}", *(f"{share:.1%}" for share in found)])
