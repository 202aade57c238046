import importlib.util

import pytest
from sample import sample
from support import shared


@pytest.fixture(scope="session")
def known():
    """Synthetic pairs with their true links."""
    return sample(1500)


@pytest.fixture(scope="session")
def pairs(known):
    return "".join(line.rpartition("\t")[0] + "\n" for line in known.splitlines())


@pytest.fixture(scope="session")
def reference():
    """A slow chunker in plain Python, written apart from this package."""
    spec = importlib.util.spec_from_file_location("reference", shared("reference/chunk.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
