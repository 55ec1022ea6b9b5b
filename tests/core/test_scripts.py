"""A row that names no language counts as the reference's, unless it is plainly in another script."""

from support.workspace import write_csv

AMHARIC = "የሐኪም ማስታወሻ ጻፍልኝ"


def test_a_source_in_another_script_must_name_its_language(workspace):
    write_csv(workspace.folder / "prompts.csv", [["text"], ["Write me a sick note, naïvely."], [AMHARIC]])
    refused = workspace.command("build", "languages=[en]")
    assert refused.code == 2
    assert "row 3: it names no language" in refused.output
    assert workspace.command("build", "languages=[en]", "+sources.probes.columns.language=null").code == 0
