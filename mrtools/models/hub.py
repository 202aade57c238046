"""The names of pretrained models. Nothing here loads transformers, which takes seconds."""

import json
import os
import re
from pathlib import Path

from mrtools.runtime.atomic import head_of

# The hub has given owners to the models that once had a bare name. A cache or a mirror may know either name.
_OWNERS = {
    "bert-": "google-bert",
    "distil(bert|roberta|gpt2)": "distilbert",
    "(xlm-)?roberta-": "FacebookAI",
    "albert-": "albert",
    "t5-(small|base|large|3b|11b)$": "google-t5",
}


def hub_names(name: str) -> list[str]:
    """The name as given, and then the model's other name on the hub if it has one."""
    bare = name.rpartition("/")[2]
    both = [own for start, owner in _OWNERS.items() if re.match(start, bare) for own in (bare, f"{owner}/{bare}")]
    return list(dict.fromkeys([name, *both])) if name in both and not os.path.isdir(name) else [name]


def is_pretrained(model: Path) -> bool:
    """A folder that transformers saved, or a name on the hub. A missing folder in one that exists is a typing error."""
    if not model.exists():
        owned = re.fullmatch(r"(?!models/)\w[\w.-]*/\w[\w.-]*", str(model), re.ASCII) and not model.parent.exists()
        return bool(owned) or len(hub_names(str(model))) > 1
    try:
        return "model_type" in json.loads(head_of(model / "config.json", 1 << 20))
    except (ValueError, TypeError):
        return False
