"""An OpenAI-compatible server on loopback that answers as it is told, for the benchmark and the tests."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class Reply(NamedTuple):
    status: int
    body: Any  # JSON, or bytes
    headers: tuple[tuple[str, str], ...] = ()


def completion(content: Any, finish: str = "stop") -> Reply:
    """A list is sent as the chunks of a well-formed answer."""
    text = json.dumps({"chunks": content}) if isinstance(content, list) else content
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return Reply(200, {"model": "mock", "choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}})


def drafts_of(request: dict[str, Any]) -> list[str]:
    return json.loads(request["messages"][-1]["content"])["draft"]


def with_commas(request: dict[str, Any]) -> Reply:
    *drafts, last = drafts_of(request)
    return completion([draft + "," * draft[-1:].isalpha() for draft in drafts] + [last])


class MockServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, respond: Callable[[dict[str, Any]], Reply | None] = with_commas) -> None:
        """`respond` gets a request's body, with its `headers` and `path`. At None, the connection is dropped."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.url = respond, f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        self.socket.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: MockServer

    def handle(self) -> None:
        with suppress(ConnectionError, json.JSONDecodeError):  # the client was killed, or gave up
            super().handle()

    def do_GET(self) -> None:
        self._send(Reply(200, {"data": [{"id": "mock"}]}) if self.path.startswith("/v1/") else Reply(404, b""))

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.startswith("/v1/chat/completions"):
            self._send(Reply(404, {"detail": "Not Found"}))
        elif reply := self.server.respond(request | {"headers": self.headers, "path": self.path}):
            self._send(reply)
        else:
            self.close_connection = True

    def _send(self, reply: Reply) -> None:
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in *reply.headers, ("Content-Type", "application/json"), ("Content-Length", str(len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass
