"""Chunking and reordering as docs/method.md describes them, in slow and plain Python. It shares no code with mrtools.

A chunk is (source start, source end, target positions). The oracle moves whole tokens only, like `mr-reorder --no-pin`.
As a script, it chunks and reorders well-formed linked pairs from standard input:

    python oracle.py align 2 2        python oracle.py fixed 4        python oracle.py optimal 4 0.5
"""

import sys
from fractions import Fraction
from itertools import pairwise

import regex

# "Final punctuation"

TERMINAL = regex.compile(r"[\p{Sentence_Terminal}…‥⋯\N{GREEK QUESTION MARK}།༎]+")
CLOSING = regex.compile(r"[\p{Close_Punctuation}\p{Final_Punctuation}\p{Quotation_Mark}\p{Space_Separator}\p{Format}]+")
OPENING = regex.compile(r"[\p{Open_Punctuation}¿¡]+")
BLANK = regex.compile(r"[\p{Space_Separator}\p{Format}]+")


def without_last(words, kind):
    while words and kind.fullmatch(words[-1]):
        words = words[:-1]
    return words


def tail_start(words):
    """Where the final punctuation begins, with the blanks before it and the closing marks after it."""
    unclosed = without_last(words, CLOSING)
    body = without_last(unclosed, TERMINAL)
    if body == unclosed or (body and OPENING.fullmatch(body[-1])):
        return len(words)
    return len(without_last(body, BLANK))


# "In every mode"


def leaders(length, linked):
    """For each position, the linked word that it moves with: itself, or else the previous one, or else the first."""
    return [max((p for p in linked if p <= position), default=min(linked)) for position in range(length)]


def needs(m, links):
    """For each target word, the last source position that it is linked to."""
    return [max(s for s, t in links if t == leader) for leader in leaders(m, {t for _, t in links})]


def chunk(source, target, links, mode, *settings, pin=True):
    n, m = (tail_start(source), tail_start(target)) if pin else (len(source), len(target))
    links = {(s, t) for s, t in links if s < n and t < m}
    if not links:
        return [(0, len(source), tuple(range(len(target))))]
    *chunks, (start, _, last) = mode(n, m, links, *settings)
    return [*chunks, (start, len(source), (*last, *range(m, len(target))))]


# "Subwords"


def group(subwords, marker):
    """The words, the subword positions of each word, and the word of each subword."""

    def starts_word(i):
        return i == 0 or (subwords[i].startswith("▁") if marker == "▁" else not subwords[i - 1].endswith("@@"))

    spans = [range(a, b) for a, b in pairwise([*filter(starts_word, range(len(subwords))), len(subwords)])]
    words = ["".join(subwords[i] for i in span).replace(marker, "") for span in spans]
    return words, spans, [word for word, span in enumerate(spans) for _ in span]


def chunk_subwords(source, target, links, mode, *settings, marker, pin=True):
    """Chunk the whole words, and give the result in positions of subwords."""
    source_words, source_spans, source_word = group(source, marker)
    target_words, target_spans, target_word = group(target, marker)
    word_links = {(source_word[s], target_word[t]) for s, t in links}
    return [
        (source_spans[start].start, source_spans[end - 1].stop, tuple(i for t in own for i in target_spans[t]))
        for start, end, own in chunk(source_words, target_words, word_links, mode, *settings, pin=pin)
    ]


# "--mode align". A box is (source start, source end, target start, target end), without its ends.


def hull(a, b):
    return min(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), max(a[3], b[3])


def overlap(a, b):
    return (a[0] < b[1] and b[0] < a[1]) or (a[2] < b[3] and b[2] < a[3])


def continues(a, b):
    return a[1] == b[0] and a[3] == b[2]


def close(boxes, box):
    """Grow `box` over all that it overlaps. Returns the new boxes, and the grown one."""
    boxes = list(boxes)
    while other := next((b for b in boxes if overlap(b, box)), None):
        boxes.remove(other)
        box = hull(box, other)
    return sorted([*boxes, box]), box


def align(n, m, links, min_source, min_target):
    def is_small(box):
        return box[1] - box[0] < min_source or box[3] - box[2] < min_target

    def rank(pair):
        a, b = pair
        _, (s0, s1, t0, t1) = close(boxes, hull(a, b))
        return max(a[2], b[2]) - min(a[3], b[3]), s1 - s0 + t1 - t0, a[0]

    boxes = []
    source_leaders, target_leaders = leaders(n, {s for s, _ in links}), leaders(m, {t for _, t in links})
    for s in range(n):
        for t in range(m):
            if (source_leaders[s], target_leaders[t]) in links:
                boxes, _ = close(boxes, (s, s + 1, t, t + 1))
    while candidates := [(a, b) for a, b in pairwise(boxes) if is_small(a) or is_small(b)]:
        boxes, new = close(boxes, hull(*min(candidates, key=rank)))
        while other := next((b for b in boxes if continues(b, new) or continues(new, b)), None):
            boxes, new = close(boxes, hull(new, other))
    return [(s0, s1, tuple(range(t0, t1))) for s0, s1, t0, t1 in boxes]


# "--mode fixed"


def fixed(n, m, links, size):
    need, chunks, start = needs(m, links), [], 0
    for end in [*range(size, n, size), n]:
        if words := tuple(t for t in range(m) if start <= need[t] < end):
            chunks.append((start, end, words))
            start = end
    start, _, words = chunks.pop()
    return [*chunks, (start, n, words)]


# "--mode optimal"


def optimal(n, m, links, k, break_cost, rate=1):
    need, linked = needs(m, links), {t for _, t in links}
    best = {0: (0, 0, ())}  # for the source up to each cut: the lowest cost, the number of chunks, and the chunks
    for end in [*sorted({s + 1 for s in need})[:-1], n]:
        choices = []
        for start, (cost, count, chunks) in best.items():
            words = tuple(t for t in range(m) if start <= need[t] < end)
            written = sum(s < start for s in need)
            guessed = sum(t in linked and need[t] >= k + (written + i) // rate for i, t in enumerate(words))
            runs = sum(t - 1 not in words for t in words)
            choices.append((cost + guessed + break_cost * runs, count + 1, (*chunks, (start, end, words))))
        best[end] = min(choices)
    return list(best[n][2])


# "Reordering"


def reorder(target, links, chunks):
    """The new target, links and chunks."""
    order = [t for _, _, words in chunks for t in words]
    return (
        [target[t] for t in order],
        sorted((s, order.index(t)) for s, t in links),
        [(start, end, tuple(map(order.index, words))) for start, end, words in chunks],
    )


def format_chunks(chunks):
    """The value of `mr:chunks`."""

    def ranges(positions):
        firsts = [p for p in positions if p - 1 not in positions]
        lasts = [p for p in positions if p + 1 not in positions]
        return ",".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))

    return " ".join(f"{ranges(range(start, end))}:{ranges(words)}" for start, end, words in chunks)


def main(name, *arguments):
    mode = {"align": align, "fixed": fixed, "optimal": optimal}[name]
    settings = [int(text) if text.isdigit() else Fraction(text) for text in arguments]
    for line in sys.stdin.buffer:
        columns = line.decode().rstrip("\r\n").split("\t")
        source, target, written = (list(filter(None, column.split(" "))) for column in columns[:3])
        links = {tuple(map(int, link.split("-"))) for link in written if "-" in link}
        words, links, chunks = reorder(target, links, chunk(source, target, links, mode, *settings))
        tags = f"mr:chunks={format_chunks(chunks)}", f"mr:ref={columns[1]}"
        print(columns[0], " ".join(words), " ".join(f"{s}-{t}" for s, t in links), *columns[3:], *tags, sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
