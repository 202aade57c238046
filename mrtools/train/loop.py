"""The one training loop, for every kind of model."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from mrtools.errors import DataError
from mrtools.measure.quality import Scorer
from mrtools.models.halving import Halving, spans
from mrtools.models.model import Model
from mrtools.models.transformer import Dropout
from mrtools.runtime.notices import Progress, logger, no_progress
from mrtools.stream.column import Ints
from mrtools.train.batches import Batches
from mrtools.train.corpus import Corpus
from mrtools.train.distributed import Distributed
from mrtools.train.dropout import seeded_dropout
from mrtools.train.feed import Feed, Part
from mrtools.train.optimiser import Optimiser
from mrtools.train.settings import Plan
from mrtools.train.workspace import TrainState, Workspace

LOG_STEPS, CHECKPOINT_SECONDS = 50, 300
CLIP_NORM = 1.0


class Task(Protocol):
    model: Model
    corpus: Corpus

    def examples(self, pairs: Ints, random: np.random.Generator, rows: slice) -> list[Tensor]:
        """Tensors with a row for each of `pairs[rows]`. What is drawn for a pair does not depend on `rows`."""

    def loss(self, network: Any, examples: list[Tensor], dropout: Dropout | None) -> Tensor:
        """A sum over the rows."""

    def decode_dev(self) -> list[str]:
        """What `model` makes of the dev set, to be scored against its targets."""

    def unedited_dev(self) -> list[str] | None:
        """What would be scored if the model did nothing, for a task in which that is an answer."""


@dataclass
class Outcome(TrainState):
    """With the dev scores that the best one must be compared with."""

    start_bleu: float | None = None
    unedited_bleu: float | None = None


class Trainer:
    """The task's network holds the moving average of the weights. A copy of it does the learning."""

    def __init__(
        self, task: Task, batches: Batches, plan: Plan, distributed: Distributed, precision: torch.dtype, parts: int
    ) -> None:
        """Each process takes its share of a batch in `parts`, and accumulates their gradients."""
        self.task, self.batches, self.plan, self.distributed = task, batches, plan, distributed
        self.feed, self.halving = Feed(task.examples, batches, plan, distributed, parts), Halving()
        network = task.model.network.to(distributed.device)
        self.optimiser, self.precision = Optimiser(network), precision
        learner = copy.deepcopy(network)
        learner.load_state_dict(self.optimiser.views(self.optimiser.weights), assign=True)
        network.load_state_dict(self.optimiser.views(self.optimiser.mean), assign=True)
        for name, gradient in self.optimiser.views(self.optimiser.gradients).items():
            learner.get_parameter(name).grad = gradient
        self.learner = learner

    def step(self, number: int) -> tuple[float, int]:
        """Returns the batch's loss and its number of target tokens."""
        pairs, optimiser = self.batches.at(number), self.optimiser
        offsets = self.task.corpus.offsets
        tokens = int((offsets[2 * pairs + 2] - offsets[2 * pairs + 1] + 1).sum())
        parts = self.feed.at(number)
        most_rows = max((len(examples[0]) for _, examples in parts), default=0)
        total = self.halving.attempt(partial(self._accumulate, number, parts, tokens), most_rows)
        # One exchange after all passes, so that a process that runs out of memory can start again alone.
        self.distributed.add_up(optimiser.gradients)
        self.distributed.add_up(total)
        norm = float(optimiser.gradients.dot(optimiser.gradients).sqrt())
        if not math.isfinite(norm):
            raise DataError(f"training diverged at step {number + 1}; start afresh with --overwrite and a lower --lr")
        if norm > CLIP_NORM:
            optimiser.gradients.mul_(CLIP_NORM / norm)
        optimiser.step(self.plan.lr_at(number), number)
        return float(total), tokens

    def _accumulate(self, number: int, parts: list[Part], tokens: int, passes: int) -> Tensor:
        """This process's gradients and loss, with each part in so many passes."""
        plan, device = self.plan, self.distributed.device
        if passes > 1:  # an attempt may have failed halfway
            self.optimiser.gradients.zero_()
        total = torch.zeros((), device=device)
        for first, examples in parts:
            for rows in spans(len(examples[0]), min(passes, len(examples[0]))):
                start, own = first + rows.start, [tensor[rows].to(device) for tensor in examples]
                with torch.autocast(device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
                    dropout = seeded_dropout(plan.dropout, plan.seed, number, start, device) if plan.dropout else None
                    loss = self.task.loss(self.learner, own, dropout)
                (loss / tokens).backward()
                total += loss.detach()
        return total

    def run(
        self,
        workspace: Workspace | None,
        settings: dict[str, Any],
        progress: Progress = no_progress,
        fine_tuning: bool = False,
        complete: Callable[[Model], Model] | None = None,
    ) -> Outcome:
        """To the last step, or until the dev BLEU stalls. The main process has the `workspace`.

        `complete` adds to the best model before that is put in place.
        """
        plan, tensors = self.plan, self.optimiser.state
        score_dev = _dev_scorer(self.task) if workspace else None
        start_bleu = score_dev() if score_dev and fine_tuning else None  # before a checkpoint replaces the weights
        state = self.distributed.broadcast_object(workspace.resume(settings, tensors) if workspace else TrainState())
        for tensor in tensors.values():
            self.distributed.broadcast(tensor)
        if workspace and state.step:
            logger.warning(f"resuming at step {state.step:,} of {plan.steps:,}")
        started, saved, losses, counts = time.monotonic() - state.seconds, time.monotonic(), 0.0, 0
        for number in progress(range(state.step, plan.steps), "training", plan.steps - state.step):
            if state.stale >= plan.patience:
                break
            loss, tokens = self.step(number)
            losses, counts = losses + loss, counts + tokens
            state.step, state.tokens = number + 1, state.tokens + tokens
            validating = state.step % plan.validate_every == 0 or state.step == plan.steps
            if workspace and (validating or state.step % LOG_STEPS == 0):
                entry = {"step": state.step, "epoch": round(state.step / len(self.batches), 2)}
                entry |= {"loss": round(losses / counts, 4), "lr": plan.lr_at(number), "tokens": state.tokens}
                if validating:
                    entry |= self._validate(workspace, state, score_dev)
                state.seconds, losses, counts = round(time.monotonic() - started, 2), 0.0, 0
                workspace.log(entry | {"seconds": state.seconds})
                if validating or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    workspace.save_checkpoint(state, tensors)
                    saved = time.monotonic()
            if validating:
                state = self.distributed.broadcast_object(state)
        self.feed.close()
        if workspace:
            workspace.finish(complete)
        unedited = self.task.unedited_dev() if score_dev else None
        unedited_bleu = _bleu(self.task.corpus)(unedited) if unedited else None
        return Outcome(**asdict(state), start_bleu=start_bleu, unedited_bleu=unedited_bleu)

    def _validate(
        self, workspace: Workspace, state: TrainState, score_dev: Callable[[], float] | None
    ) -> dict[str, float]:
        """Of equal models the later is kept, so a run whose BLEU is still 0 goes on; without a dev set, the last."""
        bleu = score_dev() if score_dev else None
        if bleu is None or state.best_bleu is None or bleu >= state.best_bleu:
            workspace.save_best(self.task.model)
            state.best_bleu, state.best_step, state.stale = bleu, state.step, 0
        else:
            state.stale += 1
        return {} if bleu is None else {"dev_bleu": round(bleu, 2)}


def _dev_scorer(task: Task) -> Callable[[], float] | None:
    if not task.corpus.dev:
        return None
    bleu = _bleu(task.corpus)
    return lambda: bleu(task.decode_dev())


def _bleu(corpus: Corpus) -> Callable[[list[str]], float]:
    scorer = Scorer([" ".join(target) for _, target in corpus.dev])
    return lambda hypotheses: scorer.score(scorer.statistics(hypotheses, "bleu"), "bleu")
