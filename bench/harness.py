"""Timing shell commands in the current folder, and printing Markdown tables."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


def run(command: str) -> Run:
    start = time.perf_counter()
    with open("log", "wb") as log:
        process = subprocess.Popen(["bash", "-eo", "pipefail", "-c", command], stderr=log, stdout=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}\n{Path('log').read_text()[-2000:]}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def median(command: str, times: int = 3) -> Run:
    return sorted(run(command) for _ in range(times))[times // 2]


def table(title: str, *header: str) -> None:
    print(f"\n### {title}\n")
    row(header)
    row(["---"] * len(header))


def row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def output(command: str) -> str:
    run(f"{{ {command}; }} >output")
    return Path("output").read_text()


def instruction_sets() -> dict[str, str]:
    """This processor's best vector instructions, and AVX2 too if it has more: what to put before a command for each."""
    limits = "ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2 ATEN_CPU_CAPABILITY=avx2 CT2_FORCE_CPU_ISA=AVX2"
    limits += " NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2"  # with the name alone, numba keeps all features
    best = output("python -c 'import torch; print(torch.backends.cpu.get_cpu_capability())'").strip()
    return {best: ""} | ({"AVX2": f"export {limits};"} if best == "AVX512" else {})
