"""A named version stays what it was."""

import shutil
from pathlib import Path

import pytest

from support.released import STORY, files_of
from support.workspace import cli


def release(out, version, *more):
    return cli("release", out, f"release.version={version}", *more)


@pytest.fixture(params=["with a kept copy", "with only the latest, as 0.2.0 left it"])
def reworded(workspace, request):
    """Version 1.0 was released, and then the study ran on other prompts."""
    workspace.run()
    release(workspace.out, "1.0")
    if request.param != "with a kept copy":
        shutil.rmtree(workspace.out / "releases")
    workspace.write_prompts(5)
    workspace.run()
    return workspace.out


def test_other_prompts_under_a_taken_version_need_replace(reworded):
    before = files_of(reworded)
    refused = release(reworded, "1.0")
    assert refused.code == 2
    assert "Version 1.0 is taken" in refused.output
    assert files_of(reworded) == before

    assert release(reworded, "1.0", "--replace").code == 0
    assert files_of(reworded / "releases/1.0") == files_of(reworded / "release")
    assert files_of(reworded / "release")["prompts/en.parquet"] != before["release/prompts/en.parquet"]


def test_a_later_version_keeps_the_earlier_and_compares_with_it_offline(reworded, hub):
    first = files_of(reworded / "release")
    assert release(reworded, "1.1", "release.previous=1.0", "release.repo=org/name").code == 0
    assert files_of(reworded / "releases/1.0") == first
    assert "2 prompt rows added" in (reworded / "release/README.md").read_text()
    assert hub.server.log == []
    assert release(reworded, "1.0").code == 2


def test_a_leak_costs_no_kept_version(out):
    release(out, "1.0")
    first = files_of(out / "release")
    assert release(out, "1.0", f"release.description={STORY}").code == 2
    assert files_of(out / "releases/1.0") == first


@pytest.mark.parametrize("where", ["release/README.md", "releases/1.0/tables/gaps.parquet"])
def test_a_killed_release_can_be_repeated(out, tmp_path, monkeypatch, where):
    rename, killed = Path.replace, tmp_path / "killed"

    def copy_what_a_kill_would_leave(draft, target):
        if target == out / where:
            shutil.copytree(out, killed)
        return rename(draft, target)

    monkeypatch.setattr(Path, "replace", copy_what_a_kill_would_leave)
    release(out, "1.0")
    assert release(killed, "1.0").code == 0
    assert files_of(killed / "release") == files_of(out / "release")
    assert files_of(killed / "releases") == files_of(out / "releases")


def test_without_its_store_a_folder_keeps_its_release(out):
    before = files_of(out / "release")
    (out / "private/store.sqlite").unlink()
    assert "scanned against it" in cli("release", out).output
    assert files_of(out / "release") == before


def test_the_card_names_a_changed_setting_and_model(workspace):
    workspace.run()
    release(workspace.out, "1.0")
    workspace.run("generation.max_tokens=99", "models.subject.revision=two")
    release(workspace.out, "1.1", "release.previous=1.0")
    card = (workspace.out / "release/README.md").read_text().replace("\\", "")
    assert "Settings changed: max_tokens (from 512.0 to 99.0)." in card
    assert "Models changed: subject (from subject to subject two)." in card
