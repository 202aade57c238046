"""Plain Make rules, and the checks that keep them from overwriting a file of the user's or mixing two studies."""

import os
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from variables import Refusal, Variables


@dataclass
class Rule:
    needs: list[str]
    commands: list[str]
    after: list[str] = field(default_factory=list)  # made first, but a newer one does not make the target stale


class Rules(dict[str, Rule]):
    """By target. Every target in OUT is a file, and every other one is phony."""

    def __init__(self, variables: Variables) -> None:
        super().__init__()
        self.out, self._variables = variables.out, variables
        self._journal = f"{self.out}/written-by-recipe"
        self.records = [
            self.save(self.record(name), [], f"@printf '%s\\n' {shlex.quote(value)}")
            for name, value in variables.records().items()
        ]

    def record(self, name: str) -> str:
        """The file that holds a variable's value. What depends on the variable needs this file."""
        return f"{self.out}/settings/{name}"

    def add(self, target: str, needs: Iterable[str], *commands: str) -> str:
        """A need in capitals is a variable."""
        files = [need if "/" in need else self.record(need) for need in needs]
        self[target] = Rule(list(dict.fromkeys(files)), list(commands))
        return target

    def save(self, target: str, needs: Iterable[str], command: str) -> str:
        """The output gets its name only once it is whole, since a Make that is killed cleans nothing up."""
        return self.add(target, needs, f"{command} >{target}.part && mv {target}.part {target}")

    def check(self, target: str, needs: Iterable[str], command: str, variable: str) -> str:
        """Like `save`, but if the command fails, the input in `variable` is forgotten: a corrected one may follow."""
        self[self.save(target, needs, command)].commands[0] += f" || {{ rm {self.record(variable)}; exit 1; }}"
        return target

    def claim(self, path: str) -> str:
        """The command that makes a file's folder and notes that the file is ours."""
        return f"@mkdir -p {os.path.dirname(path)} && echo {path.removeprefix(self.out + '/')} >>{self._journal}"

    def needed_for(self, goals: Iterable[str]) -> set[str]:
        found, waiting = set(), list(goals)
        while waiting:
            if (target := waiting.pop()) in self and target not in found:
                found.add(target)
                waiting += self[target].needs + self[target].after
        return found

    def lines(self) -> Iterator[str]:
        for target, rule in self.items():
            yield " ".join([f"{target}:", *rule.needs, *(["|", *rule.after] if rule.after else [])])
            if "/" in target:
                yield f"\t{self.claim(target)}"
            yield from ("\t" + command.replace("$", "$$") for command in rule.commands)
        yield " ".join([".PHONY:", *(target for target in self if "/" not in target)])

    def check_files(self, *others: str) -> None:
        """Refuse an OUT in which a target, or one of the `others` that rules write, is not ours to replace."""
        journal = Path(self._journal)
        if not journal.exists() and all(os.path.isfile(self.record(name)) for name in ("TRAIN", "SWAP")):
            raise Refusal(
                f"{self.out} was made by mrtools 0.3.0, from tokenised text, and its scores cannot be compared with "
                "new ones. It is left as it is, and its models still work. Choose another OUT, or finish it with 0.3.0"
            )
        written = {f"{self.out}/{name}" for name in journal.read_text().split()} if journal.exists() else set()
        inputs = {os.path.realpath(path): name for name, paths in self._variables.inputs.items() for path in paths}
        for target in (target for target in (*self, *others) if "/" in target):
            run = target.replace("/config.json", "/training/checkpoint.safetensors")  # which --overwrite replaces
            for path in filter(os.path.lexists, (target, f"{target}.part", f"{target}.shards", run)):
                if target not in written:
                    raise Refusal(f"the recipe would overwrite {path}, which it did not write; choose another OUT")
                if name := inputs.get(os.path.realpath(path)):
                    raise Refusal(f"the recipe would overwrite {path}, which is {name}; choose another OUT")

    def check_records(self) -> None:
        """Going on would report old results under new settings, and starting again unasked could cost weeks."""
        for name, value in self._variables.records().items():
            record = Path(self.record(name))
            if record.exists() and (recorded := os.fsdecode(record.read_bytes()).removesuffix("\n")) != value:
                raise Refusal(
                    f'{self.out} was made with another {name}, "{recorded}". Give that, or another OUT; '
                    f"or, to redo what depends on it: rm {record}"
                )
