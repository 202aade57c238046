"""Where a language model is, kept apart from the secrets that let us in."""

import os
import re
from base64 import b64encode
from urllib.parse import parse_qsl, unquote, urlsplit

from mrtools.errors import DataError

_SHORTEST_SECRET = 4  # a placeholder such as `x` would match any message


class Address:
    def __init__(self, url: str) -> None:
        """Raises ValueError, whose message must not be shown."""
        parts = urlsplit(url.strip())
        # After a `/`, `?` or `#` in a password, the rest of it would be taken for a part that is shown.
        stray = "@" in parts.path + parts.query or parts.fragment or not url.isprintable()
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or stray:
            raise ValueError
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"  # safe to show and to store
        self.query = dict(parse_qsl(parts.query))
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise DataError("OPENAI_API_KEY has a character that cannot be sent in a header")
        self.authorization = key and f"Bearer {key}"
        secrets = [key, *self.query.values(), *re.findall("=([^&]+)", parts.query)]
        if parts.username or parts.password:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            self.authorization = f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"
            secrets += password or user, parts.password or "", self.authorization.removeprefix("Basic ")
        self.secrets = sorted((secret for secret in secrets if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True)

    def hide_secrets(self, text: str) -> str:
        """Servers quote the request in their errors."""
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text
