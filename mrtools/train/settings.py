"""The sizes, and the settings of a run that follow from them. Needs no torch, so that --help can use it."""

from dataclasses import dataclass
from typing import NamedTuple


class Size(NamedTuple):
    layers: int
    width: int
    heads: int
    feed_forward: int
    batch_tokens: int
    learning_rate: float
    most_dropout: float
    most_steps: int


SIZES = {
    "tiny": Size(2, 64, 4, 256, 1024, 0.01, 0.0, 600),
    "compact": Size(3, 128, 4, 512, 2048, 0.008, 0.1, 50_000),
    "small": Size(3, 256, 4, 1024, 4096, 0.005, 0.3, 50_000),
    "base": Size(6, 512, 8, 2048, 12_288, 0.002, 0.1, 300_000),
    "big": Size(6, 1024, 16, 4096, 65_536, 0.0015, 0.3, 300_000),
}
EPOCHS, FEWEST_STEPS, FEWEST_LEVENSHTEIN_STEPS = 12, 600, 1000  # unless --steps is given
VALIDATIONS, MOST_STEPS_BETWEEN, PATIENCE = 10, 5000, 4
FINE_TUNING = 0.3  # of the learning rate, under --init


def usual_size(pairs: int, gpu: bool) -> str:
    """On a small corpus, `compact` learns as much as `small` for a third of the arithmetic."""
    return "compact" if pairs < 100_000 else "base" if gpu and pairs >= 500_000 else "small"


def for_levenshtein(size: Size) -> Size:
    """Few subwords are errors, so a Levenshtein model gains from more steps and a higher learning rate."""
    if size.batch_tokens <= SIZES["tiny"].batch_tokens:
        return size._replace(batch_tokens=size.batch_tokens // 2)
    return size._replace(batch_tokens=size.batch_tokens // 2, learning_rate=1.6 * size.learning_rate)


def usual_dropout(size: Size, epochs: float, noisy: bool) -> float:
    """More epochs overfit more. Noise in the input also regularises, so it needs less dropout."""
    return round(max(min(max(0.1, 0.016 * epochs), size.most_dropout) - 0.1 * noisy, 0), 2)


def nearest_size(width: int) -> str:
    return min(SIZES, key=lambda name: abs(SIZES[name].width - width))


@dataclass(frozen=True)
class Plan:
    """With the corpus and the model, all that a run's result depends on."""

    steps: int
    batch_tokens: int
    learning_rate: float
    dropout: float
    validate_every: int
    patience: int
    seed: int

    def lr_at(self, step: int) -> float:
        """Linear warm-up for a twentieth of the run, and then linear decay to 0."""
        warm_up = min(max(self.steps // 20, 1), 2000)
        return self.learning_rate * min((step + 1) / warm_up, (self.steps - step) / max(self.steps - warm_up, 1))
