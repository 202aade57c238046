"""Refining with a chat model, which rewrites each chunk of a draft. Nothing that it says is trusted."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from mrtools.refine import answer_checks as checks
from mrtools.refine.answers import Answer
from mrtools.refine.endpoint import Endpoint
from mrtools.refine.prompt import read_chunks, request_for
from mrtools.refine.rewriting import NaturalText
from mrtools.runtime.notices import notify_once
from mrtools.stream.block import MAX_TOKENS
from mrtools.text.pair import Pair

_WATCHED = 20


class LanguageModelRefiner:
    variants = ("llm",)

    def __init__(self, endpoint: Endpoint, requests: int, changes_content: Callable[[str, str], bool] | None) -> None:
        """`changes_content` is the filter's test of a candidate and its reference. Without it, content may change."""
        self.endpoint, self.changes_content, self._pool = endpoint, changes_content, ThreadPoolExecutor(requests)
        self._first_faults: list[str] = []

    def refine(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Several threads may call this, and share the requests. A draft that stays is tagged `unrefined`."""
        jobs = []
        for pair in pairs:
            sources, draft = NaturalText(pair, 0).chunks, NaturalText(pair, 1)
            original = NaturalText(pair, 2).text if pair.ref_words else draft.text
            request = request_for(sources, draft.chunks, original, self.changes_content is not None)
            jobs.append((sources, draft, self._pool.submit(self.endpoint.ask, request)))
        refined = []
        for sources, draft, answer in jobs:
            result = self._apply(sources, draft, answer.result())
            refined.append(draft.pair.with_tags(unrefined=result) if isinstance(result, str) else result)
            self._watch(refined[-1].tags.get("unrefined", ""))
        return refined

    def _watch(self, fault: str) -> None:
        """A run in which no answer is usable should not be noticed only when it has been paid for."""
        if len(faults := self._first_faults) < _WATCHED:
            faults.append(fault)
            if len(faults) >= _WATCHED and all(faults):
                usual = max(faults, key=faults.count)
                advice = "; a model that reasons needs --llm-option max_tokens=null" * (usual == "cut-off")
                notify_once(f"none of the first {_WATCHED} answers could be used, mostly as {usual}{advice}")

    def _apply(self, sources: list[str], draft: NaturalText, answer: Answer | None) -> Pair | str:
        """The refined pair, or why there is none."""
        if answer is None or answer.finish == "content_filter":
            return "no-answer"
        if answer.finish == "length":
            return "cut-off"
        chunks = read_chunks(answer.text)
        if chunks is None or checks.is_malformed(draft.chunks, chunks):
            return "malformed"
        chunks = [old if old.split() == new.split() else new for old, new in zip(draft.chunks, chunks, strict=True)]
        if chunks == draft.chunks:
            return draft.pair.with_tags(unrefined=None)
        if checks.changes_language(sources, draft.chunks, chunks):
            return "other-language"
        tokens = draft.split(chunks)
        if not 0 < len(tokens) <= MAX_TOKENS:
            return "malformed"
        if checks.moves_content(draft.pair, draft.chunks, chunks) or checks.crosses_more(draft.pair, tokens):
            return "not-monotonic"
        if checks.is_cut_off(draft.chunks, chunks):
            return "cut-off"
        if self.changes_content and (
            self.changes_content(draft.join(chunks), draft.text) or checks.drops_translation(draft.pair, tokens)
        ):
            return "other-content"
        return draft.rewritten(chunks, tokens)
