"""Write each command's man page from its `--help`."""

import importlib
import re
from configparser import ConfigParser
from pathlib import Path

import click
from click_man.core import generate_man_page

from mrtools import __version__

FOLDER = Path(__file__).resolve().parent


def pages() -> dict[str, str]:
    setup = ConfigParser()
    setup.read(FOLDER.parent / "setup.cfg")
    scripts = re.findall(r"(\S+) = (\S+):main", setup["options.entry_points"]["console_scripts"])
    return {f"{name}.1": _page(importlib.import_module(module).main) for name, module in scripts}


def _page(command: click.Command) -> str:
    context = click.Context(command, info_name=command.name, **command.context_settings)
    page = generate_man_page(context, version=f"mrtools {__version__}", date=" ")  # a date would go stale by itself
    # click-man leaves click's mark for a verbatim block in the page, and hyphens that would not paste as minus signs.
    page = re.sub(
        r"\.PP\n\x08\nExamples:\n((?:  [^\n]*\n)+)(.*)",
        lambda match: f"{match[2]}.SH EXAMPLES\n.nf\n{match[1]}.fi\n",
        page,
        flags=re.DOTALL,
    )
    return re.sub(r"(?<!\\)-", r"\\-", page)


if __name__ == "__main__":
    for file_name, text in pages().items():
        (FOLDER / file_name).write_text(text, encoding="utf-8")
