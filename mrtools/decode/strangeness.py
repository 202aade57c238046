"""A warning for text that is unlike what a model learnt from. It would be translated or mended badly, in silence."""

from mrtools.models.model import Model
from mrtools.notices import notify_once
from mrtools.stream.block import Block
from mrtools.text.segmenting import MOSTLY
from mrtools.text.words import hidden_share

_SAMPLE_LINES, _SAMPLE_WORDS, _UNKNOWN_SHARE = 100, 100, 0.2


def warn_of_strange_text(model: Model, block: Block, sides: int) -> None:
    """At the start of a file, for the source or for both sides."""
    if block.numbers[:1].tolist() != [1]:
        return
    lines = block.lines.take(slice(_SAMPLE_LINES))
    parts = zip(
        ("source", "target"), (lines.source, lines.target), (model.source, model.target), model.segments, strict=True
    )
    for name, column, vocabulary, segmented in list(parts)[:sides]:
        sample = [[word[:200] for word in words[:_SAMPLE_WORDS]] for words in column.to_words()]
        words = [word for own in sample for word in own]
        unknown = sum(not vocabulary.fragile.isdisjoint(vocabulary.split(word)) for word in words)
        if hidden_share([" ".join(own) for own in sample]) >= MOSTLY:
            if not segmented:
                notify_once(f"the {name} has no spaces, but the model learnt from words; tokenise it as its corpus was")
        elif unknown > max(_UNKNOWN_SHARE * len(words), 5):
            notify_once(
                f"many words of the {name} have characters that the model has not learnt; is it the right model?"
            )
