"""`products.py mr-COMMAND ARGUMENT...` writes to descriptor 3 the seconds that its linear layers would take at best."""

import importlib
import os
import sys
import timeit

import torch

from mrtools.models import linear

multiply, operations = linear.linear, list[tuple[int, torch.dtype]]()


def counted(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    operations.append((x.numel() * len(weight), x.dtype))
    return multiply(x, weight, bias)


@torch.inference_mode()
def report() -> None:
    x, weight = (torch.randn(rows, 768, dtype=operations[0][1]) for rows in (2048, 1024))
    best = min(timeit.repeat(lambda: multiply(x, weight), number=5, repeat=8)) / (5 * x.numel() * len(weight))
    os.write(3, b"%f" % (best * sum(count for count, _ in operations)))


linear.linear = counted
command = importlib.import_module("mrtools.cli." + sys.argv[1].removeprefix("mr-").replace("-", "_")).main
command(sys.argv[2:], standalone_mode=False)
report()
