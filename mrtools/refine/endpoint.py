"""Asking a chat model behind an OpenAI-compatible server, from many threads, and at most once for each answer."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import openai

from mrtools.errors import DataError
from mrtools.refine.address import Address
from mrtools.refine.answers import Answer, AnswerCache
from mrtools.runtime.notices import notify_once

Request = Mapping[str, Any]  # the body of a chat completion, without the model

_OPTIONAL = "response_format", "temperature", "max_tokens"  # some services refuse these
_BAD_REQUEST = 400, 413, 422
_GIVEN_UP = "abort", "error", "insufficient_system_resource"  # as `finish_reason`, with status 200
_CONNECT_SECONDS = 5
_REAL_SECRET = 12  # characters; a shorter one, such as `ollama`, may well be a word of an answer


class _Failure(Exception):
    def __init__(self, cause: str, status: int = 0) -> None:
        super().__init__(cause)
        self.status = status


class Endpoint:
    def __init__(
        self,
        address: Address,
        model: str,
        cache: AnswerCache,
        probe: Request,
        options: Request,
        timeout: float,
        retries: int,
    ) -> None:
        """Any working server answers `probe`. `options` replace parts of every request, and None removes one."""
        self.address, self.model, self.cache, self.probe, self.options = address, model, cache, probe, options
        self.retries, self.counts = retries, Counter[str]()
        self._client = openai.OpenAI(
            base_url=address.url,
            api_key="unused",  # the header is ours, since the package cannot do without a key
            default_query=address.query,
            timeout=openai.Timeout(timeout, connect=_CONNECT_SECONDS),
            on_retry=self._note_retry,
        )
        self._headers: dict[str, Any] = {"Authorization": address.authorization or openai.omit}
        self._lock, self._counting, self._asking = Lock(), Lock(), WeakValueDictionary[Path, Any]()
        self._models: list[str] | None = None
        self._left_out = frozenset[str]()
        self._fatal: DataError | None = None

    def ask(self, request: Request) -> Answer | None:
        """None if the server fails at this request alone. If it fails at all of them, a DataError."""
        place = self.cache.place_of({"url": self.address.url, **self._body(request, frozenset())})
        with self._counting:
            turn = self._asking.setdefault(place, Lock())
        with turn:  # a line's duplicate waits for its answer
            if self._fatal:
                raise self._fatal
            if answer := self.cache.read(place):
                self._count(reused=1)
                return answer
            try:
                if answer := self._fetch(request):
                    self.cache.write(place, answer)
                return answer
            except DataError as error:
                self._fatal = self._fatal or error
                raise

    def _fetch(self, request: Request) -> Answer | None:
        if self._models is None:
            self._connect()
        while True:
            left_out = self._left_out
            try:
                return self._post(request, left_out, self.retries)
            except _Failure as failure:
                if 300 <= failure.status < 500 and failure.status not in (*_BAD_REQUEST, 408):
                    raise self._stop(failure) from None
                self._check_server(left_out)
                if left_out == self._left_out:
                    self._count_unanswered(failure)
                    return None

    def _connect(self) -> None:
        """A wrong address is not retried as a busy server is. Any status shows that a server is there."""
        with self._lock:
            if self._fatal:
                raise self._fatal
            if self._models is None:
                models = []
                options: Any = {"headers": self._headers, "max_retries": 0, "timeout": 3 * _CONNECT_SECONDS}
                try:
                    with suppress(openai.APIStatusError, ValueError, LookupError, TypeError):
                        listing = json.loads(self._client.get("/models", cast_to=bytes, options=options))
                        models = [str(model["id"]) for model in listing["data"]]
                except openai.APIConnectionError as error:
                    raise self._stop(_Failure(f"cannot connect: {error.__cause__ or error}")) from None
                self._models = models

    def _check_server(self, left_out: frozenset[str]) -> None:
        """Tell a bad line from a bad server or setting by the probe, and leave out any parameter that it refuses."""
        with self._lock:
            if left_out != self._left_out:  # another request has found the cause
                return
            while not self._fatal:
                try:
                    self._post(self.probe, left_out, min(self.retries, 3))
                    self._left_out = left_out
                    return
                except _Failure as failure:
                    sent, cause = self._body(self.probe, left_out), str(failure).replace("json_schema", _OPTIONAL[0])
                    named = [name for name in _OPTIONAL if name in sent and name in cause and name not in self.options]
                    if not named or failure.status == 429:
                        raise self._stop(failure) from None
                    notify_once(f"the server refuses {named[0]}, so the requests go without it")
                    left_out |= {named[0]}
            raise self._fatal

    def _body(self, request: Request, left_out: frozenset[str]) -> dict[str, Any]:
        body = {**request, **self.options, "model": self.model}
        return {name: value for name, value in body.items() if value is not None and name not in left_out}

    def _post(self, request: Request, left_out: frozenset[str], retries: int) -> Answer:
        """The package retries, and obeys Retry-After. Its classes for replies check nothing, so we read the JSON."""
        body = self._body(request, left_out)
        options: Any = {"headers": self._headers, "max_retries": retries}
        try:
            reply = json.loads(self._client.post("/chat/completions", cast_to=bytes, body=body, options=options))
        except openai.APIStatusError as error:
            said = error.body
            said = said.get("message") or said.get("detail") or said if isinstance(said, dict) else said
            raise _Failure(f"status {error.status_code}: {said or 'no message'}", error.status_code) from None
        except openai.APIError as error:
            raise _Failure(f"no answer: {error.__cause__ or error}") from None
        except (ValueError, RecursionError):
            raise _Failure("the reply is not JSON; the URL usually ends in /v1") from None
        match reply:
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                self._note_reply(reply)
                text = message["content"] if isinstance(message.get("content"), str) else ""
                finish = "content_filter" if message.get("refusal") else str(choice.get("finish_reason"))
                if finish in _GIVEN_UP:  # not the model's answer, so it must not be kept
                    raise _Failure(f"the server gave up on its answer: {finish}")
                secrets = (secret for secret in self.address.secrets if len(secret) >= _REAL_SECRET)
                return Answer("" if any(secret in text for secret in secrets) else text, finish[:20])
        raise _Failure(f"the reply is no chat completion: {reply}")

    def _note_reply(self, reply: dict[str, Any]) -> None:
        match reply.get("usage"):
            case {"prompt_tokens": int(prompt), "completion_tokens": int(completion)}:
                self._count(requests=1, prompt_tokens=prompt, completion_tokens=completion)
            case _:
                self._count(requests=1, unmetered=1)
        # llama.cpp answers with the model that it has, whatever the name.
        served, models = str(reply.get("model")), self._models or ()
        if served in models and self.model not in models and self.model not in served:
            notify_once(self._shown(f"the server has no model {self.model}, and answers with {served}"))

    def _note_retry(self, event: Any) -> None:
        self._count(retries=1)
        cause = f"status {event.status_code}" if event.status_code else "a time-out or a lost connection"
        notify_once(
            f"retrying after {cause}" + "; a lower --llm-requests may help" * (event.status_code in (429, None))
        )

    def _count_unanswered(self, failure: _Failure) -> None:
        with self._counting:
            if not self.counts["unanswered"]:
                notify_once(self._shown(f"a draft stays as it is, since its request failed: {failure}"))
            self.counts["unanswered"] += 1

    def _count(self, **counts: int) -> None:
        with self._counting:
            self.counts.update(counts)

    def _stop(self, failure: _Failure) -> DataError:
        cause = self._shown(str(failure))
        if failure.status == 401:  # its message may quote a part of the key
            given = "the key or password is refused" if self.address.authorization else "a key is needed"
            cause = f"status 401: {given}; set OPENAI_API_KEY"
        elif self._models and self.model not in self._models and failure.status in (400, 404):
            cause += self._shown(f"; --llm-model may be {', '.join(self._models[:8])}")
        elif failure.status in (404, 405):
            cause += "; check --llm-model, and the URL, which usually ends in /v1"
        elif self.counts["requests"] or failure.status == 429:
            cause += "; the answers so far are kept, so run the command again later"
        self._fatal = self._fatal or DataError(f"{self.address.url}: {cause}")
        return self._fatal

    def _shown(self, text: str) -> str:
        return " ".join(self.address.hide_secrets(text).split())[:400]
