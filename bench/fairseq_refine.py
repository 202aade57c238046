"""Run by fairseq's Python: `fairseq_refine.py EXPORT <reordered.tsv` times its decoder, driven chunk by chunk."""

import re
import sys
import time

import torch
from fairseq import checkpoint_utils
from fairseq.iterative_refinement_generator import DecoderOut
from sentencepiece import SentencePieceProcessor
from torch.nn.utils.rnn import pad_sequence

BOS, PAD, EOS, BATCH = 0, 1, 2, 64


def padded(sentences: list[list[int]]) -> torch.Tensor:
    return pad_sequence([torch.tensor([BOS, *pieces, EOS]) for pieces in sentences], True, PAD)


export = sys.argv[1]
(model,), _, _ = checkpoint_utils.load_model_ensemble_and_task([f"{export}/model.pt"], {"data": export})
source_model, target_model = (SentencePieceProcessor(f"{export}/spm.{side}.model") for side in ("src", "tgt"))
start, steps = time.perf_counter(), []
for line in sys.stdin:
    source, target = (side.split(" ") for side in line.split("\t")[:2])
    chunks = re.findall(r"(\d+):(\d+)-?(\d*)", re.search("mr:chunks=([^\t]*)", line)[1])
    steps.append(
        [
            (
                source_model.encode(" ".join(source[: int(read) + 1])),
                target_model.encode(" ".join(target[int(first) : int(last or first) + 1])),
            )
            for read, first, last in chunks
        ]
    )
outputs: list[list[int]] = [[] for _ in steps]
for step in range(max(map(len, steps))):
    rows = [row for row, own in enumerate(steps) if step < len(own)]
    rows.sort(key=lambda row: len(outputs[row]) + len(steps[row][step][1]))
    for batch in (rows[first : first + BATCH] for first in range(0, len(rows), BATCH)):
        source = padded([steps[row][step][0] for row in batch])
        canvas = padded([outputs[row] + steps[row][step][1] for row in batch])
        with torch.inference_mode():
            memory = model.eval().encoder(source, src_lengths=(source != PAD).sum(1))
            before = DecoderOut(canvas, canvas.float(), None, 0, 1, None)
            found = model.forward_decoder(before, memory, max_ratio=2).output_tokens
        for row, pieces in zip(batch, found.tolist(), strict=True):
            outputs[row] = [piece for piece in pieces if piece > EOS]
print(time.perf_counter() - start)
