"""One HTML page that compares streams. It has no script and loads nothing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from html import escape

import numpy as np

from mrtools.measure.means import Mean
from mrtools.measure.order import Settings, by_length, summarise
from mrtools.runtime.notices import counted, escape_controls
from mrtools.show import plots, svg
from mrtools.show.grid import grids_of
from mrtools.show.profile import FEWEST_LINKS, LARGEST_CHUNK, LONGEST_EXAMPLE, ORDERS, TAU_BINS, Profile
from mrtools.text.subwords import in_whole_words

_USUAL_K = 4  # for the first table
_FEWEST_PAIRS = 5  # in a group of lengths; fewer would draw noise

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Word order</title>
<style>
body { font: 15px/1.4 sans-serif; color: #222; background: white; max-width: 1040px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3em .7em; text-align: right; border-bottom: 1px solid #ddd; white-space: nowrap }
th:first-child { text-align: left }
.key { display: inline-block; width: 1.5em; margin: 0 .4em .25em 0; border-top: 4px }
.legend span { margin-right: 1.2em; display: inline-block }
.legend { position: sticky; top: 0; background: white; padding: .5em 0 }
.row { display: flex; flex-wrap: wrap; gap: 1em 2em; overflow-x: auto }
.text { width: 100% } .text tbody { border-bottom: 1px solid #ddd }
.text th, .text td { border: 0; padding: .15em .7em; text-align: start; vertical-align: top }
.text th { width: 1%; font-weight: normal; color: #555 } .text td { white-space: pre-wrap; overflow-wrap: anywhere }
figure { margin: 0 } figcaption { font-weight: bold } .note { color: #555 }
</style>
<h1>Word order</h1>"""


def page(profiles: Mapping[str, Profile], settings: Settings) -> str:
    parts = [_HEAD, *_table(profiles, settings), *_plots(profiles, settings), *_k_ar_table(profiles, settings)]
    return "\n".join([*parts, *_changes(profiles), *_worst_fits(profiles), *_examples(profiles), "</html>\n"])


def _k_ars(profile: Profile, settings: Settings) -> dict[str, list[float | None]]:
    """k-AR for each k, at the chosen rate and at the literature's."""
    found = {}
    for rate in settings.rate, Fraction(1):
        summary = summarise(profile.order, replace(settings, rate=rate))
        name = "own rate" if rate is None else f"rate {float(rate):.10g}"
        found[name] = [summary[key] for key in settings.k_ar_names]
    return found


def _show(value: float | None, form: str) -> str:
    return "–" if value is None else format(value, form)


def _name(stream: int, name: str) -> str:
    (colour, dashes), shown = plots.style_of(stream), escape(escape_controls(name))
    return f'<i class="key" style="border-top-style: {dashes}; border-color: {colour}"></i>{shown}'


def _seq_reps(profile: Profile) -> list[float | None]:
    return [Mean(*sums).value for sums in profile.repetition.T.tolist()]


def _table(profiles: Mapping[str, Profile], settings: Settings) -> Iterator[str]:
    k = _USUAL_K if _USUAL_K in settings.ks else settings.ks[0]
    yield '<div class="row"><table>'
    for stream, (name, profile) in enumerate(profiles.items()):
        found, (text, changed, chunked) = summarise(profile.order, settings), profile.pairs.tolist()
        margin = None if found["tau_low"] is None else (found["tau_high"] - found["tau_low"]) / 2
        k_ars = _k_ars(profile, replace(settings, ks=(k,)))
        cells = {
            "pairs": f"{found['pairs']:,}",
            "no tau": f"{found['undefined']:,}",
            "tau": _show(found["tau"], ".3f") + ("" if margin is None else f" ± {margin:.3f}"),
            "rho": _show(found["rho"], ".3f"),
            **{f"{k}-AR,<br>{rate}": _show(shares[0], ".1%") for rate, shares in k_ars.items()},
            "unlinked": _show(found["unlinked"], ".1%"),
            "emission rate": _show(found["emission_rate"], ".2f"),
            "seq-rep-1": _show(_seq_reps(profile)[0], ".3f"),
            "chunks a pair": _show(profile.chunk_sizes.sum() / chunked if chunked else None, ".1f"),
            "reordered": _show(changed / text if text else None, ".1%"),
        }
        if not stream:
            yield "<tr><th>stream" + "".join(f"<th>{heading}" for heading in cells)
        yield f"<tr><th>{_name(stream, name)}" + "".join(f"<td>{cell}" for cell in cells.values())
    yield "</table></div>"
    yield (
        '<p class="note">Tau and rho are 1 for the same word order and -1 for the reverse; ± is a 95% interval. '
        "k-AR is the share of target words that wait-k would have to guess. A stream's own rate is its emission rate, "
        "the target words per source word; the literature uses a rate of 1. Reordered pairs differ from their mr:ref."
        f"<br>{settings.signature}</p>"
    )


def _plots(profiles: Mapping[str, Profile], settings: Settings) -> Iterator[str]:
    def percent(counts: np.ndarray) -> list[float | None]:
        return (100 * counts / counts.sum()).tolist() if counts.any() else [None] * len(counts)

    streams = list(profiles.values())
    summaries = [summarise(profile.order, settings) for profile in streams]
    groups = [[g for g in by_length(profile.order, settings) if g["pairs"] >= _FEWEST_PAIRS] for profile in streams]
    k_ars = [_k_ars(profile, settings) for profile in streams]
    # The last group has no upper end to speak of.
    middles = [[min((g["min_length"] + g["max_length"]) / 2, 120) for g in own] for own in groups]
    centres, sizes = (np.arange(TAU_BINS) + 0.5) * 2 / TAU_BINS - 1, range(1, LARGEST_CHUNK + 1)
    figures = {
        "Mean tau": plots.bars("tau", list(profiles), [[s["tau"], s["tau_low"], s["tau_high"]] for s in summaries]),
        "Distribution of tau": plots.lines("tau", "% of pairs", [(centres, percent(p.taus)) for p in streams]),
        "Tau by sentence length": plots.lines(
            "source words", "tau", [(x, [g["tau"] for g in own]) for x, own in zip(middles, groups, strict=True)], False
        ),
        **{
            f"Anticipation, {rate}": plots.lines(
                "k", "k-AR, %", [(settings.ks, 100 * np.array(own[rate], float)) for own in k_ars]
            )
            for rate in k_ars[0]
        },
        "Repetition in the target": plots.lines("n", "seq-rep-n", [(ORDERS, _seq_reps(p)) for p in streams]),
    }
    if any(profile.chunk_sizes.any() for profile in streams):
        shares = [(sizes, percent(profile.chunk_sizes[1:])) for profile in streams]
        figures["Chunk sizes"] = plots.lines(f"source words ({LARGEST_CHUNK}: or more)", "% of chunks", shares)
    legend = "".join(f"<span>{_name(stream, name)}</span>" for stream, name in enumerate(profiles))
    yield f'<section><div class="legend">{legend}</div><div class="row">'
    yield from (f"<figure><figcaption>{caption}</figcaption>{plot}</figure>" for caption, plot in figures.items())
    yield "</div></section>"


def _k_ar_table(profiles: Mapping[str, Profile], settings: Settings) -> Iterator[str]:
    yield '<h2>Anticipation at each k</h2><div class="row"><table>'
    yield "<tr><th>stream<th>at" + "".join(f"<th>{k}-AR" for k in settings.ks)
    for stream, (name, profile) in enumerate(profiles.items()):
        for rate, shares in _k_ars(profile, settings).items():
            yield f"<tr><th>{_name(stream, name)}<td>{rate}" + "".join(f"<td>{_show(share, '.1%')}" for share in shares)
    yield "</table></div>"


def _changes(profiles: Mapping[str, Profile]) -> Iterator[str]:
    if any(profile.sample.entries for profile in profiles.values()):
        yield "<h2>Before and after</h2>"
        yield '<p class="note">Tau cannot show whether a sentence has kept its meaning. Read these to judge.</p>'
    for stream, (name, profile) in enumerate(profiles.items()):
        entries, changed = profile.sample
        if entries:
            yield f"<h3>{_name(stream, name)}: {len(entries)} of {counted(changed, 'changed pair')}, at random</h3>"
            yield from _texts(
                (f"line {number}", _in_words(source=pair.source, before=pair.ref or "", after=pair.target))
                for _, number, pair in sorted(entries, key=lambda entry: entry.number)
            )


def _worst_fits(profiles: Mapping[str, Profile]) -> Iterator[str]:
    if any(profile.worst.entries for profile in profiles.values()):
        yield "<h2>The pairs that fit worst</h2>"
        yield '<p class="note">By mr:fit, from 0 to 1. The two sides may not be translations of each other.</p>'
    for stream, (name, profile) in enumerate(profiles.items()):
        entries, scored = profile.worst
        if entries:
            yield f"<h3>{_name(stream, name)}: {len(entries)} of {counted(scored, 'scored pair')}</h3>"
            yield from _texts(
                (f"line {number}<br>fit {fit:.4f}", _in_words(source=pair.source, target=pair.target))
                for fit, number, pair in entries
            )


def _in_words(**texts: str) -> dict[str, str]:
    return {name: in_whole_words(text) for name, text in texts.items()}


def _texts(pairs: Iterable[tuple[str, dict[str, str]]]) -> Iterator[str]:
    yield '<table class="text">'
    for heading, texts in pairs:
        rows = (f'<th>{label}<td dir="auto">{escape(escape_controls(text))}</td>' for label, text in texts.items())
        yield f'<tbody><tr><th rowspan="{len(texts)}">{heading}' + "<tr>".join(rows)
    yield "</table>"


def _examples(profiles: Mapping[str, Profile]) -> Iterator[str]:
    yield "<h2>The least monotonic pairs</h2>"
    yield f'<p class="note">Of those with at least {FEWEST_LINKS} links and at most {LONGEST_EXAMPLE} words a side.</p>'
    for stream, (name, profile) in enumerate(profiles.items()):
        yield f'<h3>{_name(stream, name)}</h3><div class="row">'
        for tau, number, pair in profile.examples:
            yield f"<figure>{svg.draw([(f'line {number}, tau {tau:.2f}', grids_of(pair, 0))])}</figure>"
        yield "</div>" if profile.examples else "None.</div>"
