"""plan.py GOALS NAME=VALUE...: the study as Make rules on standard output, or the reason why it cannot run.

Each method adds the rules for a file, and returns that file's path. A new stage is a case in `Study.stage`.
"""

import os
import re
import sys
from os.path import dirname
from shlex import quote

from rules import Rules
from variables import RATIO, RECIPES, WHOLE, Refusal, Variables

PYTHON, IN_SHARDS, MIX_IN, EVENLY = (
    quote(str(RECIPES / name)) for name in ("run-python", "in-shards", "mix-in", "evenly.awk")
)
RAW = "mr-cut --raw source,target"
PAPER = dict(re.findall(r"(?m)^(\w+) = (.*)", (RECIPES / "profiles/paper.mk").read_text()))


def evenly(wanted: str, path: str) -> str:
    return f"awk -v wanted={wanted} -v lines=$(wc -l <{path}) -f {EVENLY} {path}"


def below(pairs: str, folder: str, name: str = "pairs.tsv") -> str:
    """What a stage makes of some pairs is in a folder beside them."""
    return f"{dirname(pairs)}/{folder}/{name}"


class Study:
    def __init__(self, variables: Variables) -> None:
        self.given, self.rules, self.out = variables, Rules(variables), variables.out
        self.precision = f"--precision {variables['PRECISION']}"
        self.refine = variables.command("REFINE", "mr-refine", "--nat --prefix --alpha --at --at-k --precision")
        self.scorer = variables.command("SCORER", "mr-filter-bertscore --score-only", "--min --precision")
        self.filter = variables.command("FILTER", "mr-filter-bertscore", "--score-only")
        self.encoder = variables["ENCODER"] and variables.command("ENCODER", "mr-align --encoder", "--save --precision")
        self.pretrained = variables["PRETRAINED"] and variables.command(
            "PRETRAINED", "mr-translate --model", "-k --rate --beam --live --json --policy --precision"
        )
        self.sets = {name.lower(): self.read(name) for name in variables.inputs}
        self.train, self.dev = self.sets["train"], self.sets["dev"]

        aligner = f"{self.out}/aligner"
        learn = f"{evenly('4000000', self.train)} | mr-align --on-error pass --save {aligner} >/dev/null"
        self.aligner = self.rules.add(aligner, [self.train], learn)
        # Beside a pretrained teacher, ours is only what the other models start from, which may be just its vocabulary.
        name, steps = ("vocabulary", "--steps 1") if self.pretrained and not variables["FINE_TUNE"] else ("teacher", "")
        self.teacher = self.trained(f"{self.out}/{name}", "TEACHER", "mr-nmt-train", [self.train], last=steps)
        self.after_checks = [self.teacher]
        start = f"mr-waitk-train --init {dirname(self.teacher)}"
        self.baseline = self.trained(f"{self.out}/baseline", "BASELINE", start, [self.train], self.teacher)
        corpus = self.distilled(self.train) if variables["REFINER_CORPUS"] else self.train
        self.refiner = self.levenshtein("refiner", corpus)

    ### The inputs

    def read(self, name: str) -> str:
        folder, files = f"{self.out}/{name.lower()}", " ".join(map(quote, self.given.inputs[name]))
        command = f"{PYTHON} read_pairs.py {'target,source' if self.given['SWAP'] else 'source,target'} {files}"
        raw = self.rules.check(f"{folder}/raw.tsv", [name, "SWAP"], command, name)
        return self.rules.add(f"{folder}/pairs.tsv", [raw], f"ln -sf raw.tsv {folder}/pairs.tsv")

    def input_checks(self) -> list[str]:
        """The corpus's aligner notices a set whose sides are swapped."""
        checks = []
        for name in (name for name in ("DEV", "TEST") if name in self.given.inputs):
            pairs = self.sets[name.lower()]
            command = f"mr-align --model {self.aligner} {pairs} >/dev/null"
            command += f" && {PYTHON} overlap.py {name} {pairs} {self.train}"
            checks.append(self.rules.check(f"{dirname(pairs)}/warnings", [pairs, self.aligner], command, name))
        if "online" in self.sets:
            both = [self.sets["online"], self.sets["test"]]
            compare = "cmp -s " + " ".join(f"<(cut -f1 {path} | tr -d ' ')" for path in both)
            command = f"@{{ {compare} || {{ echo 'ONLINE must have the sources of TEST' >&2; false; }}; }}"
            checks.append(self.rules.check(f"{self.out}/online/same-sources", both, command, "ONLINE"))
        return checks

    ### Corpora

    def stage(self, pairs: str, previous: str, part: str, k: str, most: str) -> list[str]:
        """The corpora that one part of a system's name makes of `pairs`; of several, the dev set chooses one."""
        match previous:
            case "" if part == "distil":
                return [self.distilled(self.capped(pairs, most))]
            case "" if found := re.fullmatch(f"pseudo(?:-({WHOLE}))?", part):
                k = found[1] or k
                translated = self.translated(self.capped(pairs, most), f"pseudo-{k}", f"-k {k}")
                own_words = " --allow-content-changes --min-fluency 0"  # both tests look for the reference's words
                return [self.kept(translated, options=own_words)]
            case "" | "distil" if found := re.fullmatch(f"align(?:-({WHOLE}))?", part):
                sizes = found[1] or "2/2,2/3,3/2,3/3"
                return [self.capped(self.reordered(pairs, part, f"--min {sizes}", " --changed --unique"), most)]
            case "" | "distil" if found := re.fullmatch(f"fixed(?:-({WHOLE}))?", part):
                size = found[1] or k
                return [self.capped(self.reordered(pairs, f"fixed-{size}", f"--mode fixed --size {size}"), most)]
            case "" | "distil" if found := re.fullmatch(f"(phrase|optimal)(?:-({WHOLE}))?", part):
                mode, k = found[1], found[2] or k
                return [self.capped(self.reordered(pairs, f"{mode}-{k}", f"--mode {mode} -k {k}", " --changed"), most)]
            case "align" | "fixed" | "optimal" | "phrase" if found := re.fullmatch(
                r"(?:nat|at-(0?\.[0-9]+|1))(?:-(fixed|free|both))?", part
            ):
                refined = self.refined(pairs, found[2] or "both", found[1], k)
                return [self.kept(refined, prefix) for prefix in ([""] if found[2] else ["fixed", "free", ""])]
            case "align" | "fixed" if part == "paper":
                return [self.as_in_the_paper(pairs)]
            case "nat" | "at" | "paper" if part == "unmoved":
                command = rf"mr-cut --raw source,ref,skip {pairs} | sed -n 's/\t$//p'"  # less the skipped lines
                return [self.rules.save(below(pairs, part), [pairs], command)]
        return []

    def sharded(self, pairs: str, folder: str, command: str, *needs: str, neural: bool = True) -> str:
        target, start = below(pairs, folder), "LAUNCH=$NEURAL_LAUNCH " * neural + IN_SHARDS
        self.rules.add(target, [pairs, *needs])
        self.rules[target].commands = [f"{start} {target} {quote(command)} {' '.join(self.rules[target].needs)}"]
        return target

    def capped(self, pairs: str, most: str) -> str:
        return self.rules.save(below(pairs, f"cap-{most}"), [pairs], evenly(most, pairs)) if most else pairs

    def translated(self, pairs: str, folder: str, options: str) -> str:
        command, needs = f"mr-translate --model {dirname(self.teacher)}", [self.teacher]
        if self.pretrained:
            command, needs = self.pretrained, []
            if options.startswith("-k"):  # the aligner passes on the corpus's rate
                command, needs = f"mr-align --model {self.aligner} | {command}", [self.aligner]
        command += f" {options} {self.precision}"
        self.after_checks.append(self.sharded(pairs, folder, command, *needs, "PRETRAINED", "PRECISION"))
        return self.after_checks[-1]

    def distilled(self, pairs: str) -> str:
        return self.translated(pairs, "distil", "--beam 5")

    def reordered(self, pairs: str, folder: str, mode: str, options: str = "") -> str:
        """Without its old tags, a distilled target is its own reference."""
        pin = " --no-pin" if self.given["NO_PIN"] else ""
        command = f"{RAW} | mr-align --model {self.aligner} | mr-chunk {mode}{pin} | mr-reorder{options}{pin}"
        return self.sharded(pairs, folder, command, self.aligner, "NO_PIN", neural=False)

    def refined(self, pairs: str, prefix: str, alpha: str | None, k: str) -> str:
        command = f"{self.refine} --nat {dirname(self.refiner)} --prefix {prefix.replace('both', 'fixed,free')}"
        folder, needs = f"refined-{prefix}", [self.refiner, "REFINE", "PRECISION"]
        if alpha:
            model = self.baseline if self.given["FINE_TUNE"] else self.student(self.train, k)
            command += f" --alpha {alpha} --at {dirname(model)} --at-k {k}"
            folder, needs = f"{folder}-{alpha}-{k}", [*needs, model]
        return self.sharded(pairs, folder, f"{command} {self.precision}", *needs)

    def scored(self, pairs: str) -> str:
        return self.sharded(pairs, "scored", f"{self.scorer} {self.precision}", "SCORER", "PRECISION")

    def kept(self, pairs: str, prefix: str = "", options: str = "") -> str:
        scored = self.scored(pairs)
        if not prefix:
            return self.rules.save(below(scored, "kept"), [scored, "FILTER"], f"{self.filter}{options} {scored}")
        command = rf"awk '/\tmr:variant=([^\t]*,)?{prefix}(\t|$)/' {scored} | {self.filter}"
        return self.rules.save(below(scored, f"kept-{prefix}"), [scored, "FILTER"], command)

    def as_in_the_paper(self, pairs: str) -> str:
        """Refined and filtered by the options of paper.mk. The paper names no encoder, so SCORER's is used."""
        distilled = self.distilled(self.capped(self.train, self.given["CANDIDATES"]))
        refiner = self.levenshtein("paper-refiner", distilled, "--noise fairseq --portable")
        command = f"mr-refine {PAPER['REFINE']} --prefix fixed,free --nat {dirname(refiner)} {self.precision}"
        scored = self.scored(self.sharded(pairs, "paper", command, refiner, "PRECISION"))
        return self.rules.save(below(scored, "kept"), [scored], f"mr-filter-bertscore {PAPER['FILTER']} {scored}")

    def mixed(self, pairs: str, ratio: str, origin: str, drafts: str) -> str:
        """`pairs` are what is left of `drafts`, which were made from `origin`."""
        needs = [origin, pairs, drafts] if ratio == "replace" else [self.train, pairs]
        return self.rules.save(below(pairs, f"mix-{ratio}"), needs, " ".join([MIX_IN, ratio, *needs]))

    ### Models

    def levenshtein(self, name: str, corpus: str, last: str = "") -> str:
        start = f"mr-nat-train {'--init' if self.given['FINE_TUNE'] else '--vocab-from'} {dirname(self.teacher)}"
        needs = self.teacher, "REFINER_CORPUS", "FINE_TUNE"
        return self.trained(f"{self.out}/{name}", "REFINER", start, [corpus], *needs, last=last)

    def trained(self, folder: str, variable: str, start: str, corpora: list[str], *needs: str, last: str = "") -> str:
        """The options in `last` override those in the variable."""
        trainer = self.given.command(variable, start, "-o --dev" + " -k --seed" * (variable == "STUDENT"))
        trainer = f"{trainer} {last}".rstrip()
        command = f"{self.given['TRAINER']} {trainer} --dev {self.dev} --overwrite -o {folder} {' '.join(corpora)}"
        return self.rules.add(f"{folder}/config.json", [*corpora, self.dev, *needs, variable], command.lstrip())

    def student(self, added: str, k: str, seed: str = "1") -> str:
        ks = k if k == "inf" else self.given["ONE_MODEL"] or k
        option, model = ("--init", self.baseline) if self.given["FINE_TUNE"] else ("--vocab-from", self.teacher)
        start = f"mr-waitk-train {option} {dirname(model)} -k {ks} --seed {seed}"
        corpora = [added] if added.endswith("/mix-replace/pairs.tsv") else list(dict.fromkeys([self.train, added]))
        return self.trained(f"{dirname(added)}/model-{ks}-{seed}", "STUDENT", start, corpora, model, "FINE_TUNE")

    def candidates(self, system: str, k: str) -> dict[str, str]:
        """The models that a system may use at `k`, each with the corpus that it adds."""
        found = re.fullmatch(rf"(.*?)(?:\+mix-([^+]+))?(?:\+adaptive)?(?:\+seed-(?!1$)({WHOLE}))?", system)
        assert found
        stages, ratio, seed = found[1], found[2], found[3] or "1"
        if stages in ("offline", "full") and not ratio:
            return {self.student(self.train, k, seed): self.train}
        if system == "teacher":
            return {self.teacher: self.train}
        ratio = ratio or self.given["ADDED"]
        # Added pairs are repeated to their share, but a few replacements would be lost in a large corpus.
        most = self.given["REPLACED" if ratio == "replace" else "CANDIDATES"]
        corpora, previous, origin, drafts = [self.train], "", self.train, self.train
        for part in stages.split("+"):
            corpus_k = self.given["ONE_K"] if self.given["ONE_MODEL"] else k
            corpora = [made for pairs in corpora for made in self.stage(pairs, previous, part, corpus_k, most)]
            if previous in ("", "distil") and corpora:
                origin, drafts = drafts, corpora[0]
            previous = part.partition("-")[0]
        if not corpora or not re.fullmatch(RATIO, ratio):
            raise Refusal(f"SYSTEMS: no such system: {system}; docs/recipes.md has the parts, in their order")
        return {self.student(self.mixed(pairs, ratio, origin, drafts), k, seed): pairs for pairs in corpora}

    def choice(self, point: str, models: list[str], k: str) -> str:
        """The first of the best on the dev set, as a path within OUT."""
        names = [os.path.relpath(dirname(model), self.out) for model in models]
        needs = [*models, "CANDIDATES", "REPLACED", "ADDED", "ONE_MODEL", "ONE_K"]
        if len(models) == 1:
            return self.rules.save(f"{point}/choice", needs, f"echo {names[0]}")
        for model in models:
            score = f"mr-translate --model {dirname(model)} -k {k} {self.dev} | mr-score"
            score += """ | awk '$1 == "bleu" { print $2 }'"""
            needs.append(self.rules.save(f"{dirname(model)}/{k}.bleu", [model], score))
        scores = f"for model in {' '.join(names)}; do echo $(<{self.out}/$model/{k}.bleu) $model; done"
        best = "LC_ALL=C sort -s -k1,1gr | awk 'NR == 1 { print $2 }'"
        return self.rules.save(f"{point}/choice", needs, f"{scores} | {best}")

    ### Measures

    def scores(self, point: str, choice: str, k: str, parts: list[str]) -> str:
        split, needs = self.given["SPLIT"], [choice, "LENGTH"]
        options = f"--model {self.out}/$(<{choice}) " + ("--beam 5" if parts == ["teacher"] else f"-k {k}")
        options += " --policy adaptive" * ("adaptive" in parts)
        if self.given["LENGTH"] and k != "inf":
            tune = f"{PYTHON} tune_length.py {self.dev} {self.given['LENGTH']} --on {self.sets[split]} {options}"
            needs.append(self.rules.save(f"{point}/{split}.bias", [*needs, self.dev, self.sets[split]], tune))
            options += f" --length-bias $(<{needs[-1]})"
        translate = f"mr-translate {options} {self.sets[split]}"
        output = self.rules.save(f"{point}/{split}.tsv", [*needs, self.sets[split]], translate)
        return self.rules.save(f"{point}/{split}.json", [output], f"mr-score --json {output}")

    def links(self, target: str, pairs: str, *needs: str) -> str:
        command = f"{pairs} | {self.encoder} {self.precision}"
        return self.rules.save(target, [*needs, "ENCODER", "PRECISION", "MEASURED"], command)

    def output_order(self, folder: str, ks: list[str]) -> list[str]:
        """All of a system's outputs are aligned in one run, and sorted by source, which is then encoded once."""
        split = self.given["SPLIT"]
        sample = rf'{evenly(self.given["MEASURED"], f"{folder}/$k/{split}.tsv")} | {RAW} | sed "s/$/\t\tmr:k=$k/"'
        pairs = f"for k in {' '.join(ks)}; do {sample}; done | LC_ALL=C sort"
        links = self.links(f"{folder}/{split}.links", pairs, *(f"{folder}/{k}/{split}.tsv" for k in ks), "KS")
        commands = {k: rf"awk '/\tmr:k={k}(\t|$)/' {links} | mr-tau --json" for k in ks}
        return [self.rules.save(f"{folder}/{k}/{split}.tau.json", [links], commands[k]) for k in ks]

    def corpus_measures(self, pairs: str) -> str:
        """Three objects: the word order at a rate of 1 and at the text's own, and the repetition."""
        links = self.links(f"{dirname(pairs)}/sample.links", f"{evenly(self.given['MEASURED'], pairs)} | {RAW}", pairs)
        tau = f"mr-tau --json -k {','.join(self.given.ks)} {links}"
        command = f"{{ {tau} --rate 1; {tau} --rate auto; mr-seqrep --json {pairs}; }}"
        return self.rules.save(f"{dirname(pairs)}/measures.jsonl", [links, pairs, "KS"], command)

    ### The whole

    def add_goals(self, checks: list[str]) -> list[str]:
        """Returns the report's files, which `results` writes anew each time."""
        points, corpora, measures = list[str](), list[str](), list[str]()
        for system in dict.fromkeys(["offline", *self.given["SYSTEMS"].split()]):
            folder, parts = f"{self.out}/systems/{system}", system.split("+")
            ks = ["inf"] if parts[0] in ("full", "teacher") else self.given.ks
            if ks == ["inf"] and "adaptive" in parts:
                raise Refusal(f"SYSTEMS: {system} reads the whole sentence first, so it has no policy")
            for k in ks:
                models = self.candidates(system, k)
                points.append(point := f"{folder}/{k}")
                corpora += models.values()
                measures.append(self.scores(point, self.choice(point, list(models), k), k, parts))
            measures += self.output_order(folder, ks) if self.encoder else []
        measures += map(self.corpus_measures, corpora) if self.encoder else []
        flags = {
            f"--aligner {self.aligner}": True,
            f"--encoder={quote(self.given['SIMILARITY'])}": self.given["SIMILARITY"],
            "--order": self.encoder,
            "--online": "online" in self.sets,
            "--smoke": self.given["PROFILE"] == "smoke",
        }
        split, options = self.given["SPLIT"], [flag for flag, wanted in flags.items() if wanted]
        files = [f"{self.out}/{split}/{name}" for name in ("results.md", "quality-latency.svg")]
        report = " ".join([f"@{PYTHON} report.py", self.out, split, *points, *options])
        self.rules.add("corpora", corpora)
        self.rules.add("translations", measures)
        needs = [*self.rules.records, *checks, self.aligner, *measures]
        self.rules.add("results", needs, *map(self.rules.claim, files), report, f"@cat {files[0]}")
        return files

    def check_first(self, checks: list[str], goals: list[str]) -> None:
        """Options are tried before anything is recorded, which downloads the encoders; inputs before any training."""
        needed = self.rules.needed_for(goals)
        line = r"a\tb\t\tmr:ref=c"
        trials = {"ENCODER": f"{self.encoder} </dev/null", "FILTER": rf"{self.filter} <<<$'{line}\tmr:bertscore=1'"}
        if any(target.endswith("/scored/pairs.tsv") for target in needed):
            trials["SCORER"] = f"{self.scorer} <<<$'{line}'"
        if self.pretrained:
            trials["PRETRAINED"] = f"{self.pretrained} <<<a"
        new = [record for record in self.rules.records if not os.path.exists(record)]
        due = [f"{trial} >/dev/null" for name, trial in trials.items() if self.rules.record(name) in needed & {*new}]
        if due:
            self.rules.add("trials", [], *due)
            for record in new:
                self.rules[record].after = ["trials"]
        self.rules[self.aligner].after = [pairs for pairs in self.sets.values() if "results" in needed]
        for target in self.after_checks:
            self.rules[target].after = checks if "results" in needed else checks[:1]  # the dev set's


def plan(goals: list[str], variables: Variables) -> list[str]:
    study = Study(variables)
    checks = study.input_checks()
    report = study.add_goals(checks)
    study.check_first(checks, goals or ["results"])
    study.rules.check_files(*report)
    study.rules.check_records()
    # Every other model waits for the teacher, so it gets all the cores.
    return [".DEFAULT_GOAL = results", f"{study.teacher}: private jobs = 1", *study.rules.lines()]


if __name__ == "__main__":
    try:
        lines, status = plan(sys.argv[1].split(), Variables(dict(item.split("=", 1) for item in sys.argv[2:]))), 0
    except (Refusal, OSError) as refusal:
        lines, status = [str(refusal)], 2
    sys.stdout.buffer.write(os.fsencode("\n".join(lines)))
    sys.exit(status)
