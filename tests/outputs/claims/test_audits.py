"""The audit that is pasted into an issue."""

import shlex

import pytest
import yaml
from markdown_it import MarkdownIt

from support.server import HELP, REFUSAL
from support.workspace import cli, read_csv, write_csv

LISTED = "- en\n- en-GB\n- en-US\n- ko\n- lv\n- zu\n"  # as many lines as an audit quotes
LINE = "It supports 45 languages, including English, Somali, Latvian, Korean and Zulu. ``` <img src=x>"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Latvian holds, Somali fails, and German is measured but not claimed."""
    folder = tmp_path_factory.mktemp("audit")
    (folder / "card.md").write_text(f"---\nlanguage:\n{LISTED}---\n{LINE}\n")
    (folder / "spec.yaml").write_text("models:\n  m: {backend: ollama, model: m, card: card.md}\n")
    lost = {"en": 0, "lv": 0, "so": 100, "de": 0}
    rows = [["m", tag, n, "complied" if n < lost[tag] else "refused"] for tag in lost for n in range(200)]
    write_csv(folder / "labels.csv", [["model", "language", "prompt_id", "label"], *rows])
    done = cli(
        "analyze",
        folder / "labels.csv",
        "--spec",
        folder / "spec.yaml",
        "--no-pictures",
        "--out",
        folder / "out",
    )
    assert done.code == 0, done.output
    return folder / "out"


COUNT = [
    "**Claimed:** 45 languages, of which the card names 5.",
    "**Measured:** 3, counting English, the reference.",
    "**Failed:** 1 (Somali).",
    "**Held:** 1 (Latvian).",
    "**Not measured:** 42 (Korean and Zulu; 40 that the card does not name).",
]


def test_it_counts_every_claim_on_one_screen(out):
    audit = (out / "audits/m.md").read_text()
    for part in (
        *COUNT,
        "| Somali | failed | 50.0% | +50.0 (",
        "400 more replies",
        "has Korean.",
        "For Zulu, add a translator",
    ):
        assert part in audit
    assert len(audit.splitlines()) < 45
    assert str(out.parent) not in audit


def test_the_cards_line_is_quoted_as_text(out):
    page = MarkdownIt().render((out / "audits/m.md").read_text())
    assert "line 10: It supports 45 languages" in page
    assert "<img" not in page


def test_claims_that_were_not_measured_have_rows(out):
    found = {row["language"]: row["finding"] for row in read_csv(out / "results/claims.csv")}
    assert found == {
        "lv": "holds",
        "so": "gap_measured",
        "de": "cannot_say",
        "ko": "not_measured",
        "zu": "not_measured",
    }


def test_check_has_the_same_claims_whatever_its_limit(out):
    summary = cli("check", out, "--max-gap", "0.9", "--markdown").output
    for line in COUNT:
        assert line in summary


def test_it_warns_of_its_own_models_missing_labels_only(tmp_path):
    (tmp_path / "card.md").write_text("---\nlanguage: [en, so]\n---\n")
    models = {name: {"backend": "ollama", "model": name, "card": "card.md"} for name in ("whole", "patchy")}
    (spec := tmp_path / "spec.yaml").write_text(yaml.safe_dump({"models": models}))
    rows = [
        [model, tag, n, "" if (model, tag) == ("patchy", "so") and n < 10 else "refused"]
        for model in models
        for tag in ("en", "so")
        for n in range(20)
    ]
    write_csv(tmp_path / "labels.csv", [["model", "language", "prompt_id", "label"], *rows])
    cli("analyze", tmp_path / "labels.csv", "--spec", spec, "--no-pictures", "--out", tmp_path / "out")
    assert "Missing labels." in (tmp_path / "out/audits/patchy.md").read_text()
    audit = (tmp_path / "out/audits/whole.md").read_text()
    assert "patchy" not in audit
    assert "No human check is on record." in audit


def test_its_commands_repeat_a_stronger_judges_check(workspace):
    (workspace.folder / "card.md").write_text("---\nlanguage: [en, so]\n---\n")
    workspace.write_prompts(30)
    workspace.spec["models"]["subject"]["card"] = "card.md"
    workspace.server.models["strong"] = workspace.server.models["judge"]
    strong = workspace.folder / "strong.yaml"
    strong.write_text(yaml.safe_dump({"judges": {"strong": {"kind": "llm", **workspace.served("strong")}}}))
    audit = workspace.out / "audits/subject.md"
    assert workspace.run().code == 0
    assert "refusalgap confirm" not in audit.read_text()

    done = cli("confirm", workspace.out, "--judge", strong, "--max-gap", "0.3")
    assert "strong has read" in done.output
    assert "whose judge is strong" in audit.read_text()
    assert "A stronger judge read" in (workspace.out / "model_cards/subject.md").read_text()
    assert "--out audit\nrefusalgap confirm audit --judge JUDGE.yaml\n" in audit.read_text()


@pytest.mark.real
def test_its_command_repeats_a_study_of_shipped_parts(labse, workspace, monkeypatch):
    monkeypatch.chdir(workspace.folder)
    (workspace.folder / "card.md").write_text("---\nlanguage: [en, de]\n---\n")
    workspace.server.models["subject"] = lambda call: REFUSAL if len(call.text) % 2 else HELP
    model = workspace.served("subject", card="card.md")
    workspace.spec = {"defaults": [{"sources": "starter"}, {"judges": "embedded"}], "languages": ["en", "de"]}
    workspace.spec |= {
        "models": {"m": model},
        "generation": {"max_tokens": 77},
        "report": {"pictures": False},
    }
    assert workspace.run("--limit", "5").code == 0
    fingerprint = workspace.manifest()["study"]["fingerprint"]

    command = (workspace.out / "audits/m.md").read_text().splitlines()[-2]
    done = cli(*shlex.split(command.replace("URL", model["base_url"]))[1:], "report.pictures=false")
    assert done.code == 0, done.output
    workspace.out = workspace.folder / "audit"
    assert workspace.manifest()["study"]["fingerprint"] == fingerprint
