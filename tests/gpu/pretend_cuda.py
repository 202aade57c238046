"""GPUs for a machine that has none. The arithmetic is the CPU's, and the rules on what may be mixed are CUDA's.

Each tensor's storage is labelled with the GPU that it is on. `Calls` answers what Python asks about devices, and
`Operations` checks every operation, those of the backward pass too. Speed and rounding are not a GPU's.
"""

import json
import math
import multiprocessing
import os
import sys
import threading
from collections import Counter
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from shlex import split
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}  # their indices may be on the CPU
MULTIPLYING = {aten.mm, aten.bmm, aten.addmm, aten.baddbmm, aten.matmul, aten.linear, aten.dot, aten.mv}
WAITING = {aten._local_scalar_dense, aten.item, aten.is_nonzero, aten.nonzero, aten.bincount, aten.masked_select}
WIDENED = {"layer_norm", "softmax", "log_softmax", "sum", "cumsum", "exp", "log"}  # by CUDA's autocast, not the CPU's


@dataclass
class Machine:
    gpus: int = 2
    gibibytes: int = 80
    most_rows: int | None = None  # attention on more rows is out of memory...
    grace: int = 0  # ...but only after so many calls, so that some work is done and lost
    most_numbers: float = math.inf  # a result with more is out of memory
    failure: str | None = None  # what starting CUDA raises
    name: str = field(default_factory=lambda: f"test-{os.getpid()}")  # keeps the GPUs of test workers apart


class Here(threading.local):
    current = 0  # as `torch.cuda.set_device` sets it, for one thread
    making = None  # where a tensor goes that is made from no other
    autocast = False


here, counts = Here(), Counter()


def place_of(tensor):
    """The number of its GPU, or None."""
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "gpu", None) if tensor.layout == torch.strided else None


def put(tensor, place):
    with torch._C.DisableTorchFunction():
        tensor.untyped_storage().gpu = place
    return tensor


def place_named(device):
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    return None if device.type != "cuda" else here.current if device.index is None else device.index


def tensors_in(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, (list, tuple)):
            yield from tensors_in(value)


class Operations(TorchDispatchMode):
    def __init__(self, machine):
        super().__init__()
        self.machine = machine

    def __torch_dispatch__(self, operation, types, args=(), options=None):
        options, kind = options or {}, operation.overloadpacket
        given = [(tensor, place_of(tensor)) for tensor in tensors_in((*args, *options.values()))]
        gpu = next((place for _, place in given if place is not None), None) if given else here.making
        if gpu is None or kind is aten.copy_:
            return operation(*args, **options)
        if kind in INDEXING and given[0][1] is not None:
            indices = list(tensors_in(args[1]))
            counts["waits"] += any(index.dtype == torch.bool for index in indices)
            given = [(own, place) for own, place in given if place is not None or all(own is not i for i in indices)]
        for number, (tensor, place) in enumerate(given):
            scalar = place is None and not tensor.dim() and not (number == 0 and operation._schema.is_mutable)
            if place != gpu and not (scalar and not kind.__name__.startswith("_fused")):
                other = "cpu" if place is None else f"cuda:{place}"
                raise RuntimeError(f"{operation}: tensors on two devices, cuda:{gpu} and {other}")
        if operation.namespace not in ("aten", "prim", "profiler", "c10d") or kind.__name__.endswith("pack_mm"):
            raise NotImplementedError(f"{operation} has no code for CUDA")
        if kind in MULTIPLYING and not given[0][0].is_floating_point():
            raise RuntimeError(f"{operation} is not implemented for {given[0][0].dtype} on CUDA")
        if options.get("generator") is not None:
            raise RuntimeError(f"{operation}: a generator of the CPU for a tensor on cuda:{gpu}")
        counts["waits"] += kind in WAITING
        counts["kernels"] += not operation.is_view
        result = operation(*args, **options)
        for tensor in tensors_in([result]):
            if put(tensor, gpu).numel() > self.machine.most_numbers and not operation.is_view:
                raise torch.OutOfMemoryError("CUDA out of memory")
        return result


class Calls(TorchFunctionMode):
    def __init__(self, machine):
        super().__init__()
        self.machine = machine

    def __torch_function__(self, function, types, args=(), options=None):
        options, name = dict(options or {}), getattr(function, "__name__", "")
        first = next(tensors_in(args), None)
        place = None if first is None else place_of(first)
        if name == "__get__":
            answers = {"is_cpu": False, "is_cuda": True, "device": torch.device("cuda", place or 0)}
            asked = getattr(function.__self__, "__name__", "")
            return answers[asked] if place is not None and asked in answers else function(*args)
        if name in ("to", "type_as", "cpu", "cuda"):
            return self.move(name, args, options)
        if place is not None:
            if name in ("numpy", "__array__", "__dlpack__") and not options.get("force"):
                raise TypeError(f"cannot convert a tensor on cuda:{place} to NumPy")
            counts["waits"] += name == "tolist"
            if name in WIDENED and here.autocast and first.dtype == torch.bfloat16:
                args = (first.float(), *args[1:])
            if name == "scaled_dot_product_attention":
                self.check_attention(*args, **options)
        asked = options.get("device")
        if placed := name != "_parse_to" and asked is not None and str(asked) != "meta":
            place, options["device"] = place_named(asked), "cpu"
        outer, here.making = here.making, place
        try:
            result = function(*args, **options)
        finally:
            here.making = outer
        if (placed or name == "new_tensor") and isinstance(result, torch.Tensor) and place_of(result) != place:
            return put(result.clone(), place)
        return result

    def move(self, name, args, options):
        tensor, dtype = args[0], None
        if name in ("cpu", "cuda"):
            goal = place_named(args[1] if args[1:] else name)
        elif args[1:] and isinstance(args[1], torch.Tensor):
            goal, dtype = place_of(args[1]), args[1].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **{k: v for k, v in options.items() if k != "copy"})
            if str(device) == "meta":
                return tensor.to(*args[1:], **options)
            goal = place_of(tensor) if device is None else place_named(device)
        if goal == place_of(tensor):
            return tensor.to(dtype or tensor.dtype, copy=options.get("copy", False))
        counts["waits" if goal is None else "uploads"] += 1
        return put(tensor.to(dtype or tensor.dtype, copy=True), goal)

    def check_attention(self, query, key, value, attn_mask=None, *_, **__):
        if torch.backends.cuda.cudnn_sdp_enabled():
            raise RuntimeError("attention may go to cuDNN, which builds a graph for each new shape")
        if attn_mask is not None and attn_mask.dtype not in (torch.bool, query.dtype) and not here.autocast:
            raise RuntimeError(f"attention on {query.dtype} with a bias in {attn_mask.dtype}")
        counts["attention"] += 1
        counts["most rows"] = max(counts["most rows"], len(query))
        if self.machine.most_rows is not None and len(query) > self.machine.most_rows:
            counts["large"] += 1
            if counts["large"] % (self.machine.grace + 1) == 0:
                raise torch.OutOfMemoryError("CUDA out of memory")


class Autocast(torch.autocast):
    """The CPU's autocast stands in for CUDA's."""

    def __init__(self, device_type, dtype=None, enabled=True, **options):
        super().__init__("cpu", dtype, enabled, **options)
        self.on_gpu = enabled and device_type == "cuda"

    def __enter__(self):
        self.outer, here.autocast = here.autocast, self.on_gpu
        return super().__enter__()

    def __exit__(self, *error):
        here.autocast = self.outer
        return super().__exit__(*error)


def pretend(machine):
    """For the rest of this process's life."""

    def start():
        if machine.failure:
            raise RuntimeError(machine.failure)

    def properties(device=None):
        start()
        number = place_named("cuda" if device is None else device)
        return SimpleNamespace(name="Pretend", uuid=f"{machine.name}-{number}", total_memory=machine.gibibytes << 30)

    def run_thread(thread, run=threading.Thread.run):  # modes belong to a thread
        with Operations(machine), Calls(machine):
            run(thread)

    def is_autocast_enabled(kind="cuda", ask=torch.is_autocast_enabled):
        return here.autocast if kind == "cuda" else ask(kind) and not here.autocast

    vars(torch.cuda).update(
        init=start,
        is_available=lambda: machine.gpus > 0 and not machine.failure,
        device_count=lambda: machine.gpus,
        get_device_properties=properties,
        set_device=lambda device: setattr(here, "current", place_named(device)),
        current_device=lambda: here.current,
        is_bf16_supported=lambda **_: True,
        is_current_stream_capturing=lambda: False,
    )
    torch.backends.cuda.is_built, torch.version.cuda = lambda: True, "13.0"
    torch.autocast, torch.is_autocast_enabled, threading.Thread.run = Autocast, is_autocast_enabled, run_thread
    Operations(machine).__enter__()
    Calls(machine).__enter__()


class Run(NamedTuple):
    out: str
    messages: list[str]
    counts: Counter


# Importing takes longer than any command here, so each is forked from a process that has done it.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    ["torch._dynamo", "transformers.models.bert.modeling_bert", "transformers.models.marian.modeling_marian"]
    + ["transformers.models.auto.tokenization_auto", "mrtools.train.run", "mrtools.filter.bertscore", "pytest"]
)


def run(command, text="", machine=None, status=0, cwd=".", environment=None):
    """One of our commands, in a process of its own that sees the GPUs of `machine`."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "0").write_text(text)
        process = processes.Process(target=_main, args=(split(command), machine, folder, cwd, environment or {}))
        process.start()
        process.join(300)
        process.kill()
        out, errors = ((folder / own).read_text() for own in "12")
        assert process.exitcode == status, errors
        messages = [line for line in errors.splitlines() if "compiling for this machine" not in line]
        return Run(out, messages, Counter(json.loads((folder / "counts").read_text()) if status == 0 else {}))


def _main(words, machine, folder, cwd, environment):
    for stream in range(3):
        os.dup2(os.open(folder / str(stream), os.O_RDWR | os.O_CREAT), stream)
    os.chdir(cwd)
    os.environ.update(environment, OMP_NUM_THREADS="1")
    torch.set_num_threads(1)
    command = import_module(f"mrtools.cli.{words[0].removeprefix('mr-').replace('-', '_')}").main
    import_module("mrtools.train.orthogonal").has_bf16 = lambda device: True  # one algorithm on both devices
    if machine:
        pretend(machine)
    command.main(words[1:], words[0], standalone_mode=False)
    (folder / "counts").write_text(json.dumps(counts))
    sys.stdout.flush()
