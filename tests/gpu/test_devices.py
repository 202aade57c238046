"""Choosing a device, the size of blocks, halving, and the pretend GPUs' own rules."""

import os
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from pretend_cuda import Machine, pretend, processes, run
from support import FIXTURES

from mrtools.models import gpus, storage
from mrtools.models.devices import CPU, choose_device
from mrtools.models.halving import Halving
from mrtools.stream.block import Rules
from mrtools.stream.files import Batch, read_batches, smaller
from mrtools.train.corpus import read_corpus
from mrtools.train.distributed import Distributed
from mrtools.train.run import Request, prepare

pytestmark = pytest.mark.xdist_group("pretend_cuda")

TRANSLATE, TEXT = f"mr-translate --model {FIXTURES}/format3.waitk", "the teacher slept .\n"
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update your GPU driver.\nMore"


def on_machine(machine, function, *arguments):
    with processes.Pool(1, pretend, [machine]) as pool:
        return pool.apply(function, arguments)


def test_the_cpu_is_named_unless_it_was_asked_for():
    assert (
        run(TRANSLATE, TEXT, Machine(gpus=0), environment={"CUDA_VISIBLE_DEVICES": ""}).messages[0].endswith("the CPU")
    )
    assert len(run(f"{TRANSLATE} --device cpu", TEXT, Machine()).messages) == 1


def test_a_gpu_that_torch_cannot_use_gets_one_line():
    machine, cause = (
        Machine(failure=OLD_DRIVER),
        "says: The NVIDIA driver on your system is too old (found version 12040)",
    )
    found = run(TRANSLATE, TEXT, machine)
    assert found.messages[0].startswith("mr-translate: running on the CPU, because the GPU cannot be used: torch 2.")
    assert found.messages[0].endswith(cause) and len(found.messages) == 2 and found.out
    (line,) = run(f"{TRANSLATE} --device cuda", TEXT, machine, status=1).messages
    assert "device cuda cannot be used" in line and line.endswith(cause)
    (line,) = run(TRANSLATE, TEXT, machine, status=1, environment={"RANK": "1", "WORLD_SIZE": "2"}).messages
    assert line.endswith(cause)
    mismatch = Machine(failure="Unexpected error from cudaGetDeviceCount(). Did you run it? Error 803: bad driver")
    (line,) = run(f"{TRANSLATE} --device cuda", TEXT, mismatch, status=1).messages
    assert line.endswith("says: Unexpected error from cudaGetDeviceCount(); Error 803: bad driver")
    (line,) = run(f"{TRANSLATE} --device cuda:2", TEXT, Machine(), status=1).messages
    assert line.endswith("torch sees 2 GPUs")


@pytest.mark.skipif(torch.backends.cuda.is_built(), reason="needs a torch without CUDA")
def test_a_torch_without_cuda_beside_a_gpu(tmp_path, monkeypatch, caplog):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(gpus, "_DEVICE_FILES", f"{tmp_path}/nvidia[0-9]*")
    for visible in "", "0":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert choose_device(None, torch.get_num_threads()) == CPU
    assert [message.endswith("has no CUDA") for message in caplog.messages] == [True]


def test_one_line_that_does_not_fit_is_an_error():
    assert run(TRANSLATE, TEXT, Machine(most_rows=0), status=1).messages[1:] == ["mr-translate: out of memory"]


def test_commands_on_one_machine_each_get_their_own_gpu():
    """A GPU is free again when its command ends, in whatever order they end."""
    pools = [processes.Pool(1, pretend, [Machine(gpus=3)]) for _ in range(5)]
    try:
        assert [
            pool.apply(choose_device, [name]).index for pool, name in zip(pools, ["cuda:1", None, "cuda"], strict=False)
        ] == [1, 0, 2]
        pools[2].terminate()
        assert [pool.apply(choose_device).index for pool in pools[3:]] == [2, 0]
    finally:
        for pool in pools:
            pool.terminate()


def choose_beside_a_full_gpu():
    set_device = torch.cuda.set_device

    def fails_on_the_first(device):
        if device.index == 0:
            raise RuntimeError("CUDA error: out of memory")
        set_device(device)

    torch.cuda.set_device = fails_on_the_first
    return choose_device("cuda").index


def test_a_gpu_that_others_have_filled_is_passed_over():
    assert on_machine(Machine(), choose_beside_a_full_gpu) == 1


def test_the_filter_checks_its_device_before_it_has_a_pair():
    (line,) = run("mr-filter-bertscore --device cuda", "", Machine(failure=OLD_DRIVER), status=1).messages
    assert "device cuda cannot be used" in line


def gpu_of_rank():
    os.environ.update(WORLD_SIZE="8", RANK="6", LOCAL_RANK="2")
    return choose_device().index


def test_under_torchrun_a_process_takes_the_gpu_of_its_local_rank():
    assert on_machine(Machine(gpus=4), gpu_of_rank) == 2


def block_sizes(path):
    choose_device()
    with open(path, "rb") as file:
        batches = list(read_batches(file, "in"))
    assert b"".join(batch.data for batch in batches) == path.read_bytes()
    return len(batches[0].data), len(next(smaller(batches, 1023)).data)


@pytest.mark.parametrize(("gibibytes", "growth"), [(2, 1), (16, 4), (140, 16)])
def test_blocks_grow_with_the_gpu(gibibytes, growth, tmp_path):
    (tmp_path / "in").write_bytes((b"x" * 63 + b"\n") * 140_000)
    assert on_machine(Machine(gibibytes=gibibytes), block_sizes, tmp_path / "in") == (growth << 19, growth << 10)


@dataclass
class Row:
    seen: list[int]


@pytest.mark.parametrize("message", ["CUDA out of memory.", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling it"])
def test_halving_undoes_lost_work_remembers_and_recovers(message):
    halving, sizes, most = Halving(), [], 2

    def work(rows):
        sizes.append(len(rows))
        for row in rows:
            row.seen.append(len(rows))
        if len(rows) > most:
            raise RuntimeError(message)
        return len(rows)

    rows = [Row([]) for _ in range(5)]
    assert halving.run(work, rows) == [1, 1, 1, 2] == sizes[3:] and sizes[:3] == [5, 2, 3]
    assert [row.seen for row in rows] == [[1], [1], [1], [2], [2]]
    most = 8
    parts = [len(halving.run(work, [Row([]) for _ in range(8)])) for _ in range(300)]
    assert parts == sorted(parts, reverse=True) and (parts[0], parts[-1]) == (4, 1)


@pytest.mark.parametrize("kind", ["nat", "waitk"])
def test_each_process_builds_its_own_rows_of_the_same_examples(kind, tmp_path, monkeypatch):
    start = storage.load(FIXTURES / "format3.waitk")
    corpus = read_corpus([Batch("in", 1, (FIXTURES / "format1.tsv").read_bytes())], None, Rules("train"), 1, start)
    distributed, request = (
        Distributed(CPU),
        Request(kind, tmp_path, batch_tokens=2000, ks=(1, 3, 9) if kind == "waitk" else (None,)),
    )
    feed = prepare(request, corpus, distributed, start).feed
    ((_, whole),) = feed.at(5)
    built, side = [], corpus.side
    monkeypatch.setattr(type(corpus), "side", lambda _, pairs, number: built.append(len(pairs)) or side(pairs, number))
    distributed.size, distributed.rank = 4, 2
    ((first, own),) = feed.at(5)
    assert (first, built) == (10, [5, 5]) and len(whole[0]) == 20
    for part, rows in zip(own if kind == "nat" else own[:2], whole, strict=False):
        assert np.array_equal(part, rows[first : first + len(part), : part.shape[1]])


def try_mistakes():
    torch.backends.cuda.enable_cudnn_sdp(True)
    here, there = torch.ones(2, 2), torch.ones(2, 2, device="cuda:1")
    mistakes = [
        lambda: there + here,
        lambda: there + torch.ones(2, device="cuda"),
        lambda: here[there.long()],
        lambda: there.index_select(0, torch.tensor([0])),
        lambda: there[0].numpy(),
        lambda: there.long() @ there.long(),
        lambda: torch.zeros(()).add_(there.sum()),
        lambda: torch.rand(2, device="cuda", generator=torch.Generator()),
        lambda: torch.nn.functional.scaled_dot_product_attention(there, there, there),
    ]
    for mistake in mistakes:
        with pytest.raises((RuntimeError, TypeError), match="(?i)cuda|cudnn"):
            mistake()
    return (there[here.long()] * here.sum()).cpu().add(here).sum().item()


def test_the_pretend_gpu_refuses_what_cuda_refuses():
    assert on_machine(Machine(), try_mistakes) == 40
