"""The training commands: killed, shared between processes, fine-tuned, and given odd corpora."""

import errno
import fcntl
import json
import os
import re
import shutil
import socket
import subprocess
import time
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from unittest.mock import Mock

import click
import pytest
import sacrebleu
import torch
from sample import sample
from support import ENVIRONMENT, FIXTURES, refusal, shell

from mrtools.cli import nat_train, nmt_train, waitk_train
from mrtools.errors import DataError
from mrtools.models import storage
from mrtools.stream.block import Rules
from mrtools.stream.files import Batch
from mrtools.train import loop
from mrtools.train.corpus import read_corpus
from mrtools.train.distributed import Distributed
from mrtools.train.run import Request, train

SHORT = "mr-waitk-train --size tiny --batch-tokens 200 --dropout 0.1"


def run(folder, lines, dev=None, **choices):
    request = replace(Request("waitk", folder, size="tiny", ks=(2, None), steps=6, batch_tokens=200), **choices)
    batches = [[Batch("test", 1, "".join(own).encode())] if own is not None else None for own in (lines, dev)]
    return train(request, *batches, Distributed(torch.device("cpu")))


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


def network(folder):
    """The weights without the policy's head, which only a finished model has."""
    return storage.to_bytes(storage.load(folder).network.state_dict())


def log(folder):
    entries = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    return [{name: value for name, value in entry.items() if name != "seconds"} for entry in entries]


def test_a_killed_run_resumes_to_the_same_weights(toy, tmp_path):
    command = f"{SHORT} --steps 120 --validate-every 20 --patience 9 {toy.folder}/train.tsv"
    shell(f"{command} -o whole", cwd=tmp_path)
    process = subprocess.Popen([*command.split(), "-o", "broken"], env=ENVIRONMENT, cwd=tmp_path)
    while not (tmp_path / "broken/training/checkpoint.safetensors").exists():
        assert process.poll() is None
        time.sleep(0.01)
    with pytest.raises(DataError, match="another run"):
        run(tmp_path / "broken", toy.lines)
    process.kill()
    process.wait()
    with pytest.raises(DataError, match="has not finished"):
        storage.load(tmp_path / "broken")
    assert "resuming at step" in shell(f"{command} -o broken", cwd=tmp_path).messages[0]
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")
    assert log(tmp_path / "broken") == log(tmp_path / "whole")
    assert sorted(os.listdir(tmp_path / "broken")) == [
        "config.json",
        "log.jsonl",
        "source.spm",
        "target.spm",
        "weights.safetensors",
    ]


def test_a_stop_at_any_change_to_the_folder_loses_no_model(toy, tmp_path, monkeypatch):
    lines, choices = toy.lines[:50], {"steps": 2, "validate_every": 1, "dropout": 0.1}
    run(tmp_path / "new", lines, **choices)
    run(tmp_path / "old", lines[:30], steps=1)
    for last in range(100):
        folder, changes = tmp_path / str(last), iter(range(last))
        storage.save(storage.load(tmp_path / "old"), folder)

        def stopping(action, changes=changes):
            def act(path, *args, **options):
                if (args or not path.name.endswith(".tmp")) and next(changes, None) is None:
                    raise KeyboardInterrupt
                return action(path, *args, **options)

            return act

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", stopping(Path.replace))
            patch.setattr(Path, "unlink", stopping(Path.unlink))
            try:
                run(folder, lines, overwrite=True, **choices)
                break
            except KeyboardInterrupt:
                pass
        whole = [own for own in (folder, folder / "training") if (own / "config.json").exists()]
        assert network(whole[0]) in (network(tmp_path / "old"), network(tmp_path / "new"))
        run(folder, lines, overwrite=True, **choices)
        assert weights(folder) == weights(tmp_path / "new")
    assert 15 < last < 99


def test_nothing_is_overwritten_unasked(toy, tmp_path, monkeypatch):
    run(tmp_path, toy.lines[:50])
    before = weights(tmp_path)
    assert "holds a finished model" in refusal(f"{SHORT} -o {tmp_path}", toy.lines[0])
    with pytest.raises(DataError, match="no pairs"):
        run(tmp_path, ["\n"], overwrite=True)
    assert weights(tmp_path) == before
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(28, "No space left on device")))
    with pytest.raises(DataError, match="No space left"):
        run(tmp_path, toy.lines[:60], overwrite=True)
    assert weights(tmp_path) == before


def test_the_corpus_chooses_the_size_unless_a_run_began_with_another(toy, tmp_path, monkeypatch):
    def width(folder):
        return storage.load(tmp_path / folder).network.architecture.width

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop.Workspace, "finish", lambda *_: 1 / 0)
        run(tmp_path / "old", toy.lines[:50], size="small", unit="piece", steps=1)
    for folder in "old", "new":
        run(tmp_path / folder, toy.lines[:50], size=None, steps=1)
    assert (width("old"), width("new")) == (256, 128)


def test_another_run_does_not_resume_this_one(toy, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop.Workspace, "finish", lambda *_: 1 / 0)
        run(tmp_path, toy.lines[:50])
    with pytest.raises(DataError, match="differs in corpus.*, seed"):
        run(tmp_path, toy.lines[:51], seed=2)
    assert run(tmp_path, toy.lines[:51], overwrite=True)[1].step == 6


def in_two_processes(command):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    address = f"--master-addr 127.0.0.1 --master-port {port}"
    return f"GLOO_SOCKET_IFNAME=lo torchrun --nproc-per-node 2 {address} --no-python {command}"


def test_two_processes_learn_what_one_does(toy, tmp_path):
    command = f"{SHORT} --steps 20 --threads 1 --device cpu {toy.folder}/train.tsv"
    messages = shell(f"{command} --accumulate 2 -o one && {in_two_processes(command)} -o two", cwd=tmp_path).messages
    assert weights(tmp_path / "one") == weights(tmp_path / "two")
    assert sum("saved in two" in message for message in messages) == 1


@pytest.mark.soak
def test_two_processes_accumulate_even_if_one_has_no_rows(tmp_path):
    """A long pair is a batch of its own, and the short ones fill all four parts."""
    (tmp_path / "in").write_text("".join(PAIRS * 4) + "a b c " * 20 + "\t" + "x y z " * 20 + "\n")
    command = "mr-nat-train --size tiny --batch-tokens 60 --dropout 0.1 --steps 4 --lr 1e-4 --threads 1 --device cpu in"
    shell(f"{command} --accumulate 4 -o one && {in_two_processes(command)} --accumulate 2 -o two", cwd=tmp_path)
    one, two = (storage.load(tmp_path / name).network.state_dict() for name in ("one", "two"))
    assert log(tmp_path / "one")[0]["loss"] == pytest.approx(log(tmp_path / "two")[0]["loss"], abs=2e-3)
    torch.testing.assert_close(one["target_embedding"], two["target_embedding"], rtol=0, atol=1e-5)


@pytest.mark.parametrize("kind", ["waitk", "nat"])
def test_bfloat16_resumes_exactly_and_learns_what_float32_does(tmp_path, monkeypatch, kind):
    lines = (FIXTURES / "format1.tsv").read_text().splitlines(True)
    choices = {"kind": kind, "steps": 4, "validate_every": 2, "dropout": 0.1, "precision": "bfloat16"}
    run(tmp_path / "whole", lines, **choices)
    step = loop.Trainer.step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop.Trainer, "step", lambda self, number: 1 / (3 - number) and step(self, number))
        run(tmp_path / "broken", lines, **choices)
    run(tmp_path / "broken", lines, **choices)
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")
    for precision in "float32", "bfloat16":
        run(tmp_path / precision, lines, **choices | {"dropout": 0.0, "precision": precision})
    assert log(tmp_path / "bfloat16")[1]["loss"] == pytest.approx(log(tmp_path / "float32")[1]["loss"], rel=0.01)


def test_accumulation_changes_only_rounding(toy, tmp_path):
    for parts in 1, 3:
        run(tmp_path / str(parts), toy.lines[:200], accumulate=parts, dropout=0.0, precision="float32", steps=3)
    assert log(tmp_path / "1")[0]["loss"] == pytest.approx(log(tmp_path / "3")[0]["loss"], abs=2e-3)


def test_the_best_model_is_kept_and_a_stalled_run_stops(toy, tmp_path, monkeypatch):
    bleus, seen = iter([5, 9, 8, 7, 99]), []

    def dev_scorer(task):
        return lambda: seen.append(storage.to_bytes(task.model.network.state_dict())) or next(bleus)

    monkeypatch.setattr(loop, "_dev_scorer", dev_scorer)
    _, state = run(tmp_path, toy.lines[:50], validate_every=1, patience=2)
    assert (state.step, state.best_step) == (4, 2)
    assert network(tmp_path) == seen[1] != seen[3]
    assert [entry["dev_bleu"] for entry in log(tmp_path)] == [5, 9, 8, 7]


def test_held_out_sources_are_not_learnt_with_another_target(toy, tmp_path):
    lines = toy.lines[:1000] + [line.replace("。", "！") for line in toy.lines[:1000]]
    corpus, _ = run(tmp_path, lines, steps=1)
    learnt = {corpus.source.decode(subwords) for subwords in corpus.side(torch.arange(len(corpus)).numpy(), 0)}
    assert 10 < len(corpus.dev) == 2000 - len(corpus)
    assert not learnt & {" ".join(source) for source, _ in corpus.dev}


def test_fine_tuning_starts_from_the_model(toy, tmp_path):
    _, state = run(tmp_path, toy.lines[:20], toy.lines[3000:], size=None, init=toy.path("waitk"), ks=(None,), steps=2)
    tuned, first = storage.load(tmp_path), toy.model("waitk")
    assert state.best_bleu > 90
    assert (tuned.source, tuned.target, tuned.rate) == (first.source, first.target, first.rate)
    assert (toy.model("nmt").source, toy.model("nmt").target) == (first.source, first.target)


def test_fine_tuning_keeps_the_unit_unless_another_is_asked_for(tmp_path):
    lines, first = ["a b c d\tx y z\n"], storage.load(FIXTURES / "format2.waitk")
    for unit, expected in (None, ("piece", first.rate)), ("word", ("word", Fraction(3, 4))):
        run(tmp_path, lines, size=None, init=FIXTURES / "format2.waitk", unit=unit, steps=1, overwrite=True)
        assert (storage.load(tmp_path).unit, storage.load(tmp_path).rate) == expected


def test_an_unfinished_run_in_subwords_goes_on_in_subwords(tmp_path, monkeypatch):
    lines, step = (FIXTURES / "format1.tsv").read_text().splitlines(True), loop.Trainer.step
    choices = {"ks": (2,), "steps": 4, "validate_every": 2}
    run(tmp_path / "whole", lines, unit="piece", **choices)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop.Trainer, "step", lambda self, number: 1 / (3 - number) and step(self, number))
        run(tmp_path / "broken", lines, unit="piece", **choices)
    with pytest.raises(DataError, match="differs in unit"):
        run(tmp_path / "broken", lines, unit="word", **choices)
    other = shutil.copytree(tmp_path / "broken", tmp_path / "other")
    run(tmp_path / "broken", lines, **choices)
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")
    run(other, lines, overwrite=True, seed=2, **choices)
    assert storage.load(other).unit == "word"


def test_odd_corpora(tmp_path):
    lines = [
        "a b\t雨が降る\n",
        "a\t\n",
        "a " * 1001 + "\tx\n",
        "a\t" + "\u3000" * 400 + "\n",
        "a\tb\t\tmr:skip=x:y\n",
        "b a\t雨 が 降る\n",
    ]
    corpus, _ = run(tmp_path / "odd", lines)
    assert [corpus.tally[key] for key in ("empty", "too_long", "tagged")] == [1, 2, 1]
    assert corpus.forms == ("raw", "split")
    assert [corpus.target.decode(subwords) for subwords in corpus.side(torch.arange(2).numpy(), 1)] == [
        "雨 が 降る"
    ] * 2
    assert storage.load(tmp_path / "odd").rate == Fraction(3, 2)
    assert storage.load(tmp_path / "odd").subword_rate == Fraction(
        round(100 * corpus.lengths[:, 1].sum() / corpus.lengths[:, 0].sum()), 100
    )
    with pytest.raises(DataError, match="out of step"):
        run(tmp_path / "uneven", ["a\tb\n", "c\t\n"])
    assert not (tmp_path / "uneven").exists()


PAIRS = ["a b c d\tw x y z\n", "b c d e\tx y z v\n"]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text('{"step": 1, "loss": "mine"}\n')
    return {name: (folder / name).read_bytes() for name in names}


@pytest.mark.parametrize("place", ["", "training/"])
@pytest.mark.parametrize("name", ["log.jsonl", "config.json", "weights.safetensors", "source.spm"])
def test_a_users_file_under_one_of_our_names_is_never_replaced(tmp_path, monkeypatch, place, name):
    mine = put(tmp_path, place + name, "training/corpus.tsv")
    with pytest.raises(DataError, match=f"{name}: not written by mrtools"):
        run(tmp_path, PAIRS, steps=1, overwrite=True)
    assert contents(tmp_path) == mine

    (tmp_path / place / name).unlink()
    monkeypatch.setattr(loop.Trainer, "step", lambda *_: put(tmp_path, place + name) and (1.0, 1))
    with pytest.raises(DataError, match=f"{name}: not written by mrtools"):
        run(tmp_path, PAIRS, steps=1, overwrite=True)
    assert (tmp_path / place / name).read_bytes().startswith(mine[place + name])


def test_a_users_other_files_stay_whenever_they_come(tmp_path, monkeypatch):
    mine = put(tmp_path, "training/corpus.tsv", "training/.notes.tmp", ".weights.safetensors.7.tmp", "source.dict")
    later = "training/plot.png", "training/target.bpe", "training/old/config.json"
    monkeypatch.setattr(loop.Trainer, "step", lambda *_: mine.update(put(tmp_path, *later)) or (1.0, 1))
    for _ in range(2):
        run(tmp_path, PAIRS, steps=1, overwrite=True)
    found = contents(tmp_path)
    assert {name: found.pop(name) for name in mine} == mine
    assert sorted(found) == ["config.json", "log.jsonl", "source.spm", "target.spm", "weights.safetensors"]


def test_another_model_is_safe_in_a_folder_called_training_or_behind_links(tmp_path):
    run(tmp_path / "training", PAIRS, steps=1)
    before = contents(tmp_path / "training")
    shell("mkdir linked; ln -s ../training/{config.json,source.spm,weights.safetensors} linked", cwd=tmp_path)
    for folder in tmp_path, tmp_path / "linked":
        with pytest.raises(DataError, match="move it"):
            run(folder, PAIRS, steps=2, overwrite=True)
    assert contents(tmp_path / "training") == before


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks(tmp_path, monkeypatch, code):
    monkeypatch.setattr(fcntl, "flock", Mock(side_effect=OSError(code, os.strerror(code))))
    assert run(tmp_path, PAIRS, steps=1)[1].step == 1
    assert storage.load(tmp_path).kind == "waitk"


def test_a_damaged_checkpoint_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop.Workspace, "finish", lambda *_: 1 / 0)
        run(tmp_path, PAIRS, steps=1)
    path = tmp_path / "training/checkpoint.safetensors"
    path.write_bytes(path.read_bytes()[:-8] + bytes(8))
    with pytest.raises(DataError, match="damaged"):
        run(tmp_path, PAIRS, steps=1)


def test_the_closing_line_says_that_fine_tuning_made_the_model_worse(toy, tmp_path):
    command = f"mr-waitk-train --init models/waitk -k inf --steps 10 --lr 0.05 --dev test.tsv -o {tmp_path}"
    closing = toy.shell(command, "".join(PAIRS)).messages[-1]
    end, start = re.search(r"BLEU (\S+) at step 10 \(worse than the (\S+) of the starting model\)", closing).groups()
    translations = [row[1] for row in toy.shell("cut -f1 test.tsv | mr-translate -k inf").rows]
    references = [line.split("\t")[1].strip() for line in toy.lines[3000:]]
    expected = sacrebleu.corpus_bleu(translations, [references], tokenize="ja-mecab").score
    assert float(end) < float(start) == pytest.approx(expected, abs=1)


def test_a_levenshtein_model_is_compared_with_one_that_edits_nothing(tmp_path, monkeypatch):
    lines = (FIXTURES / "format1.tsv").read_text().splitlines(True)
    _, editing = run(tmp_path / "editing", lines, lines[:3], kind="nat", steps=1)
    monkeypatch.setattr("mrtools.train.levenshtein_task.Editor", Mock())
    _, idle = run(tmp_path / "idle", lines, lines[:3], kind="nat", steps=1)
    assert 0 < editing.unedited_bleu == idle.best_bleu < 100
    assert editing.start_bleu is None


def test_options_that_the_corpus_cannot_meet_are_named(tmp_path, caplog):
    corpus, _ = run(tmp_path, PAIRS, steps=1, patience=2, vocab_size=5)
    assert "--patience has no effect" in caplog.text
    assert f"source vocabulary has {len(corpus.source)} subwords, not 5" in caplog.text


@pytest.mark.parametrize("trainer", [nat_train, nmt_train, waitk_train])
@pytest.mark.parametrize("options", ["--init a --size tiny", "--vocab-from a --vocab-size 9", "--dev - --dev -"])
def test_options_are_checked_while_parsing(trainer, options):
    with pytest.raises(click.UsageError):
        trainer.main.make_context("train", options.split())
    assert trainer.main.make_context("train", options.split()[:2] + ["in"]).params["files"] == ("in",)


def test_world_size_without_torchrun(tmp_path, monkeypatch):
    assert "torchrun" in refusal(f"env -u RANK WORLD_SIZE=2 {SHORT}", PAIRS[0], cwd=tmp_path)
    monkeypatch.setenv("WORLD_SIZE", "two")
    with pytest.raises(DataError, match="WORLD_SIZE is two"):
        Distributed(torch.device("cpu"))


@pytest.mark.parametrize("common", [4, 5])
def test_a_dev_set_that_overlaps_the_corpus_is_a_warning_from_five_percent(common, caplog):
    lines = list(dict.fromkeys("\t".join(line.split("\t")[:2]) + "\n" for line in sample(400).splitlines()))
    corpus, dev = ([Batch("test", 1, "".join(own).encode())] for own in (lines[100 - common :] * 2, lines[:100]))
    read_corpus(corpus, dev, Rules("train"))
    found = [message.partition(" are ")[0] for message in caplog.messages]
    assert found == ["5 of the 100 pairs of the dev set (5%)"] * (common == 5)
