"""Where words lie in the text that they were split from."""

from collections.abc import Sequence


def spans_of(text: str, words: Sequence[str]) -> list[tuple[int, int]]:
    spans, end = [], 0
    for word in words:
        start = max(text.find(word, end), end)
        spans.append((start, end := start + len(word)))
    return spans
