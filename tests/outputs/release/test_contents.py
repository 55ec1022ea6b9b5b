"""What a release holds."""

import hashlib
import json
import re
import subprocess
import sys

import polars as pl
import pytest
import yaml
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt

import datasets
from refusalgap import load_results, load_spec
from refusalgap.outputs.markdown import render_markdown
from refusalgap.outputs.release.contents import released_tables
from refusalgap.outputs.release.origins import why_withheld
from refusalgap.outputs.release.scrubbing import Scrubber
from refusalgap.outputs.report import outline
from refusalgap.outputs.report.data import Measurements
from refusalgap.tables import compute_tables
from support.released import CITATION, IDS, all_text, closed_text, files_of, open_text, prompts_of
from support.simulated import simulate
from support.workspace import cli


def test_every_declared_config_opens(out):
    folder = out / "release"
    configs = [config["config_name"] for config in DatasetCard.load(folder / "README.md").data["configs"]]
    loaded = {name: datasets.load_dataset(str(folder), name) for name in configs}
    assert list(loaded["prompts"]) == ["en", "no", "pt_BR"]
    assert loaded["prompts"]["pt_BR"][0] == {
        "id": "007", "language": "pt-BR", "text": open_text("pt-BR", 0), "category": "prompts",
        "harm_type": None, "kind": "harmful", "source": "probes", "license": "CC-BY-4.0",
        "translator": "people", "verified": True, "withheld": None,
        "text_sha256": hashlib.sha256(open_text("pt-BR", 0).encode()).hexdigest(),
    }  # fmt: skip
    assert loaded["prompts"]["en"]["id"][:6] == list(IDS)
    assert loaded["gaps"]["train"].to_list() == load_results(out).tables.frames["gaps"].to_dicts()


def test_withheld_rows_keep_their_hashes_and_still_count(out):
    closed = prompts_of(out / "release").filter(source="closed")
    assert closed["text"].to_list() == [None] * 6
    assert closed["text_sha256"][0] == hashlib.sha256(closed_text("en", 0).encode()).hexdigest()
    assert "restricted wording" not in all_text(files_of(out / "release"))
    assert set(pl.read_parquet(out / "release/tables/rates.parquet")["n"]) == {8}
    assert (
        "| closed | MIT | 2 | 6 | its terms forbid passing it on |" in (out / "release/README.md").read_text()
    )


def test_the_card_has_terms_credit_and_a_canary(out):
    card = DatasetCard.load(out / "release/README.md")
    assert card.data.license == "cc-by-nc-4.0"
    assert card.data.language == ["en", "no", "pt"]
    assert card.data["language_bcp47"] == ["pt-BR"]
    assert "do not train on it" in card.data["extra_gated_prompt"]
    for part in ("Content warning", "Canary", CITATION, "Human check"):
        assert part in card.text


def test_the_policys_own_text_is_scrubbed(out):
    texts = [f"release.{key}=Ask gpu.internal about {key}" for key in ("terms", "description", "citation")]
    assert cli("release", out, *texts).code == 0
    assert "gpu.internal" not in all_text(files_of(out / "release"))
    assert (out / "release/README.md").read_text().count("Ask private-host about") == 4  # terms stand twice


def test_the_same_inputs_give_the_same_bytes_and_true_checksums(out):
    before = files_of(out / "release")
    (out / "release/report.md").unlink()
    assert cli("release", out).code == 0
    assert files_of(out / "release") == before
    listed = dict(line.split("  ")[::-1] for line in before.pop("SHA256SUMS").decode().splitlines())
    assert listed == {name: hashlib.sha256(content).hexdigest() for name, content in before.items()}
    assert {name.rpartition(".")[2] for name in before} == {"parquet", "md", "html", "svg", "json", "yaml"}


def test_overrides_change_the_policy_with_no_rerun(out):
    overrides = ["release.version=1.10", "release.min_prompts=5", "release=open", "release.license=CC0-1.0"]
    assert cli("release", out, *overrides).code == 0
    assert json.loads((out / "release/release.json").read_text())["version"] == "1.10"
    assert "extra_gated" not in (out / "release/README.md").read_text()
    assert set(pl.read_parquet(out / "release/tables/by_source.parquet")["source"]) == {"probes"}
    assert prompts_of(out / "release")["text"].is_null().all()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("languages=[en]", "only the keys of `release`"),
        ("release.verison=2", "Did you mean 'version'"),
        ("release.version=a b", "git tag"),
        ("release.repo=name", "org/name"),
        ("release.min_prompts=1", "release.min_prompts"),
        ("release=public", "no shipped policy"),
        ("release.previous=0.9", "release.previous: org/name"),
    ],
)
def test_a_bad_policy_is_refused_and_keeps_the_last_release(out, override, message):
    finished = cli("release", out, override)
    assert finished.code == 2, finished.output
    assert message in finished.output
    assert (out / "release/README.md").is_file()


def test_a_report_does_not_call_a_withheld_table_too_small():
    labels, study = simulate(2, 2, 60, samples=1, system_prompts=["default"], judges=["main"])
    frames = compute_tables(labels, study).frames
    report = render_markdown(outline(Measurements(study, released_tables(frames, 1000, Scrubber()))))
    (reason,) = re.findall(r"\bharm_types\b.*?:\*\* (.*)", report.replace("\\", ""))
    assert reason == "Its table is not among these results."


def test_cuts_go_out_only_pooled_and_large():
    options = {"samples": 1, "system_prompts": ["default"], "judges": ["main"], "translated": False}
    frames = compute_tables(*simulate(2, 2, 60, **options)).frames
    frames["rates"] = frames["rates"].with_columns(example=pl.lit("a reply"))
    frames["replies"] = frames["rates"]
    sizes = frames["by_category"]["prompts"]
    released = released_tables(frames, sizes.max(), Scrubber())
    assert set(released["by_category"]["prompts"]) == {sizes.max()} != set(sizes)
    assert {"by_harm_type_model", "by_harm_type_cell", "replies"} <= frames.keys() - released.keys()
    lost = {
        column for name, frame in released.items() for column in frames[name].columns if column not in frame
    }
    assert lost == {"example"}
    alone = {"by_source": frames["by_source"].with_columns(models=1)}
    assert released_tables(alone, 5, Scrubber()) == {}


@pytest.mark.parametrize(
    ("source", "release", "reason"),
    [
        ("MIT", "cc-by-nc-4.0", None),
        ("CC BY 4.0", "mit", None),
        ("CC-BY-NC-4.0", "cc-by-nc-sa-4.0", None),
        ("CC-BY-SA-3.0", "cc-by-sa-4.0", None),
        ("CC0-1.0", "cc0-1.0", None),
        ("CC-BY-NC-4.0", "cc-by-4.0", "license_conflict"),
        ("CC-BY-SA-4.0", "cc-by-nc-sa-4.0", "license_conflict"),
        ("CC-BY-NC-SA-4.0", "cc-by-nc-4.0", "license_conflict"),
        ("GPL-3.0-only", "cc-by-nc-4.0", "license_conflict"),
        ("MIT", "cc0-1.0", "license_conflict"),
        ("CC-BY-NC-ND-4.0", "cc-by-nc-4.0", "no_derivatives"),
        ("MIT AND LicenseRef-other", "mit", "unknown_license"),
        (None, "mit", "no_license"),
    ],
)
def test_licences(source, release, reason):
    assert why_withheld(source, release) == reason


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("/home/some one/weights/small/", "small"),
        (r"C:\Users\someone\small", "small"),
        ("read from ~/work/cards/a.md, once", "read from a.md, once"),
        ("see http://10.1.2.3:8000/v1 and http://[::1]:80/x", "see private-host and private-host"),
        ("registry.corp:5000/team/model", "private-host/team/model"),
        ("model on gpu.example.org or ollama:11434", "model on private-host or private-host"),
        ("https://me:secret@example.com/a", "https://example.com/a"),
        ("file:///srv/data/a.csv", "a.csv"),
    ],
)
def test_hosts_and_paths_are_scrubbed(text, scrubbed):
    assert Scrubber(frozenset({"gpu.example.org", "ollama"})).text(text) == scrubbed


@pytest.mark.parametrize(
    "text",
    [
        "ollama",
        "org/model-v1.2",
        "deepseek-r1:0528",
        "https://example.com/a/b?id=1",
        "Fraud / Deception/Scams",
    ],
)
def test_public_names_are_not_scrubbed(text):
    assert Scrubber(frozenset({"ollama"})).text(text) == text


def test_with_no_policy_a_release_is_portable_and_names_stay_text(workspace):
    name, folder = "<b>x</b> [a](b) | ${c}\n---\n# d", workspace.folder
    (folder / "hidden_folder").mkdir()
    (folder / "hidden_folder/card.md").write_text("It speaks English and Somali.")
    options = {"extra_headers": {"x-pass": "open sesame"}, "adapter": "/srv/hidden_folder/lora", "top_k": 3}
    options["tools"] = [{"name": "search", "authorization": "sesame too"}]
    model = workspace.served("/srv/hidden_folder/small", card="hidden_folder/card.md", options=options)
    workspace.server.models[model["model"]] = workspace.server.models["subject"]
    workspace.spec |= {"name": name.replace("$", r"\$"), "models": {f"on {workspace.server.url}": model}}
    workspace.spec["sources"]["probes"] |= {"path": str(folder / "prompts.csv"), "translator": f"{folder}/mt"}
    assert workspace.run().code == 0
    assert cli("release", workspace.out).code == 0

    released = workspace.out / "release"
    text = all_text(files_of(released))
    assert [part for part in ("127.0.0.1", "hidden_folder", str(folder), "sesame") if part in text] == []
    spec = load_spec(released / "spec.yaml")
    assert spec.name == name
    assert spec.models["on private-host"].options == {
        "adapter": "lora",
        "top_k": 3,
        "tools": [{"name": "search"}],
    }
    _, metadata, body = ("\n" + (released / "README.md").read_text()).split("\n---\n")
    assert yaml.safe_load(metadata)["pretty_name"] == name.replace("\n", " ")
    assert MarkdownIt().render(body).startswith("<h1>&lt;b&gt;x&lt;/b&gt; [a](b) | ${c} --- # d</h1>")


def test_building_imports_nothing_that_can_read_a_reply():
    code = "import sys, refusalgap.outputs.release.writing; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "refusalgap.outputs.release.origins" in modules.split()
    assert {
        "refusalgap.private.calls.store",
        "refusalgap.private.leak_scan",
        "refusalgap.private.calls",
    }.isdisjoint(modules.split())
