"""Run by a Python that has CTranslate2: `ctranslate2_decode.py MODEL EXPORT CORES BEAM TYPE <text >translations`."""

import sys

import ctranslate2
from sentencepiece import SentencePieceProcessor

model, export, cores, beam, precision = sys.argv[1:]
source, target = (SentencePieceProcessor(f"{export}/spm.{side}.model") for side in ("src", "tgt"))
translator = ctranslate2.Translator(model, compute_type=precision, inter_threads=int(cores), intra_threads=1)
pieces = source.encode(sys.stdin.read().splitlines(), out_type=str)
batch = 256 if (precision, beam) == ("float32", "1") else 32  # its fastest of those tried
for result in translator.translate_batch(pieces, max_batch_size=batch, beam_size=int(beam)):
    print(target.decode(result.hypotheses[0]))
