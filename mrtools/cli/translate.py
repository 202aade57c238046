from collections.abc import Iterable
from fractions import Fraction
from math import inf
from pathlib import Path
from typing import Any

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.live import run_live
from mrtools.cli.pipes import close_with, counted, open_input, read_input, write_outputs
from mrtools.models.hub import is_pretrained
from mrtools.stream.files import Batch


def _bias(text: str) -> float:
    if not abs(bias := float(text)) <= 20:
        raise ValueError
    return bias


@click.command("mr-translate", Filter, short_help="translate, simultaneously or by whole sentences")
@options.files
@click.option(
    "--model",
    "folder",
    type=options.PATH,
    metavar="DIR|NAME",
    help="A model of ours, or a pretrained one. By default models/waitk, or with --beam models/nmt; "
    "if only one is there, that one.",
)
@click.option(
    "--languages",
    type=options.CommaList(str, "a code"),
    metavar="[SOURCE,]TARGET",
    help="A pretrained model's own codes, such as en,de or eng_Latn,kor_Hang.",
)
@click.option(
    "-k",
    "ks",
    type=options.KS_OR_INF,
    metavar="K,K-K,inf",
    help="The source words to wait for, or subwords if the model counts those. By default the model's.",
)
@click.option("--rate", type=options.RATE, metavar="R", help="Target words per source word. By default the model's.")
@click.option(
    "--policy",
    type=click.Choice(["wait-k", "adaptive"]),
    default="wait-k",
    help="When to write. adaptive waits longer where that helps, and a larger k makes it wait more.",
)
@click.option("--beam", type=click.IntRange(1, 100), default=1, metavar="N", help="Above 1, search whole sentences.")
@click.option(
    "--length-bias",
    type=options.Value(_bias, "a number from -20 to 20"),
    default="0",
    metavar="X",
    help="Above 0, write longer translations; below 0, shorter ones. Choose it on a dev set.",
)
@click.option("--live", is_flag=True, help="Read words as they come, and print each translated word at once.")
@click.option("--json", "as_json", is_flag=True, help="With --live, print each read and write as a line of JSON.")
@options.precision(int8=True, auto="int8 on a CPU, else bfloat16 where that is faster")
@options.device
@options.on_error
@options.neural_threads
def main(
    files: list[str],
    folder: Path | None,
    languages: list[str] | None,
    ks: list[float] | None,
    rate: Fraction | None,
    policy: Any,
    beam: int,
    length_bias: float,
    live: bool,
    as_json: bool,
    precision: str,
    device: str | None,
    on_error: Any,
    threads: int | None,
) -> None:
    """Translate column 1, simultaneously or by whole sentences.

    Reads raw text or the stream from FILES or standard input, and writes the translation in column 2. What was there
    moves to mr:ref, as the reference for mr-score. For each word of the translation, mr:delays has the number of source
    words that had been read when it was complete.

    Several values of k give as many adjacent lines for each line, labelled in mr:variant. With --live, the input is
    read word by word, a newline ends a sentence, and the output is plain text.

    With -k, a model of mr-nmt-train does test-time wait-k: it takes each prefix of the source for a sentence. So does
    a pretrained OPUS-MT, M2M-100, NLLB or T5 model, from a folder or the Hugging Face hub. By default its k is inf, and
    its rate is mr:rate, or 1.

    \b
    Examples:
      paste test.en test.ja | mr-translate -k 4 | mr-score
      mr-translate -k 2,4,6,8 test.tsv | mr-score --plot curve.svg
      mr-translate --live -k 3 --policy adaptive
      mr-translate --model models/nmt --beam 5 --precision auto train.tsv | cut -f1,2 > distilled.tsv
      mr-translate --model google-t5/t5-small --languages en,de --beam 5 train.tsv
    """
    if beam > 1 and (rate or ks not in (None, [inf])):
        raise click.UsageError("--beam reads the whole sentence first, so it takes neither -k nor --rate")
    if rate and ks == [inf]:
        raise click.UsageError("-k inf reads the whole sentence first, so it takes no --rate")
    if live and (beam > 1 or len(ks or ()) > 1):
        raise click.UsageError("--live writes one translation as it reads, so it takes one k and no --beam")
    if policy == "adaptive" and (beam > 1 or ks == [inf]):
        raise click.UsageError("--beam and -k inf read the whole sentence first, so they take no --policy")
    if length_bias and beam > 1:
        raise click.UsageError("--length-bias is for greedy search, so it takes no --beam")
    if as_json and not live:
        raise click.UsageError("--json prints the events of --live; give that too")
    if languages and (len(languages) > 2 or not folder):
        raise click.UsageError("--languages takes one or two codes, and needs the --model that they belong to")
    if pretrained := folder and (is_pretrained(folder) or (languages and not folder.exists())):
        if live:
            raise click.UsageError(
                "--live needs a model of ours; a pretrained one translates whole lines, also with -k"
            )
        if precision == "int8":
            raise click.UsageError("--precision int8 needs a model of ours; give auto for a pretrained one")
        if policy == "adaptive":
            raise click.UsageError("--policy adaptive needs a model of mr-waitk-train")
        if length_bias:
            raise click.UsageError("--length-bias needs a model of ours")
        if rate and not ks:
            raise click.UsageError("without -k, a pretrained model reads the whole sentence first, and takes no --rate")
    elif languages:
        raise click.UsageError("--languages is for a pretrained model; a model of ours has only one pair of languages")
    opened, batches = open_input(files), read_input(files)
    if pretrained:
        _with_pretrained_model(
            batches, str(folder), languages or [], ks, rate, beam, precision, device, on_error, threads
        )
        return
    from mrtools.decode.stage import translate_stream
    from mrtools.decode.translator import Translator, load_model
    from mrtools.models.devices import choose_device
    from mrtools.models.input_checks import swap_check
    from mrtools.stream.block import Rules

    kinds: Any = ("nmt", "waitk") if beam > 1 else ("waitk", "nmt")
    usual = [Path("models", kind) for kind in kinds]
    folder = folder or next((path for path in usual if path.is_dir()), usual[0])
    model = load_model(folder, choose_device(device, threads), kinds, precision)
    waits = [None] if beam > 1 else [model.choose_k(k) for k in ks] if ks else [model.k]
    translators = {f"k={k or 'inf'}": Translator(model, k, beam, rate, policy, length_bias) for k in waits}
    if live:
        tally = run_live(next(iter(translators.values())), opened, as_json, stop=on_error == "stop")
    else:
        rules, swaps = Rules("translate", on_error, bare="sentence"), swap_check(model.source, model.target, sides=1)
        tally = write_outputs(translate_stream(translators, batches, rules, swaps))
    close_with(tally, f"{counted(tally['words'], 'word')} written by {folder} at {', '.join(translators)}")


def _with_pretrained_model(
    batches: Iterable[Batch],
    name: str,
    languages: list[str],
    ks: list[float] | None,
    rate: Fraction | None,
    beam: int,
    precision: str,
    device: str | None,
    on_error: Any,
    threads: int | None,
) -> None:
    from mrtools.decode.pretrained import PretrainedTranslator
    from mrtools.decode.stage import translate_stream
    from mrtools.models.devices import choose_device
    from mrtools.models.pretrained_translation import TranslationModel
    from mrtools.stream.block import Rules

    model = TranslationModel(name, languages, choose_device(device, threads), precision)
    translators = {f"k={k}": PretrainedTranslator(model, None if k == inf else int(k), beam, rate) for k in ks or [inf]}
    tally = write_outputs(translate_stream(translators, batches, Rules("translate", on_error, bare="sentence")))
    close_with(tally, f"{counted(tally['words'], 'word')} written by {name} at {', '.join(translators)}")
