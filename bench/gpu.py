"""The neural commands on a GPU. It makes its own corpus, so it needs no data and no network."""

import json
import os
import time
import timeit
from pathlib import Path
from shlex import quote

from harness import HERE, row, run, table

DEVICE = os.environ.get("MRTOOLS_TEST_DEVICE", "cuda")
# Small enough for a processor, where it only shows that the benchmark runs.
SIZE, PAIRS, STEPS = ("base", 50_000, 400) if DEVICE.startswith("cuda") else ("tiny", 100, 20)
PAIRS = int(os.environ.get("GPU_PAIRS", PAIRS))
PRECISIONS = "float32", "bfloat16"


def eager_speed(folder: str, tokens: int) -> float:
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


def peak_flops() -> float:
    """Multiplications and additions a second, of one large matrix multiplication in bfloat16."""
    import torch

    x = torch.randn(*[8192 if DEVICE.startswith("cuda") else 512] * 2, dtype=torch.bfloat16, device=DEVICE)
    return 2 * len(x) ** 3 / min(timeit.repeat(lambda: (x @ x)[0, 0].item(), number=1, repeat=10))


def write_encoder(folder: str) -> None:
    """Of the default encoder's shape, untrained, and with a subword for each letter, of which real text has fewer."""
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = sorted(set(Path("synthetic.tsv").read_text()) - set(" \t\n"))
    subwords = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    BertTokenizer(vocab={subword: at for at, subword in enumerate(subwords)}, do_lower_case=False).save_pretrained(
        folder
    )
    width = 384 if DEVICE.startswith("cuda") else 48
    BertModel(BertConfig(vocab_size=len(subwords), hidden_size=width, intermediate_size=4 * width)).save_pretrained(
        folder
    )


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
    speeds = {}
    for kind in "waitk", "nat":
        options = f"--size {SIZE} --steps {STEPS} --validate-every {STEPS // 2} --dev few.tsv --device {DEVICE}"
        run(f"mr-{kind}-train {options} --overwrite -o gpu-{kind} synthetic.tsv")
        log = list(map(json.loads, Path(f"gpu-{kind}/log.jsonl").read_text().splitlines()))
        first, last = log[-3:-1] if len(log) > 3 else log  # between validations, if the log allows
        speeds[kind] = (last["tokens"] - first["tokens"]) / (last["seconds"] - first["seconds"])
        row([f"`mr-{kind}-train`", f"{speeds[kind]:,.0f} tokens"])
    eager, weights = eager_speed("gpu-waitk", SIZES[SIZE].batch_tokens), Path("gpu-waitk/weights.safetensors")
    row(["eager `torch.nn.Transformer`", f"{eager:,.0f} tokens (`mr-waitk-train`: {speeds['waitk'] / eager:.1f}x)"])
    # Six operations for each weight and token, and four bytes a weight.
    row(
        [
            "`mr-waitk-train`'s share of the peak",
            f"{1.5 * weights.stat().st_size * speeds['waitk'] / peak_flops():.1%}",
        ]
    )
    write_encoder("encoder")
    run("mr-chunk synthetic.tsv | mr-reorder --changed >drafts.tsv")
    drafts = Path("drafts.tsv").read_bytes().count(b"\n")
    for command in (
        "mr-translate --model gpu-waitk -k 6 {}",
        "mr-translate --model gpu-waitk --beam 5 {}",
        "mr-refine --nat gpu-nat {}",
        "mr-refine --nat gpu-nat {} | mr-filter-bertscore --model encoder --layer 7 {}",
        "mr-filter-bertscore --model encoder --layer 7 {}",
        "mr-align --encoder encoder {}",
    ):
        runs = (command.replace("{}", f"--device {DEVICE} --precision {name}") for name in PRECISIONS)
        found = (drafts / run(f"{{ {line}; }} <drafts.tsv >/dev/null").seconds for line in runs)
        cells = (f"{speed:,.0f} pairs in {name}" for speed, name in zip(found, PRECISIONS, strict=True))
        row([f"`{command.replace(' {}', '')}`".replace("|", r"\|"), ", ".join(cells)])
