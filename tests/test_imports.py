"""Imports go one way (docs/architecture.md)."""

import ast

import pytest
from support import ROOT

# A folder may import from those before it. The modules beside the folders come first.
LAYERS = ["", "runtime", "stream", "text", "exchange", "models", "align", "chunk", "measure", "show"]
LAYERS += ["decode", "refine", "filter", "train", "api", "cli"]
MODULES = sorted((ROOT / "mrtools").rglob("*.py"))


def layer(module):
    folder = module.split(".")[1] if "." in module else ""
    return LAYERS.index(folder if folder in LAYERS or (ROOT / "mrtools" / folder).is_dir() else "")


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, path
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_folder_imports_from_a_later_one():
    found = [(name_of(path), name) for path in MODULES for name in imports_of(path) if name.startswith("mrtools.")]
    assert len(found) > 300
    assert [
        (importer, name) for importer, name in found if layer(name) > layer(importer) and importer != "mrtools.__init__"
    ] == []


@pytest.mark.parametrize(
    ("package", "users"),
    [
        ("click", ("mrtools.cli.",)),
        (
            "torch",
            (
                "mrtools.models.",
                "mrtools.decode.",
                "mrtools.refine.",
                "mrtools.train.",
                "mrtools.align.encoder",
                "mrtools.filter.bertscore",
            ),
        ),
    ],
)
def test_who_may_import(package, users):
    importers = {name_of(path) for path in MODULES if any(name.split(".")[0] == package for name in imports_of(path))}
    assert importers
    assert [name for name in importers if not name.startswith(users)] == []
