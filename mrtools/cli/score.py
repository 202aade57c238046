import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import click

from mrtools.cli import options
from mrtools.cli.command import Filter
from mrtools.cli.pipes import close_with, if_any, read_input
from mrtools.cli.summary import write_rows, write_summary
from mrtools.runtime.atomic import replacing
from mrtools.show.paths import check_plot, name_streams

_LATENCIES = "al", "laal", "yaal", "ap", "dal"
_QUALITIES = "bleu", "chrf", "length_ratio", "hallucination", "similarity"


def _keys(choices: tuple[str, ...]) -> options.CommaList:
    return options.CommaList(lambda text: choices[choices.index(text.lower())], f"one of {', '.join(choices)}")


def _language(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}", text):
        raise ValueError
    return text.lower()


@click.command("mr-score", Filter, short_help="score translations: BLEU, chrF and latency")
@click.argument("files", nargs=-1, type=options.FILE, metavar="[[NAME=]FILE]...")
@click.option(
    "--lang",
    type=options.Value(_language, "the code of the target language alone, like ja"),
    metavar="CODE",
    help="ja, ko and zh have tokenisers of their own. By default the references' script decides.",
)
@click.option(
    "--ref",
    "refs",
    type=options.FILE,
    multiple=True,
    metavar="FILE",
    help="References, instead of mr:ref. Repeat it for several, or put tabs between them. Of pairs, the targets count.",
)
@click.option(
    "--baseline",
    type=options.FILE,
    metavar="FILE",
    help="Another system's output: give the gain over it, by paired bootstrap.",
)
@click.option(
    "--latency-unit",
    "unit",
    type=click.Choice(["word", "char"]),
    help="What has a delay in the translation. By default a word, or the unit of SimulEval's log.",
)
@click.option(
    "--aligner", type=options.PATH, metavar="FILE", help="Give the hallucination rate, by the links of a saved aligner."
)
@click.option(
    "--encoder",
    metavar="NAME",
    help="Give the similarity in meaning to the source, by a multilingual model of sentence-transformers.",
)
@options.device
@options.neural_threads
@click.option("--plot", type=options.PATH, metavar="FILE", help="Draw quality against latency, as .svg, .pdf or .png.")
@click.option(
    "--plot-x",
    "xs",
    type=_keys(_LATENCIES),
    default="laal,dal",
    metavar="KEY,...",
    help=f"The plot's latencies, from {', '.join(_LATENCIES)}.",
)
@click.option(
    "--plot-y",
    "ys",
    type=_keys(_QUALITIES),
    default="bleu",
    metavar="KEY,...",
    help=f"The plot's measures, from {', '.join(_QUALITIES)}.",
)
@click.option(
    "--log",
    type=options.PATH,
    metavar="FILE",
    help="Write SimulEval's instances.log. With several rows, {} in FILE stands for the row's name.",
)
@options.as_json
@options.on_error
def main(
    files: list[str],
    lang: str | None,
    refs: list[str],
    baseline: str | None,
    unit: str | None,
    aligner: Path | None,
    encoder: str | None,
    device: str | None,
    threads: int | None,
    plot: Path | None,
    xs: list[str],
    ys: list[str],
    log: Path | None,
    as_json: bool,
    on_error: str,
) -> None:
    """Score translations: sacreBLEU's BLEU and chrF, and the latencies AL, LAAL, YAAL, AP and DAL in source words.

    Reads the output of mr-translate or SimulEval's instances.log from each FILE or from standard input. With --ref it
    also reads translations as plain text. Subwords are joined and the text is put in Unicode's NFC first. An empty
    translation is scored like any other. _low and _high are the ends of a 95% bootstrap interval.

    Each FILE is a system, and is named after its file unless you give a NAME. Several systems, or several values of
    mr:variant, give a table with a row for each. To score several files as one test set, join them with cat.

    Two measures compare a translation with its source, so they do not punish a monotonic word order. The hallucination
    rate is the share of its words without a link; it needs --aligner, or links in column 3. The similarity needs
    --encoder. _ref is the value of the references themselves.

    \b
    Examples:
      paste test.en test.ko | mr-translate -k 6 | mr-score --lang ko
      mr-translate -k 2,4,6,8 test.tsv | mr-score --plot curve.svg
      mr-score --plot curves.pdf before=offline.tsv after=monotonic.tsv
      mr-score --baseline offline.tsv --json monotonic.tsv
      mr-score --aligner train.aligner --encoder sentence-transformers/LaBSE output.tsv
      mr-score --ref first.de --ref second.de output.de
    """
    try:
        paths = name_streams(files or ["-"])
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    if [*paths.values(), *refs, baseline].count("-") > 1:
        raise click.UsageError("standard input can be read only once")
    if plot and plot.suffix.lower() not in (".svg", ".pdf", ".png"):
        raise click.UsageError("--plot needs a file name that ends in .svg, .pdf or .png")
    if not plot and (options.was_given("xs") or options.was_given("ys")):
        raise click.UsageError("--plot-x and --plot-y need --plot")
    if plot and log and plot.resolve() == log.resolve():
        raise click.UsageError("--plot and --log name the same file")
    if encoder is None and (device or threads):
        raise click.UsageError("--device and --threads need --encoder")
    if log == Path("-"):
        raise click.UsageError("--log needs a file name: standard output is for the scores")
    outputs = [read_input([path]) for path in (*paths.values(), baseline) if path is not None]
    references = [read_input([path]) for path in refs]
    if plot:
        check_plot(plot)
    from mrtools.measure.adequacy import load_judges
    from mrtools.measure.instances import format_log, log_paths
    from mrtools.measure.summary import compare, main_columns
    from mrtools.measure.system import read_systems

    read = read_systems(outputs, references, on_error)
    systems = [replace(own, name=name).in_unit(unit) for name, part in zip(paths, read, strict=False) for own in part]
    names = [(system.name, system.variant) for system in systems]
    logs = log_paths(log, names) if log else []
    rows = compare(systems, lang, [] if baseline is None else read[-1], load_judges(aligner, encoder, device, threads))
    written = {
        path: format_log(own.sentences, own.timings, *own.texts()) for path, own in zip(logs, systems, strict=False)
    }
    if plot:
        from mrtools.show.curves import plot_rows

        written[plot] = plot_rows(rows, names, xs, ys, plot.suffix.lower()[1:])
    for path, data in written.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(data)
    if rows[1:]:
        write_rows(rows, main_columns(rows), as_json)
    else:
        write_summary(rows[0], as_json, decimals=3)
    lines = sum(system.lines for system in systems)
    left_out = lines - sum(len(system.hypotheses) for system in systems)
    close_with(Counter(read=lines), if_any(left_out, "blank or malformed, and left out"))
