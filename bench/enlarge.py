"""Make a large corpus from a tokenised one: `enlarge.py FILE PAIRS`.

Plain copies would bring no new words. So in each copy, every word seen under 10 times gets a prefix of that copy's
own, and the vocabulary grows in step with the corpus, faster than in real text.
"""

import sys
from collections import Counter
from itertools import count, islice

RARE = 10


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        lines = file.read().split(b"\n")[:-1]
    words = Counter(word for line in lines for word in line.split())

    def vary(line: bytes, copy: int) -> bytes:
        prefix = b"%d" % copy if copy else b""
        sides = (side.split() for side in line.split(b"\t"))
        return b"\t".join(b" ".join(w if words[w] >= RARE else prefix + w for w in side) for side in sides) + b"\n"

    sys.stdout.buffer.writelines(islice((vary(line, copy) for copy in count() for line in lines), int(sys.argv[2])))


if __name__ == "__main__":
    main()
