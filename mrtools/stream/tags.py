"""Every tag of the stream (docs/stream.md), and the changes to a line that make it stale."""

from enum import Flag, auto


class Change(Flag):
    LINKS = auto()
    SOURCE_SPLIT = auto()  # the same text in other tokens
    TARGET_SPLIT = auto()
    TARGET = auto()  # other words, or another order
    REF = auto()


_NEVER, _SPLIT = Change(0), Change.SOURCE_SPLIT | Change.TARGET_SPLIT

STALE_AFTER = {
    "rate": _SPLIT,
    "fit": Change.REF,  # reordering and refining keep the meaning of the target that was scored
    "chunks": Change.LINKS | _SPLIT | Change.TARGET,
    "order": Change.TARGET_SPLIT | Change.TARGET,
    "ref": _NEVER,
    "source-spacing": Change.SOURCE_SPLIT,
    "target-spacing": Change.TARGET_SPLIT | Change.TARGET,
    "ref-spacing": Change.REF,
    "variant": _NEVER,
    "unrefined": Change.TARGET,
    "bertscore": Change.TARGET | Change.REF,
    "fluency": Change.TARGET | Change.REF,
    "delays": _SPLIT | Change.TARGET,
    "skip": _NEVER,
}
