"""Our models under SimulEval: `simuleval --agent-class mrtools.decode.agent.WaitkAgent --model DIR -k 6 ...`."""

from argparse import ArgumentParser, Namespace
from fractions import Fraction
from pathlib import Path

from simuleval.agents import TextToTextAgent
from simuleval.agents.actions import ReadAction, WriteAction

from mrtools.decode.translator import Translator
from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.devices import choose_device
from mrtools.models.symbols import MAX_SUBWORDS


class WaitkAgent(TextToTextAgent):  # type: ignore[misc]
    def __init__(self, args: Namespace) -> None:
        try:
            model = storage.load(args.model, choose_device(args.device), ("waitk", "nmt"))
        except DataError as error:
            raise SystemExit(str(error)) from error
        k = model.choose_k(args.k)
        if (k is not None and k < 1) or (args.rate is not None and args.rate <= 0):
            raise SystemExit("-k must be at least 1, and --rate above 0")
        self.translator = Translator(model, k, rate=args.rate)
        super().__init__(args)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        parser.add_argument("--model", type=Path, default="models/waitk", help="the model's folder")
        parser.add_argument("-k", type=float, help="as in mr-translate")
        parser.add_argument("--rate", type=Fraction, help="as in mr-translate")

    def reset(self) -> None:
        super().reset()
        self.search, self.words_written = self.translator.start(1), 0

    def policy(self) -> ReadAction | WriteAction:
        """SimulEval sends a word at every call, so each call writes all that it can."""
        model, complete = self.translator.model, self.states.source_finished
        (words,) = self.translator.split_sources([list(filter(None, (w.strip("\ufeff") for w in self.states.source)))])
        source = [subword for word in words for subword in word]
        if not 0 < len(source) <= MAX_SUBWORDS:
            return WriteAction("", finished=True) if complete else ReadAction()
        self.search.advance([source], complete)
        (hypothesis,) = self.search.hypotheses
        new = [word for word, _ in model.target.words(hypothesis.subwords, hypothesis.finished)][self.words_written :]
        self.words_written += len(new)
        return WriteAction(" ".join(new), hypothesis.finished) if new or hypothesis.finished else ReadAction()
