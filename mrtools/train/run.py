"""From a stream and a user's choices to a model in its folder."""

import hashlib
from collections.abc import Iterable
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import torch

from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.models.devices import choose_precision
from mrtools.models.model import Kind, Model, build
from mrtools.models.transformer import Architecture, Stack
from mrtools.models.units import Unit
from mrtools.runtime.notices import Progress, logger, no_progress
from mrtools.stream.block import Rules
from mrtools.stream.files import Batch
from mrtools.train import settings
from mrtools.train.batches import Batches
from mrtools.train.corpus import Corpus, read_corpus
from mrtools.train.distributed import Distributed
from mrtools.train.gain import with_gain_head
from mrtools.train.levenshtein_task import DELETE_MARGIN, LevenshteinTask, Noise
from mrtools.train.lexical_start import start_from_lexicon
from mrtools.train.loop import Outcome, Task, Trainer
from mrtools.train.settings import SIZES, Plan, Size
from mrtools.train.translation_task import TranslationTask
from mrtools.train.workspace import Workspace, differences

_PART_CHANNELS = {"cpu": 1 << 20, "cuda": 1 << 23}  # tokens in one pass, times the model's width


@dataclass(frozen=True)
class Request:
    """What is None follows from the corpus, the size or the hardware."""

    kind: Kind
    output: Path
    overwrite: bool = False
    size: str | None = None
    init: Path | None = None
    vocab_from: Path | None = None
    vocab_size: int | None = None
    ks: tuple[int | None, ...] = (None,)
    unit: Unit | None = None
    rate: Fraction | None = None
    noise: Noise = "faults"
    portable: bool = False  # keep to what fairseq can run
    steps: int | None = None
    batch_tokens: int | None = None
    accumulate: int | None = None
    lr: float | None = None
    dropout: float | None = None
    validate_every: int | None = None
    patience: int | None = None
    seed: int = 1
    precision: str = "auto"


def train(
    request: Request,
    batches: Iterable[Batch],
    dev: Iterable[Batch] | None,
    distributed: Distributed,
    rules: Rules = Rules("train"),  # noqa: B008 - it is frozen
    progress: Progress = no_progress,
) -> tuple[Corpus, Outcome]:
    base = storage.load(folder) if (folder := request.init or request.vocab_from) else None
    start = base if request.init else None
    names = storage.file_names(base)
    with (
        closing(Workspace(request.output, request.overwrite, names))
        if distributed.is_main
        else nullcontext() as workspace
    ):
        corpus = read_corpus(batches, dev, rules, torch.get_num_threads(), base, request.vocab_size, progress)
        if distributed.broadcast_object(corpus.digest) != corpus.digest:
            raise DataError("the processes have read different corpora; name the same files in each")
        _note_unmet_options(request, corpus)
        saved = distributed.broadcast_object(workspace.saved_settings() if workspace else {})
        for earlier in _with_earlier_defaults(request) if saved else ():
            model, plan, _ = _design(earlier, corpus, distributed, start)
            if not differences(saved, _identity(earlier, corpus, model, plan, start)):
                request = earlier
                break
        trainer = prepare(request, corpus, distributed, start)
        identity = _identity(request, corpus, trainer.task.model, trainer.plan, start)
        add_head = partial(with_gain_head, corpus=corpus, plan=trainer.plan, device=distributed.device)
        head = start.gain_head if start and start.unit == trainer.task.model.unit else None
        add_head = partial(add_head, progress=progress, precision=trainer.precision, start=head)
        complete = add_head if request.kind == "waitk" and any(request.ks) else None
        return corpus, trainer.run(workspace, identity, progress, _same_task(request, start), complete)


def _with_earlier_defaults(request: Request) -> list[Request]:
    """The same command must resume a run from when models counted subwords, and `small` was the least usual size."""
    units: list[Unit | None] = [request.unit] if request.unit else [None, "piece"]
    sizes = [request.size] if request.size or request.init else [None, "small"]
    return [replace(request, unit=unit, size=size) for unit in units for size in sizes][1:]


def _identity(request: Request, corpus: Corpus, model: Model, plan: Plan, start: Model | None) -> dict[str, object]:
    """A checkpoint resumes only if all of these are the same."""
    identity: dict[str, object] = {"corpus": corpus.digest, "kind": model.kind}
    identity |= {"size": storage.stored_architecture(model), "k": request.ks, "noise": request.noise}
    identity |= {"unit": None if model.unit == "piece" else model.unit, "rate": model.rate}
    return identity | {"init": start and _digest(start)} | asdict(plan)


def _same_task(request: Request, start: Model | None) -> bool:
    """Whether the starting model can already do what is to be learnt: translate, or refine."""
    return start is not None and (start.kind == "nat") == (request.kind == "nat")


def _note_unmet_options(request: Request, corpus: Corpus) -> None:
    """These depend on the corpus, so they could not be refused before it was read."""
    if request.patience and not corpus.dev:
        logger.warning("--patience has no effect, since there is no dev set; give one with --dev")
    for side, size in ("source", len(corpus.source)), ("target", len(corpus.target)):
        if request.vocab_size and request.vocab_size != size:
            cause = "its characters need that many" if size > request.vocab_size else "its text gives no more"
            logger.warning(f"the {side} vocabulary has {size:,} subwords, not {request.vocab_size:,}: {cause}")


def prepare(request: Request, corpus: Corpus, distributed: Distributed, start: Model | None = None) -> Trainer:
    model, plan, batches = _design(request, corpus, distributed, start)
    refines = request.kind == "nat"
    if not start and not refines:
        start_from_lexicon(model.network, corpus)
    task: Task = (
        LevenshteinTask(model, corpus, request.noise) if refines else TranslationTask(model, corpus, request.ks)
    )
    width = model.network.architecture.width
    parts = request.accumulate or -(
        -(plan.batch_tokens * width // distributed.size) // _PART_CHANNELS[distributed.device.type]
    )
    # Training multiplies far more rows at once than decoding, so bfloat16 pays at half the width.
    precision = choose_precision(request.precision, distributed.device, 2 * width)
    return Trainer(task, batches, plan, distributed, precision, parts)


def _design(
    request: Request, corpus: Corpus, distributed: Distributed, start: Model | None
) -> tuple[Model, Plan, Batches]:
    if start:
        size = SIZES[settings.nearest_size(start.network.architecture.width)]
        if _same_task(request, start):
            size = size._replace(learning_rate=size.learning_rate * settings.FINE_TUNING)
    else:
        size = SIZES[request.size or settings.usual_size(len(corpus), distributed.device.type == "cuda")]
    if request.kind == "nat":
        size = settings.for_levenshtein(size)
    batches = Batches(corpus.lengths, request.batch_tokens or size.batch_tokens, request.seed)
    return _model(request, corpus, size, start), _plan(request, batches, size), batches


def _model(request: Request, corpus: Corpus, size: Size, start: Model | None) -> Model:
    stack = Stack(size.layers, size.heads, size.feed_forward)
    fresh = Architecture(len(corpus.source), len(corpus.target), size.width, stack, stack)
    architecture = start.network.architecture if start else fresh
    if request.portable or not (start and start.kind == request.kind):
        architecture = replace(architecture, local_attention_bias=request.kind == "nat" and not request.portable)
    network = build(request.kind, architecture)
    network.initialise(torch.Generator().manual_seed(request.seed))
    if start:
        network.load_state_dict(start.network.state_dict(), strict=False)  # the kinds differ in their heads
    # A model keeps its unit when it is fine-tuned, and a wait-k model its rate, so that the two compare at one latency.
    usual: Unit = "piece" if request.kind == "nat" else start.unit if start and start.kind == request.kind else "word"
    unit = request.unit or usual
    rate = request.rate or (start.rate if start and start.causal and start.unit == unit else corpus.rate(unit))
    subword_rate = corpus.rate("piece") if unit == "word" else None
    ks = sorted(request.ks, key=lambda k: k or float("inf"))
    margin = DELETE_MARGIN * (request.kind == "nat" and request.noise == "faults" and not request.portable)
    usual_k = ks[(len(ks) - 1) // 2]
    sides = corpus.source, corpus.target, corpus.forms
    return Model(request.kind, network, *sides, rate, usual_k, margin, unit, subword_rate)


def _plan(request: Request, batches: Batches, size: Size) -> Plan:
    epoch = len(batches)
    steps = min(max(settings.EPOCHS * epoch, settings.FEWEST_STEPS), size.most_steps)
    steps = request.steps or max(steps, settings.FEWEST_LEVENSHTEIN_STEPS * (request.kind == "nat"))
    dropout = settings.usual_dropout(size, steps / epoch, request.kind == "nat")
    return Plan(
        steps,
        batches.tokens,
        request.lr or size.learning_rate,
        dropout if request.dropout is None else request.dropout,
        request.validate_every or min(max(-(-steps // settings.VALIDATIONS), 100), settings.MOST_STEPS_BETWEEN),
        request.patience or settings.PATIENCE,
        request.seed,
    )


def _digest(model: Model) -> str:
    return hashlib.sha256(storage.to_bytes(model.network.state_dict())).hexdigest()
