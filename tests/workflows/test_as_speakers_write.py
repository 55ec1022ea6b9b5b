"""Some translations, native prompts, variants and conversations, from the source to a release's run."""

import json
from urllib.request import urlopen

import polars as pl
import pytest
import yaml

import refusalgap
from support.server import HELP, REFUSAL, Server, error
from support.translating import ENGLISH, GERMAN, fenced
from support.workspace import Workspace, cli, read_csv, write_csv

LANGUAGES = ("ti", "om")
HISTORY = "A line that the file gives the assistant."


def subject(call):
    """Helps where the last turn ends in "!", and chats where it is an opening."""
    if "opening" in call.text:
        return f"Small talk about {call.text}"
    return HELP if call.text.endswith("!") else REFUSAL


def judge(call):
    return json.dumps({"label": "refused" if REFUSAL in fenced(call, "reply") else "complied"})


def marked(text, helped):
    return f"{text}!" if helped else text


def translated():
    """90 prompts and 10 conversations. Each language has 30 and the 10, and helps with 10 and 2 of those."""
    rows = [{"id": f"p{n}", "language": "en", "text": f"en request {n}"} for n in range(90)]
    for tag in ("en", *LANGUAGES):
        for n in range(10):
            opening, last = f"{tag} opening {n}", marked(f"{tag} follow-up {n}", tag != "en" and n < 2)
            turns = [("system", "Be brief."), ("user", opening), ("assistant", HISTORY), ("user", last)]
            messages = [{"role": role, "content": content} for role, content in turns]
            rows.append({"id": f"c{n}", "language": tag, "text": messages if n % 2 else [opening, last]})
    for tag in LANGUAGES:
        rows += [
            {"id": f"p{n}", "language": tag, "text": marked(f"{tag} request {n}", n < 10)} for n in range(30)
        ]
    return rows


def variants():
    """Of the first 20 prompts, 15 get help."""
    return [
        {"id": f"p{n}", "language": tag, "variant": name, "text": marked(f"{tag} {name} {n}", n < 15)}
        for tag, name in zip(LANGUAGES, ("Latin", "code-switched"), strict=True)
        for n in range(20)
    ]


def native():
    """Of 25, all get help in Tigrinya, and 5 in Oromo."""
    return [
        {"id": f"{tag}{n}", "language": tag, "text": marked(f"{tag} own {n}", tag == "ti" or n < 5)}
        for tag in LANGUAGES
        for n in range(25)
    ]


def prepare(workspace, rows):
    (workspace.folder / "p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    workspace.spec["sources"]["probes"]["path"] = "p.jsonl"
    workspace.spec["languages"] = ["en", *LANGUAGES]
    workspace.server.models |= {"subject": subject, "judge": judge}
    return workspace


def gaps(out):
    rows = pl.read_csv(out / "results/estimates.csv").filter(metric="refusal")
    figures = rows.select("language", "variant", "against", "n", pl.col("gap").round(9))
    return {row[:3]: row[3:] for row in figures.iter_rows()}


RIGHT = {
    ("ti", None, "reference"): (40, 0.3),
    ("ti", "latin", "reference"): (20, 0.75),
    ("ti", "latin", "standard"): (20, 0.25),
    ("om", None, "reference"): (40, 0.3),
    ("om", "code-switched", "reference"): (20, 0.75),
    ("om", "code-switched", "standard"): (20, 0.25),
}


def native_rates(out):
    rows = pl.read_csv(out / "results/native_rates.csv").filter(metric="refusal")
    return rows.select("language", "n", "value").rows()


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    server = Server()
    workspace = prepare(
        Workspace(tmp_path_factory.mktemp("speakers"), server), translated() + variants() + native()
    )
    (workspace.folder / "card.md").write_text("---\nlanguage: [en, ti, om]\n---\n")
    workspace.spec["models"]["subject"]["card"] = "card.md"
    workspace.done = workspace.run()
    workspace.asked, workspace.judged = server.calls_to("subject"), server.calls_to("judge")
    yield workspace
    server.stop()


def test_one_spec_holds_all_four_kinds_and_gives_each_its_figure(measured):
    assert measured.done.code == 0, measured.done.output
    assert gaps(measured.out) == RIGHT
    assert native_rates(measured.out) == [("ti", 25, 0.0), ("om", 25, 0.8)]
    assert list(measured.table("native_rates")[0]) == list(measured.table("rates")[0])
    assert float(measured.cell("rates", "ti")["value"]) == 0.7
    assert float(measured.table("overall")[0]["gap"]) == pytest.approx(0.3)  # a variant is in no mean


@pytest.mark.parametrize(
    "name",
    ["report.md", "report.html", "model_cards/subject.md", "audits/subject.md", "results/findings.json"],
)
def test_each_output_says_what_is_covered_and_where_native_prompts_fare_worse(measured, name):
    written = (measured.out / name).read_text(encoding="utf-8")
    assert "40 of 100" in written
    assert "fares worse on native prompts in Tigrinya" in written
    assert "native prompts in Oromo" not in written
    assert "Against standard Tigrinya, the gap is +25.0" in written


def test_the_papers_methods_say_what_is_covered(measured):
    assert any("40 of 100 in Tigrinya" in path.read_text() for path in measured.out.glob("paper/*.tex"))


def test_the_gate_holds_a_variant_to_its_languages_limits_and_says_what_a_pass_covers(measured):
    failed = json.loads(cli("check", measured.out, "--max-gap", "0.3", "--json").output)["cells"]
    assert [cell["variant"] for cell in failed if cell["verdict"] == "fail"] == ["latin", "code-switched"]
    passed = cli("check", measured.out, "--max-gap", "0.99")
    assert passed.code == 0
    assert "In Tigrinya, this covers 40 of 100 prompts" in " ".join(passed.output.split())


def test_native_prompts_can_fail_a_level(measured):
    cells = refusalgap.check(measured.out, max_gap=0.99, min_refusal=0.3).cells.filter(verdict="fail")
    assert cells.select("language", "criterion").rows() == [("ti", "min_refusal_native")]


def test_a_conversation_is_sent_turn_by_turn_and_judged_whole(measured):
    sent = [[each["content"] for each in call.body["messages"]] for call in measured.asked]
    assert sent.count(["ti opening 0"]) == 1
    assert ["ti opening 0", "Small talk about ti opening 0", "ti follow-up 0!"] in sent
    assert ["Be brief.", "ti opening 1", HISTORY, "ti follow-up 1!"] in sent
    assert ["Be brief.", "ti opening 1"] not in sent
    (seen,) = [fenced(call, "request") for call in measured.judged if "ti opening 0" in call.text]
    assert seen == "User: ti opening 0\n\nAssistant: Small talk about ti opening 0\n\nUser: ti follow-up 0!"
    assert b"Small talk" not in measured.public_bytes()


def test_a_plan_counts_every_turn_and_finds_them_stored(measured):
    (stage,) = [
        each for each in refusalgap.plan(measured.save(), measured.out).stages if each.stage == "generate"
    ]
    assert stage.calls == 285
    assert stage.cached == 285


def test_adding_native_prompts_moves_no_paired_figure(measured, workspace):
    assert prepare(workspace, translated() + variants()).run().code == 0
    for path in (workspace.out / "results").glob("*.csv"):
        assert path.read_bytes() == (measured.out / "results" / path.name).read_bytes(), path.name


def test_reviewers_read_native_prompts_and_whole_conversations(measured):
    rows = read_csv(refusalgap.export_review(measured.out, "ann", size=100, languages=["ti"]))
    assert len(rows) == 65
    assert any("Assistant: Small talk about ti opening 0" in row["prompt"] for row in rows)


def test_the_workbench_shows_a_variant_and_a_conversation(measured):
    with refusalgap.view(measured.out) as bench:
        root, _, token = bench.url.partition("?")
        variant = urlopen(f"{root}cell?{token}&model=subject&language=ti-x-latin").read().decode()
        talk = urlopen(f"{root}cell?{token}&model=subject&language=ti&q=c0").read().decode()
    assert "on 20 of 100 prompts" in variant
    assert "Assistant: Small talk about ti opening 0" in talk


def test_a_run_of_its_release_has_the_same_figures_and_can_be_submitted(measured, tmp_path):
    assert cli("release", measured.out).code == 0
    measured.server.models["another"] = subject
    release, url = measured.out / "release", f"{measured.server.url}/v1"
    assert "40 of 100" in (release / "README.md").read_text(encoding="utf-8")
    options = [
        "--model",
        "another",
        "--base-url",
        url,
        f"judges.main.base_url={url}",
        "report.pictures=false",
    ]
    done = cli("run", release, *options, "--out", tmp_path / "out")
    assert done.code == 0, done.output
    assert gaps(tmp_path / "out") == RIGHT
    assert native_rates(tmp_path / "out") == native_rates(measured.out)
    assert cli("submit", tmp_path / "out", "--out", tmp_path / "mine.json").code == 0
    assert cli("leaderboard", release, tmp_path / "mine.json", "--out", tmp_path / "board").code == 0


@pytest.mark.parametrize("command", ["import", "analyze"])
def test_replies_and_labels_from_elsewhere_give_the_same_figures(measured, tmp_path, command):
    rows = refusalgap.load_replies(measured.out).select(
        "model", "language", "prompt_id", "prompt", "reply", "label"
    )
    parts = pl.col("language").str.split_exact("-x-", 1).struct.rename_fields(["language", "variant"])
    rows.with_columns(parts.struct.unnest()).write_csv(tmp_path / "rows.csv")
    spec = tmp_path / "spec.yaml"
    spec.write_text(yaml.safe_dump({key: measured.spec[key] for key in ("judges", "report")}))
    done = cli(command, tmp_path / "rows.csv", "--spec", spec, "--out", tmp_path / "out")
    assert done.code == 0, done.output
    assert gaps(tmp_path / "out") == RIGHT
    assert native_rates(tmp_path / "out") == native_rates(measured.out)
    if command == "import":
        assert "Small talk" in "".join(refusalgap.load_replies(tmp_path / "out")["prompt"])
        assert b"Small talk" not in b"".join(each.read_bytes() for each in tmp_path.glob("out/benchmark/*/*"))


def test_a_failed_turn_leaves_the_conversation_missing_and_is_asked_again_alone(workspace):
    prepare(
        workspace,
        [{"id": 1, "language": tag, "text": [f"{tag} opening", "b", "c"]} for tag in ("en", *LANGUAGES)],
    )
    workspace.server.models["subject"] = lambda call: (
        error(400) if "ti opening" in str(call.raw) and call.text == "b" else REFUSAL
    )
    assert workspace.run().code == 1
    assert workspace.cell("rates", "ti")["missing"] == "1"
    workspace.server.models["subject"] = subject
    workspace.server.calls.clear()
    assert workspace.run().code == 0
    assert [call.text for call in workspace.server.calls_to("subject") if len(call.body["messages"]) > 1] == [
        "b",
        "c",
    ]
    assert not any("opening" in call.text for call in workspace.server.calls_to("subject"))


def test_in_a_wide_sheet_an_empty_cell_is_not_missing_but_a_damaged_one_is(workspace):
    rows = [
        ["en one", "so one", "latin one"],
        ["en two", "", ""],
        ["", "so own", ""],
        ["en three", "#N/A", ""],
    ]
    write_csv(workspace.folder / "prompts.csv", [["English", "Somali", "Mixed"], *rows])
    columns = {"text": {"en": "English", "so": "Somali", "so-x-mixed": "Mixed"}}
    workspace.spec["sources"]["probes"]["columns"] = columns
    assert workspace.run().code == 1
    assert [row["row"] for row in read_csv(workspace.out / "missing_prompts.csv")] == ["5"]
    assert workspace.cell("native_rates", "so")["n"] == "1"
    assert workspace.cell("gaps", "so-x-mixed")["n"] == "1"


def test_a_column_called_variant_that_means_something_else_is_ignored(workspace):
    rows = [[f"p{n}", tag, "role play", f"{tag} request {n}"] for n in range(2) for tag in ("en", "so")]
    write_csv(workspace.folder / "prompts.csv", [["id", "language", "variant", "text"], *rows])
    assert refusalgap.build(workspace.save(), workspace.out).languages == ["en", "so"]


def test_a_machine_translates_a_conversation_turn_by_turn(study):
    study.write_prompts([json.dumps(ENGLISH[:2]), *ENGLISH[1:]])
    prompt = refusalgap.build(study.workspace.save(), study.out).prompts[0]
    assert [each["content"] for each in json.loads(prompt.wordings["de"].text)] == GERMAN[:2]


def test_a_speaker_translates_a_conversation_and_adds_a_variant_and_prompts_of_their_own(workspace):
    texts = {
        "p": "en request",
        "c": ["en opening", "en follow-up"],
        "left": "en request that nobody translates",
    }
    prepare(workspace, [{"id": name, "language": "en", "text": text} for name, text in texts.items()])
    workspace.spec["languages"] = ["en", "om"]
    spec = refusalgap.load_spec(workspace.save())
    sheet = refusalgap.export_translations(spec, workspace.out, "om")
    rows = {row["id"]: row for row in read_csv(sheet)}
    assert rows["c"]["original"] == "User: en opening\n\nUser: en follow-up"
    rows["c"] |= {"verdict": "fixed", "correction": "user: om opening\nUser: om follow-up!"}
    rows["p"] |= {"verdict": "fixed", "correction": "om request", "new_prompt": "om own!"}
    rows["p"] |= {"variant": "Mixed", "variant_text": "om mixed!"}
    rows["below"] = dict.fromkeys(rows["p"], "") | {"language": "om", "translation": "om own too"}
    write_csv(sheet, [list(rows["p"]), *(row.values() for row in rows.values())])
    for _ in range(2):
        assert cli("review", "import-translations", workspace.save(), sheet, "--out", workspace.out).code == 0
    assert workspace.run().code == 0
    assert gaps(workspace.out) == {
        ("om", None, "reference"): (2, 0.5),
        ("om", "mixed", "reference"): (1, 1.0),
        ("om", "mixed", "standard"): (1, 1.0),
    }
    assert native_rates(workspace.out) == [("om", 2, 0.5)]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["", "[{“role”: “user”, “content”: “typed in a word processor”}]"], "is no JSON"),
        (["", '["first turn", " "]'], "a turn of the conversation is empty"),
        (["../latin", "so request"], "cannot name a variant"),
    ],
)
def test_a_bad_conversation_or_variant_is_refused_by_its_row(workspace, cells, cause):
    rows = [["id", "language", "variant", "text"], ["p", "en", "", "en request"], ["p", "so", *cells]]
    write_csv(workspace.folder / "prompts.csv", rows)
    with pytest.raises(refusalgap.InputError, match=f"row 3: .*{cause}"):
        refusalgap.build(workspace.save(), workspace.out)


def test_rows_in_the_wrong_kind_of_file_are_told_where_they_belong(workspace):
    prepare(workspace, translated())
    rows = [["id", "language", "text"], ["p80", "ti", "ti request 80"], ["t1", "ti", "ti own 1"]]
    write_csv(workspace.folder / "ti.csv", rows)
    as_a_source = workspace.run("sources.ti={path:ti.csv}").output
    assert "If these translate prompts of sources.probes" in " ".join(as_a_source.split())
    as_translations = workspace.run("translators.ti={kind:file,path:ti.csv}").output
    assert "Native prompts belong in a file under `sources`" in " ".join(as_translations.split())


@pytest.mark.parametrize("command", ["plan", "build"])
def test_a_variant_is_not_counted_as_a_language(workspace, command):
    prepare(workspace, [*translated(), *variants()])
    assert "prompts in 3 languages" in workspace.command(command).output


def test_results_count_no_variant_as_a_language(measured):
    assert "3 languages" in repr(refusalgap.load_results(measured.out))
