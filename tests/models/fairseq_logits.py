"""Run by fairseq's Python: `fairseq_logits.py CHECKPOINT DATA IN OUT` saves what real fairseq computes for a batch."""

import sys

import torch
from fairseq import checkpoint_utils
from fairseq.iterative_refinement_generator import DecoderOut

checkpoint, data, inputs, outputs = sys.argv[1:]
(model,), _, _ = checkpoint_utils.load_model_ensemble_and_task([checkpoint], {"data": data})
source, target = torch.load(inputs)
with torch.no_grad():
    memory = model.eval().encoder(source, src_lengths=(source != 1).sum(1))
    if hasattr(model.decoder, "forward_word_del"):
        heads = model.decoder.forward_word_del, model.decoder.forward_mask_ins, model.decoder.forward_word_ins
        canvas = DecoderOut(target, target.float(), None, 0, 1, None)
        found = [head(normalize=False, encoder_out=memory, prev_output_tokens=target)[0] for head in heads]
        found.append(model.forward_decoder(canvas, memory, max_ratio=4).output_tokens)
    else:
        found = model.decoder(target, encoder_out=memory)[0]
torch.save(found, outputs)
