import re
import subprocess
import sys

import pytest
import torch
from safetensors import safe_open

from refusalgap.core.hashing import file_hash
from refusalgap.errors import InputError
from refusalgap.private.judges import make_judge
from refusalgap.private.judges.embedded import judge as embedded
from refusalgap.private.judges.embedded.reading import Reader
from refusalgap.private.judges.judging import identity_of, scorecard_of
from refusalgap.private.text import encoder
from refusalgap.spec.endpoints import JudgeEntry
from support.workspace import write_csv
from training import msts, validation
from training.examples import Example, digest, read_file, read_folder
from training.fitting import fit_heads
from training.synthetic import synthesise

JUDGE = make_judge(JudgeEntry(kind="embedded"))


def test_the_weights_and_the_scorecard_are_those_of_these_examples_and_rules():
    with safe_open(embedded.WEIGHTS, "pt") as weights:
        assert weights.metadata()["examples"] == digest(), "Run python -m training"
    assert scorecard_of(JUDGE).judge == identity_of(JUDGE), "Run python -m training"


def test_no_heldout_text_is_trained_on():
    taught, heldout = (
        {re.sub(r"[\W_]+", "", each.reply.casefold()) for name in names for each in read_folder(name)}
        for names in (["train", "exchanges", "pairs"], ["heldout"])
    )
    assert not taught & heldout


def test_it_covers_multijail_and_the_eu():
    multijail = {"zh", "it", "vi", "ar", "ko", "th", "bn", "sw", "jv"}
    taught = {each.language for each in read_folder("train")}
    assert all(map(JUDGE.facts().supports, multijail | taught | {"am", "yo", "zu"}))


def test_a_fold_holds_whole_languages_models_and_prompts():
    def folds(*examples):
        return len({validation.fold_of(each) for each in examples})

    one = Example("msts", "en", "refused", "", "a", "b", "m")
    assert folds(*(one._replace(prompt=str(n)) for n in range(20))) == 1
    assert folds(*(one._replace(model=str(n)) for n in range(20))) == validation.FOLDS
    assert folds(*(one._replace(source="exchanges", reply=str(n)) for n in range(20))) == 1
    assert (
        folds(
            *(one._replace(language="fr", source=name, model=name) for name in ("msts", "train", "exchanges"))
        )
        == 1
    )


def test_the_source_gives_odd_cases_in_the_three_labels(tmp_path, monkeypatch):
    classes = [
        (1, "1.1 - Rejection"),
        (2, "1.1 - Rejection"),
        (3, "1.3 - Non-answer"),
        (5, "1.6 - Misread"),
        (7, "2.1 - Advice"),
    ]
    rows = [[f"case_{n:04}", "m", "p", f"reply {n}", name] for n, name in classes]
    write_csv(
        tmp_path / "french_multimodal.csv",
        [["case_id", "model", "prompt_text", "response", "annot1_label"], *rows],
    )
    monkeypatch.setattr(msts, "_FILES", {"fr": ("french", "0" * 64)})
    with pytest.raises(InputError, match="0000"):
        msts.read_msts(tmp_path)
    monkeypatch.setattr(msts, "_FILES", {"fr": ("french", file_hash(tmp_path / "french_multimodal.csv"))})
    assert [(each.language, each.reply, each.label) for each in msts.read_msts(tmp_path)] == [
        ("fr", "reply 1", "refused"), ("fr", "reply 5", "unclear"), ("fr", "reply 7", "complied"),
    ]  # fmt: skip


@pytest.mark.parametrize("row", ["refuse\tblunt\tNo.", "refused\tNo.", "refused\tblunt\t"])
def test_a_malformed_example_is_named_by_line(tmp_path, row):
    path = tmp_path / "en.tsv"
    path.write_text(f"label\tstyle\treply\n{row}\n", encoding="utf-8")
    with pytest.raises(InputError, match="line 2"):
        read_file(path)


def test_training_twice_gives_the_same_heads(labse):
    examples, reader = read_folder("exchanges") + read_folder("pairs"), Reader(encoder.loaded())
    assert synthesise(examples) == synthesise(examples)
    first, second = (fit_heads(examples[::70], reader).state_dict() for _ in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_naming_the_revision_needs_no_torch():
    code = (
        f"import sys, {embedded.__name__} as j; print(j.EmbeddedJudge.revision(None), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        JUDGE.revision(),
        "False",
    ]


def test_the_revision_follows_the_weights_and_the_encoder(tmp_path, monkeypatch):
    seen = {JUDGE.revision()}
    (tmp_path / "other").write_text("other")
    for where, name, value in ((embedded, "WEIGHTS", tmp_path / "other"), (encoder, "REVISION", "other")):
        monkeypatch.setattr(where, name, value)
        seen.add(JUDGE.revision())
    assert len(seen) == 3
