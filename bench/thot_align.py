"""sil-thot's fast_align, both ways with grow-diag-final-and, from `a ||| b` lines to links. Needs NumPy too."""

import sys

from thot.alignment import FastAlignModel, SymmetrizationHeuristic, SymmetrizedAligner

PASSES = 4  # fast_align's fifth pass is the one that aligns


def train(sources: list[list[str]], targets: list[list[str]]) -> FastAlignModel:
    model = FastAlignModel()
    for source, target in zip(sources, targets, strict=True):
        model.add_sentence_pair(source, target)
    model.start_training()
    for _ in range(PASSES):
        model.train()
    model.end_training()
    return model


def main() -> None:
    pairs = [line.decode().split(" ||| ", 1) for line in sys.stdin.buffer]
    sources, targets = ([pair[side].split() for pair in pairs] for side in (0, 1))
    aligner = SymmetrizedAligner(train(sources, targets), train(targets, sources))
    aligner.heuristic = SymmetrizationHeuristic.GROW_DIAG_FINAL_AND
    for _, matrix in aligner.get_best_alignments(sources, targets):
        print(*(f"{s}-{t}" for s, t in zip(*matrix.to_numpy().nonzero(), strict=True)))


if __name__ == "__main__":
    main()
