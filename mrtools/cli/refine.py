import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, counted, if_any, read_input, write_outputs
from mrtools.runtime.notices import escape_controls, logger
from mrtools.stream.files import Batch

_PREFIXES = options.CommaList(lambda text: ("fixed", "free")[("fixed", "free").index(text)], "fixed or free")
_LEVENSHTEIN_ONLY = "nat", "at", "alpha", "at_k", "prefixes", "rounds", "trace", "precision", "device", "threads"
_UNREFINED = {
    "no-answer": "not answered",
    "cut-off": "cut off",
    "malformed": "malformed",
    "other-language": "in another language",
    "not-monotonic": "not monotonic",
    "other-content": "with other content",
}


def _parameter(text: str) -> tuple[str, Any]:
    name, value = text.split("=", 1)
    if name in ("", "model", "messages", "stream"):
        raise ValueError
    try:
        return name, json.loads(value, parse_constant=str)
    except ValueError:
        return name, value


class _Refine(Filter):
    def check_usage(self, given: dict[str, Any]) -> None:
        if len(set(given["prefixes"])) < len(given["prefixes"]):
            raise click.UsageError("a setting is given twice")
        for option in self.params:
            if options.was_given(option.name):
                if given["llm"] is None and str(option.name).startswith("llm_"):
                    raise click.UsageError(f"{option.opts[0]} needs --llm URL; there is no default server")
                if given["llm"] is not None and option.name in _LEVENSHTEIN_ONLY:
                    raise click.UsageError(f"{option.opts[0]} is for the Levenshtein model, which --llm replaces")
        if given["llm"] is not None and not given["llm_model"]:
            raise click.UsageError("--llm needs --llm-model, the name under which the server offers its model")


@click.command("mr-refine", _Refine, short_help="refine reordered targets with a Levenshtein model or a chat model")
@options.files
@click.option("--nat", type=options.PATH, default="models/nat", metavar="DIR", help="A model of mr-nat-train.")
@click.option(
    "--at",
    type=options.PATH,
    default="models/waitk",
    metavar="DIR",
    help="The autoregressive model that --alpha weighs.",
)
@click.option(
    "--alpha",
    type=options.number(0, 1),
    default="0",
    metavar="A",
    help="The weight of --at in choosing each inserted subword.",
)
@click.option("--at-k", type=options.K, metavar="K", help="The k of --at, or inf. By default the model's.")
@click.option(
    "--prefix",
    "prefixes",
    type=_PREFIXES,
    default="fixed",
    metavar="fixed|free,...",
    help="Whether what earlier steps wrote stays, or may be edited. Both give two lines for each line.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="Rounds of editing for each chunk. fairseq's max_iter N is N + 1 rounds.",
)
@click.option("--llm", metavar="URL", help="Ask a chat model at this OpenAI-compatible server, instead of --nat.")
@click.option("--llm-model", metavar="NAME", help="The server's name for the model.")
@click.option(
    "--llm-requests", type=click.IntRange(1, 512), default=16, metavar="N", help="How many requests run concurrently."
)
@click.option(
    "--llm-timeout",
    type=options.number(0.01, 86400),
    default="300",
    metavar="SECONDS",
    help="How long to wait for an answer before asking again.",
)
@click.option(
    "--llm-retries",
    type=click.IntRange(0, 1000),
    default=12,
    metavar="N",
    help="How often to ask again after a rate limit, a time-out or a server's error.",
)
@click.option(
    "--llm-option",
    type=options.Value(_parameter, "like max_tokens=4000; model, messages and stream cannot be set"),
    multiple=True,
    metavar="NAME=JSON",
    help="Set a parameter of each request, or remove it with null. May be repeated.",
)
@click.option(
    "--llm-cache",
    type=options.PATH,
    metavar="DIR",
    help="Where answers are kept, so that none is paid for twice. By default ~/.cache/mrtools/answers.",
)
@click.option("--allow-content-changes", is_flag=True, help="Let the model drop and add any word, as the paper does.")
@click.option("--unique", is_flag=True, help="Keep one of each distinct target among a pair's variants.")
@click.option("--trace", is_flag=True, help="Show every step on standard error.")
@options.precision()
@options.device
@options.on_error
@options.neural_threads
def main(files: list[str], llm: str | None, **given: Any) -> None:
    """Refine reordered targets, chunk by chunk, with a Levenshtein model that sees no source past the current chunk.

    Reads the stream of mr-reorder from FILES or standard input; a pair without mr:chunks is one chunk. Only endings,
    particles, connectives and commas change: an edit that drops or adds a content word, a number or a negation is
    undone. Words keep their links and chunks, and what is not edited comes back byte for byte.

    With --llm, a chat model rewrites the chunks, and nothing needs to be trained. A key is read from OPENAI_API_KEY if
    that is set. If an answer is malformed, cut off, in another language, not monotonic or has other content, the draft
    stays and is tagged mr:unrefined.

    \b
    Examples:
      mr-chunk aligned.tsv | mr-reorder --changed | mr-refine | mr-filter-bertscore
      mr-refine --alpha 0.25 --prefix fixed,free --device cuda reordered.tsv
      mr-refine --llm http://localhost:8000/v1 --llm-model NAME reordered.tsv
    """
    chat = {name: given.pop(name) for name in list(given) if name.startswith("llm_")}
    if llm is None:
        _with_levenshtein_model(read_input(files), **given)
    else:
        _with_chat_model(
            read_input(files), llm, given["allow_content_changes"], given["unique"], given["on_error"], **chat
        )


def _with_chat_model(
    batches: Iterable[Batch],
    url: str,
    allow_content_changes: bool,
    unique: bool,
    on_error: Any,
    llm_model: str,
    llm_requests: int,
    llm_timeout: float,
    llm_retries: int,
    llm_option: list[tuple[str, Any]],
    llm_cache: Path | None,
) -> None:
    from mrtools.refine.address import Address

    try:
        address = Address(url)
    except ValueError:  # the URL is not shown, since it may hold a password
        raise click.UsageError(
            "--llm takes a URL like http://localhost:8000/v1; in a password, write / ? # as %2F %3F %23"
        ) from None
    from mrtools.filter.content import changes_content
    from mrtools.refine.answers import AnswerCache
    from mrtools.refine.endpoint import Endpoint
    from mrtools.refine.language_model import LanguageModelRefiner
    from mrtools.refine.prompt import probe
    from mrtools.refine.stage import refine_stream
    from mrtools.stream.block import Rules

    endpoint = Endpoint(address, llm_model, AnswerCache(llm_cache), probe(), dict(llm_option), llm_timeout, llm_retries)
    refiner = LanguageModelRefiner(endpoint, llm_requests, None if allow_content_changes else changes_content)
    rules = Rules("refine", on_error, needs="order")
    tally, used = write_outputs(refine_stream(refiner, batches, rules, unique, requests=llm_requests)), endpoint.counts
    left = {note: tally[f"unrefined:{reason}"] for reason, note in _UNREFINED.items() if tally[f"unrefined:{reason}"]}
    close_with(
        tally,
        f"{tally['changed']:,} of {counted(tally['refined'], 'draft')} changed",
        if_any(sum(left.values()), f"unrefined ({', '.join(map(if_any, left.values(), left))})"),
        f"{used['prompt_tokens']:,} prompt and {used['completion_tokens']:,} completion tokens used"
        f" in {counted(used['requests'], 'request')}",
        if_any(used["unmetered"], "of them without a count of tokens"),
        if_any(used["retries"], "retried"),
        if_any(used["reused"], f"answered from {endpoint.cache.folder}"),
        f"{tally['written']:,} written" * unique,
    )


def _with_levenshtein_model(
    batches: Iterable[Batch],
    nat: Path,
    at: Path,
    alpha: float,
    at_k: float | None,
    prefixes: list[Any],
    rounds: int,
    allow_content_changes: bool,
    unique: bool,
    trace: bool,
    precision: str,
    device: str | None,
    on_error: Any,
    threads: int | None,
) -> None:
    if not alpha and (at_k or options.was_given("at")):
        logger.warning("--at and --at-k have no effect at --alpha 0")
    from mrtools.models import storage
    from mrtools.models.devices import choose_device
    from mrtools.models.input_checks import swap_check
    from mrtools.refine.editor import Editor
    from mrtools.refine.fusion import AutoregressiveFusion
    from mrtools.refine.levenshtein import LevenshteinRefiner
    from mrtools.refine.stage import refine_stream
    from mrtools.stream.block import Rules

    def show(step: str) -> None:
        click.echo(escape_controls(step).encode(), err=True)

    model = storage.load(nat, choose_device(device, threads), ("nat",), precision)
    fusion = AutoregressiveFusion.load(at, model, alpha, at_k, precision) if alpha else None
    refiner = LevenshteinRefiner(
        Editor(model, rounds, fusion), prefixes, show if trace else None, not allow_content_changes
    )
    rules = Rules("refine", on_error, needs="order")
    tally = write_outputs(refine_stream(refiner, batches, rules, unique, swap_check(model.source, model.target)))
    changed = f"{tally['changed']:,} of {counted(tally['refined'], 'draft')} changed"
    edits = f"{counted(refiner.edits['deleted'], 'subword')} deleted and {refiner.edits['inserted']:,} inserted"
    emptied = [f"{tally['emptied']:,} left as they were, since nothing remained"] if tally["emptied"] else []
    close_with(tally, changed, edits, *emptied, *([f"{tally['written']:,} written"] if unique else []))
