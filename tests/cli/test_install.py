"""As a stranger installs it: from a wheel or a git URL, with pip or pipx, outside the checkout."""

import os
import shutil
import sys

import pytest
from support import ROOT, refusal, shell

# As Bash calls a completion function, for the words after the script.
COMPLETE = """
    eval "$(env "_$(tr a-z- A-Z_ <<<"$1")_COMPLETE=bash_source" "$1")"
    compopt() { echo "$2"; }
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    $(complete -p "$1" | sed 's/.* -F //') && echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("mr-chunk --mo", "--mode"),
        ("mr-chunk --mode o", "optimal"),
        ("mr-waitk-train --size b", "base big"),
        ("mr-waitk-train --dev d", "default"),  # which is Bash's completion of file names
        ("mr-report a", "default"),
    ],
)
def test_bash_completes_options_choices_and_files(words, expected):
    assert shell(f"set -- {words}; {COMPLETE}").out.strip() == expected


@pytest.mark.soak
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["pip", "pipx"])
def test_the_base_install(installer, source, pairs, tmp_path):
    if not shutil.which(installer, path=f"{sys.prefix}/bin:{os.environ['PATH']}"):
        pytest.skip(f"{installer} is not installed")
    package, prefix = f"git+file://{ROOT}", tmp_path / "prefix"
    if source == "wheel":
        shell(f"python -m pip wheel --quiet --no-deps {package}", cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    places = f"PIPX_HOME={tmp_path}/pipx PIPX_BIN_DIR={prefix}/bin PIPX_MAN_DIR={prefix}/share/man"
    install = {"pip": f"python -m venv {prefix} && {prefix}/bin/pip", "pipx": f"{places} pipx"}[installer]
    shell(f"export PIP_NO_COMPILE=0; {install} install --quiet {package}", cwd=tmp_path, timeout=900)

    stranger = {"env": os.environ | {"PATH": f"{prefix}/bin:/usr/bin:/bin"}, "cwd": tmp_path}
    pipeline = "mr-align | mr-chunk | mr-reorder"
    assert shell(pipeline, pairs, **stranger).out == shell(pipeline, pairs).out
    assert "Link the words of sentence pairs" in shell("man mr-align", **stranger).out
    assert shell(f"set -- mr-chunk --mo; {COMPLETE}", **stranger).out == "--mode\n"
    advice = refusal("mr-translate", "hello\n", **stranger).partition("; run: ")[2]
    assert "mrtools[neural]" in advice
    plan = shell(f"{advice} 'torch==2.13.0' --dry-run", **stranger).out.rpartition("Would install")[2]
    assert "torch-" in plan and "transformers-" in plan and "mrtools" not in plan
