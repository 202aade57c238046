"""SimAlign's links for tokenised pairs: those of Argmax in column 1, and those of Itermax in column 2."""

import sys

from simalign import SentenceAligner

aligner = SentenceAligner(sys.argv[1], matching_methods="ai")
for line in sys.stdin:
    source, target = (side.split() for side in line.replace("\u3000", "_").split("\t")[:2])
    found = aligner.get_word_aligns(source, target)
    print(*(" ".join(f"{s}-{t}" for s, t in found[method]) for method in ("inter", "itermax")), sep="\t")
