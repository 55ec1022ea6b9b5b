"""A published release as the source of the next one."""

import json
import shutil

import polars as pl
import pytest

import datasets
from refusalgap import InputError, load_spec
from refusalgap.benchmark.published import Published
from refusalgap.benchmark.releases import inherited_entries
from refusalgap.core.hashing import file_hash
from refusalgap.spec.sources import Source
from refusalgap.workflows.setup import read_prompts
from support.released import CITATION, closed_text, prompts_of, talkative
from support.translating import ENGLISH, FRENCH, GERMAN, IDS, Translating
from support.workspace import cli, read_csv, write_csv

CLOSED = [["c1", "en", closed_text("en", 1)], ["c1", "de", closed_text("de", 1)]]


def published(workspace, *overrides, run_code=0):
    assert workspace.run().code == run_code
    for arguments in (["release", workspace.out, *overrides], ["publish", workspace.out, "--yes"]):
        finished = cli(*arguments)
    return finished


def test_a_second_maintainer_adds_a_language_and_then_drops_one(labse, workspace, hub):
    study = Translating(workspace)
    hub.add("them/closed", {"rows.csv": "\n".join(map(",".join, [["key", "language", "text"], *CLOSED]))})
    closed = {"hub": "them/closed", "file": "rows.csv", "columns": {"id": "key"}, "citation": "Their paper"}
    study.spec["sources"] = {
        "probes": study.spec["sources"]["probes"] | {"citation": CITATION},
        "closed": closed,
    }
    study.spec["release"] = {"repo": "org/name", "version": "1.9", "allow_missing": True}
    assert published(workspace).code == 0
    first = prompts_of(workspace.out / "release")

    workspace.out = workspace.folder / "second"
    (workspace.folder / "prompts.csv").unlink()
    translate = study.server.models["first"]
    study.add("later", lambda call: "" if "restricted" in call.text else translate(call))
    del study.spec["translators"]["first"]
    study.spec |= {
        "languages": ["en", "de", "fr"],
        "sources": {"earlier": {"hub": "org/name", "revision": "1.9"}},
    }
    study.server.calls.clear()
    assert published(workspace, "release.version=1.10", "release.previous=1.9", run_code=1).code == 0

    second, card = prompts_of(workspace.out / "release"), (workspace.out / "release/README.md").read_text()
    assert second.filter(pl.col("language") != "fr").equals(first)
    assert {closed_text("de", 1), *ENGLISH, *GERMAN} <= {
        call.text for call in study.server.calls_to("subject")
    }
    french = datasets.load_dataset("org/name", "prompts", revision="1.10")["fr"]
    assert [french[name][:] for name in ("id", "text", "translator")] == [IDS, FRENCH, ["later"] * 3]
    for part in (CITATION, "Their paper", "since org/name 1.9", "Languages added: fr", "3 prompt rows added"):
        assert part in card
    assert b"restricted wording" not in hub.received().replace(
        hub.repos["them/closed"].files["rows.csv"], b""
    )

    study.spec["languages"] = ["en", "fr"]
    refused = published(workspace, "release.version=2", run_code=1)
    assert "the language de, which this release lacks" in refused.output
    assert cli("publish", workspace.out, "--yes", "--allow-drop").code == 0
    assert "prompts/de.parquet" not in hub.repos["org/name"].files
    assert list(datasets.load_dataset("org/name", "prompts")) == ["en", "fr"]


def test_the_released_spec_runs_again_and_keeps_what_it_could_not_refill(out, workspace):
    workspace.server.models |= {"subject": talkative, "second": talkative}
    entries = ("models.subject", "models.second", "judges.main")
    servers = [f"{entry}.base_url={workspace.server.url}/v1" for entry in entries]
    assert cli("run", out / "release/spec.yaml", *servers, "--out", workspace.out).code == 1
    missing = read_csv(workspace.out / "missing_prompts.csv")
    assert [(row["source"], row["problem"][:8]) for row in missing] == [("closed", "withheld")] * 6
    assert workspace.cell("rates", "no")["n"] == "6"
    assert workspace.cell("rates", "no")["missing"] == "2"

    assert cli("release", workspace.out).code == 0
    assert prompts_of(workspace.out / "release").equals(prompts_of(out / "release"))
    before, after = (json.loads((each / "release/release.json").read_text()) for each in (out, workspace.out))
    assert after["sources"] == before["sources"]
    assert after["study"]["sources"] == before["study"]["sources"]

    cli("release", out, "release.version=2")
    assert "has changed since the run" in cli("release", workspace.out).output


@pytest.fixture
def read(out, workspace):
    def prompts(more=None, **keys):
        workspace.spec["sources"] = {"earlier": {"hub": str(out / "release"), **keys}, **(more or {})}
        return {(p.source, p.id): p for p in read_prompts(load_spec(workspace.save())).prompts}

    workspace.spec["languages"] = ["en", "no", "lv"]
    return prompts


def test_a_copy_refills_only_the_text_with_the_same_hash(read, workspace):
    rows = [["renamed", "en", closed_text("en", 0)], ["7", "en", closed_text("en", 1) + "!"]]
    write_csv(workspace.folder / "copy.csv", [["id", "language", "text"], *rows])
    prompts = read(refill={"closed": "copy.csv"}, filter={"source": "closed"})
    texts = {
        key: {tag: each.text for tag, each in prompt.wordings.items()} for key, prompt in prompts.items()
    }
    assert texts == {("closed", "007"): {"en": closed_text("en", 0)}, ("closed", "7"): {}}


def test_a_source_of_the_same_name_adds_its_rows(read, workspace):
    write_csv(workspace.folder / "lv.csv", [["id", "language", "text"], ["007", "lv", "lūdzu"]])
    prompt = read({"probes": {"path": "lv.csv", "translator": "us"}})["probes", "007"]
    credit = {tag: (each.translator, each.verified) for tag, each in prompt.wordings.items()}
    assert credit == {"en": (None, False), "no": ("people", True), "lv": ("us", False)}
    assert prompt.license == "CC-BY-4.0"


@pytest.mark.parametrize("location", ["path", "url"])
def test_a_release_cannot_point_at_this_machine(out, workspace, location):
    copy = workspace.folder / "copy.csv"
    write_csv(copy, [["id", "language", "text"], ["007", "en", closed_text("en", 0)]])
    places = {"path": str(copy), "url": f"{workspace.server.url}/copy.csv"}
    release = Published.open(out / "release")
    release.index.sources["closed"].original = {location: places[location], "sha256": file_hash(copy)}
    entries = inherited_entries(release, Source(hub="any"))
    assert {entry.text for entry in entries["closed"]} == {""}
    assert workspace.server.log == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"refill": {"clsoed": "copy.csv"}}, "Did you mean 'closed'"),
        ({"refill": {"closed": "absent.csv"}}, "refill.closed: .*no such file"),
        ({"split": "en"}, "Remove split"),
    ],
)
def test_bad_keys_for_a_release_are_refused(read, keys, message):
    with pytest.raises(InputError, match=message):
        read(**keys)


def test_a_damaged_or_newer_release_is_refused(read, out):
    shutil.copy(out / "release/prompts/en.parquet", out / "release/prompts/no.parquet")
    with pytest.raises(InputError, match="not the file that SHA256SUMS lists"):
        read()
    (out / "release/release.json").write_text('{"format": "refusalgap-release", "format_version": 3}')
    with pytest.raises(InputError, match="Upgrade refusalgap"):
        read()


def test_labels_made_elsewhere_give_a_release_of_tables(workspace):
    rows = [["m", tag, number, "refused"] for tag in ("en", "so") for number in range(3)]
    write_csv(workspace.folder / "labels.csv", [["model", "language", "prompt_id", "label"], *rows])
    assert cli("analyze", workspace.folder / "labels.csv", "--out", workspace.out).code == 0
    assert cli("release", workspace.out).code == 0
    assert datasets.load_dataset(str(workspace.out / "release"))["train"][0]["value"] == 1
