"""Our models under SimulEval: `simuleval --agent-class mrtools.decode.agent.WaitkAgent --model DIR -k 6 ...`."""

from argparse import ArgumentParser, Namespace
from fractions import Fraction
from pathlib import Path

from simuleval.agents import TextToTextAgent
from simuleval.agents.actions import ReadAction, WriteAction

from mrtools.decode.incremental import IncrementalTranslator
from mrtools.decode.translator import Translator
from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.devices import choose_device
from mrtools.runtime.notices import escape_controls


class WaitkAgent(TextToTextAgent):  # type: ignore[misc]
    def __init__(self, args: Namespace) -> None:
        policy = vars(args).get("policy", "wait-k")
        try:
            model = storage.load(args.model, choose_device(args.device), ("waitk", "nmt"))
            self.translator = Translator(model, model.choose_k(args.k), rate=args.rate, policy=policy)
        except (DataError, ValueError) as error:
            raise SystemExit(escape_controls(str(error))) from error
        super().__init__(args)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        parser.add_argument("--model", type=Path, default="models/waitk", help="the model's folder")
        parser.add_argument("-k", type=float, help="as in mr-translate")
        parser.add_argument("--rate", type=Fraction, help="as in mr-translate")
        parser.add_argument("--policy", choices=["wait-k", "adaptive"], default="wait-k", help="as in mr-translate")

    def reset(self) -> None:
        super().reset()
        self.sentence, self.words_read = IncrementalTranslator(self.translator), 0

    def policy(self) -> ReadAction | WriteAction:
        """SimulEval sends a word at every call, so each call writes all that it can."""
        arrived, finished = self.states.source[self.words_read :], self.states.source_finished
        self.words_read += len(arrived)
        try:
            words = self.sentence.read(list(filter(None, (word.strip("\ufeff") for word in arrived))), finished)
        except DataError:  # one sentence that is too long must not end the evaluation
            words = []
        return WriteAction(" ".join(words), finished) if words or finished else ReadAction()
