from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mrtools.cli.command import Filter
from mrtools.cli.options import PATH
from mrtools.runtime.notices import logger

_PARTS = {"dict": "dictionary", "spm": "SentencePiece model", "bpe": "subword-nmt codes"}


def _side_files(command: Callable[..., None]) -> Callable[..., None]:
    for side in "target", "source":
        for part, what in reversed(_PARTS.items()):
            command = click.option(f"--{side}-{part}", type=PATH, metavar="FILE", help=f"import: the {side}'s {what}.")(
                command
            )
    return command


@click.command("mr-fairseq", Filter, short_help="import and export fairseq checkpoints")
@click.argument("action", type=click.Choice(["import", "export"]))
@click.argument("path", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="DIR", help="The folder to write.")
@click.option("--overwrite", is_flag=True, help="Replace a model that mrtools wrote in DIR.")
@click.option("--data", type=PATH, metavar="DIR", help="import: where the dictionaries are. By default beside PATH.")
@_side_files
@click.option(
    "--ignore", multiple=True, metavar="OPTION", help="import: an unknown option that is not about the network."
)
def main(
    action: str, path: Path, output: Path, overwrite: bool, data: Path | None, ignore: list[str], **files: Any
) -> None:
    """Import the fairseq checkpoint PATH as a model, or export the model in the folder PATH to fairseq.

    The architectures are transformer and levenshtein_transformer. An option that changes the network in a way that
    ours cannot follow is refused by name, and no code in a checkpoint is run.

    Export writes model.pt, dict.src.txt, dict.tgt.txt and the subword models, as spm.LANG.model or codes.LANG; import
    finds files named like these by itself.

    \b
    Examples:
      mr-fairseq import checkpoint_best.pt --data data-bin --source-bpe codes --target-bpe codes -o models/nmt
      mr-fairseq export models/nmt -o exported
    """
    if action == "export" and (data or ignore or any(files.values())):
        raise click.UsageError("export takes only -o and --overwrite")
    if any(files[f"{side}_spm"] and files[f"{side}_bpe"] for side in ("source", "target")):
        raise click.UsageError("a side has either a SentencePiece model or BPE codes")
    from mrtools.models import storage
    from mrtools.models.fairseq.files import SideFiles, export_model, import_model

    if action == "import":
        source, target = (SideFiles(*(files[f"{side}_{part}"] for part in _PARTS)) for side in ("source", "target"))
        storage.save(model := import_model(path, data or path.parent, source, target, ignore), output, overwrite)
    else:
        export_model(model := storage.load(path, kinds=("nmt", "nat", "waitk")), output, overwrite)
    logger.warning(f"{action}ed a model like mr-{model.kind}-train's to {output}")
