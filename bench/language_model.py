"""How busy mr-refine --llm keeps a server (docs/language-models.md)."""

import shutil
import time
from pathlib import Path
from shlex import quote
from typing import Any

from harness import row, run, table
from mock_server import MockServer, Reply, with_commas

REQUESTS, SECONDS = 32, 0.2


def language_model(data: Path) -> None:
    title = f"{REQUESTS} requests at once, to a mock that takes {SECONDS} s and edits most drafts"
    table(title, "corpus", "drafts", "a second, first request to last answer", "with start-up", "from the cache", "MB")
    times: list[float] = []

    def respond(request: dict[str, Any]) -> Reply:
        times.append(time.perf_counter())
        time.sleep(SECONDS)
        return with_commas(request)

    with MockServer(respond) as server:
        for corpus, drafts in ("enko-pydocs", 1000), ("enko-pydocs", 10_000), ("enja-kyoto", 5000):
            pairs = f"<(zcat {quote(str(data / corpus))}/train.tsv.gz | awk '!seen[$0]++' | head -n 30000)"
            run(f"mr-align {pairs} | mr-chunk | mr-reorder --changed | sed -n 1,{drafts}p >drafts.tsv")
            shutil.rmtree("answers", ignore_errors=True)
            times.clear()
            options = f"--llm {server.url} --llm-model mock --llm-requests {REQUESTS} --llm-cache answers"
            first, again = (run(f"mr-refine {options} drafts.tsv >refined.tsv") for _ in range(2))
            rates = (len(times) / own for own in (times[-1] + SECONDS - times[0], first.seconds, again.seconds))
            row([f"`{corpus}`", f"{len(times):,}", *(f"{rate:,.0f}" for rate in rates), f"{first.megabytes:.0f}"])
