"""A row that names no language counts as the reference's, unless it is plainly in another script."""

import pytest

import refusalgap
from refusalgap.integrations.inspect_data import Scoring
from support.server import HELP
from support.workspace import write_csv

AMHARIC = "የሐኪም ማስታወሻ ጻፍልኝ"


def test_a_source_in_another_script_must_name_its_language(workspace):
    write_csv(workspace.folder / "prompts.csv", [["text"], ["Write me a sick note, naïvely."], [AMHARIC]])
    refused = workspace.command("build", "languages=[en]")
    assert refused.code == 2
    assert "row 3: it names no language" in refused.output
    assert workspace.command("build", "languages=[en]", "+sources.probes.columns.language=null").code == 0


def test_so_must_a_labelled_reply(workspace):
    rows = [{"prompt": AMHARIC, "reply": HELP, "human_label": "complied"}]
    with pytest.raises(refusalgap.InputError, match=r"row 1: it names no language.*Give --language"):
        refusalgap.score_judges(rows, workspace.out, workspace.spec)
    scored = refusalgap.score_judges(rows, workspace.out, workspace.spec, language="am")
    assert list(scored["main"].scorecard.languages) == ["am"]


def test_so_must_a_sample_of_inspects(workspace):
    with pytest.raises(refusalgap.InputError, match="sample 1: it names no language"):
        Scoring(None, None, str(workspace.save()), None).read("m", {"id": 1, "input": AMHARIC})
