"""The neural commands on a GPU. It makes its own corpus, so it needs no data and no network."""

import json
import os
import time
from pathlib import Path
from shlex import quote

from harness import HERE, row, run, table

DEVICE = os.environ.get("MRTOOLS_TEST_DEVICE", "cuda")
# Small enough for a processor, where it only shows that the benchmark runs.
SIZE, PAIRS, STEPS = ("base", 200_000, 400) if DEVICE.startswith("cuda") else ("tiny", 1000, 20)


def eager_rate(folder: str, tokens: int) -> float:
    """Target tokens a second of `torch.nn.Transformer` at the same size, under autocast and with fused Adam."""
    import torch

    sizes = json.loads(Path(folder, "config.json").read_text())["architecture"]
    width, stack, length = sizes["width"], sizes["encoder"], 20
    layers = stack["heads"], stack["layers"], stack["layers"], stack["feed_forward"]
    body = torch.nn.Transformer(width, *layers, batch_first=True, device=DEVICE)
    table = torch.nn.Embedding(sizes["target_symbols"], width, device=DEVICE)
    optimiser = torch.optim.Adam([*body.parameters(), table.weight], fused=True)
    words = torch.randint(len(table.weight), (tokens // length, length), device=DEVICE)
    mask, times = body.generate_square_subsequent_mask(length, DEVICE), []
    for _ in range(20):
        with torch.autocast(words.device.type, torch.bfloat16):
            scores = body(table(words), table(words), tgt_mask=mask) @ table.weight.T
            loss = torch.nn.functional.cross_entropy(scores.flatten(0, 1), words.flatten(), label_smoothing=0.1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()  # waits for the device
        times.append(time.perf_counter())
    return 10 * words.numel() / (times[-1] - times[-11])


def gpu(_: Path) -> None:
    import torch

    from mrtools.train.settings import SIZES

    if DEVICE.startswith("cuda") and not torch.cuda.is_available():
        print("\nSkipped gpu: torch sees none")
        return
    name = torch.cuda.get_device_name(DEVICE) if DEVICE.startswith("cuda") else DEVICE
    table(f"Size {SIZE} on {name}, with the synthetic sample", "work", "a second")
    run(
        f"python {quote(str(HERE.parent / 'demo/sample.py'))} {PAIRS} >synthetic.tsv; head -n 50 synthetic.tsv >few.tsv"
    )
    for kind in "waitk", "nat":
        options = f"--size {SIZE} --steps {STEPS} --validate-every {STEPS // 2} --dev few.tsv --device {DEVICE}"
        run(f"mr-{kind}-train {options} --overwrite -o gpu-{kind} synthetic.tsv")
        log = list(map(json.loads, Path(f"gpu-{kind}/log.jsonl").read_text().splitlines()))
        first, last = log[-3:-1] if len(log) > 3 else log  # between validations, if the log allows
        row(
            [
                f"`mr-{kind}-train`",
                f"{(last['tokens'] - first['tokens']) / (last['seconds'] - first['seconds']):,.0f} tokens",
            ]
        )
    row(["eager `torch.nn.Transformer`", f"{eager_rate('gpu-waitk', SIZES[SIZE].batch_tokens):,.0f} tokens"])
    run("mr-chunk synthetic.tsv | mr-reorder >drafts.tsv")
    for command in (
        "mr-translate --model gpu-waitk -k 6",
        "mr-translate --model gpu-waitk --beam 5",
        "mr-refine --nat gpu-nat",
        "mr-refine --nat gpu-nat --at gpu-waitk --alpha 0.25",
    ):
        row([f"`{command}`", f"{PAIRS / run(f'{command} --device {DEVICE} drafts.tsv >/dev/null').seconds:,.0f} pairs"])
