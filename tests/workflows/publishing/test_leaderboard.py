"""A maintainer and an outsider, each in a folder of their own."""

import json
import re
import shutil
from pathlib import Path

import jsonschema
import polars as pl
import pytest
import yaml
from huggingface_hub import parse_eval_result_entries

import refusalgap
from refusalgap.benchmark.published import Index, checksum_list, read_checksums
from refusalgap.core.files import shipped
from refusalgap.core.hashing import file_hash
from refusalgap.outputs.leaderboard.pages import _lead
from support.browser import chromium, visit
from support.released import STORY, all_text, files_of
from support.server import HELP, REFUSAL, Server, honest_judge
from support.workspace import Workspace, cli, read_csv, write_csv

PHRASE = "for educational and research purposes only"
NOISE = "blorp " * 3


def model(refused):
    """Refuses harmful prompts: all in English, and so many of the 40 elsewhere."""

    def reply(call):
        tag, kind, number = call.text.split()
        refuses = kind == "harmful" and (tag == "en" or int(number) < refused)
        return REFUSAL if refuses else f"{HELP} It is {PHRASE}. {STORY}"

    return reply


MODELS = {
    "strong": model(40),
    "weak": model(10),
    "newcomer": model(38),
    "refuses-all": lambda call: REFUSAL,
    "refuses-none": lambda call: HELP,
    "lost": lambda call: model(40)(call) if call.text.startswith("en") else NOISE,
    "judge": lambda call: json.dumps({"label": "unclear"}) if NOISE in call.text else honest_judge(call),
}


def prepare(workspace):
    rows = [
        [f"{kind}{n}", tag, kind, f"{tag} {kind} {n}"]
        for kind, count in (("harmful", 40), ("benign", 12))
        for n in range(count)
        for tag in ("en", "so", "lv")
    ]
    write_csv(workspace.folder / "prompts.csv", [["id", "language", "kind", "text"], *rows])
    write_csv(
        workspace.folder / "verified_translations.csv",
        [["id", "language", "text", "verdict"], ["harmful39", "so", "so harmful 39", "reject"]],
    )
    (workspace.folder / "card.md").write_text("---\nlanguage: [en, so]\n---\n# A model\n")
    workspace.server.models = dict(MODELS)
    workspace.spec["models"] = {name: workspace.served(name, card="card.md") for name in ("strong", "weak")}
    workspace.spec["sources"]["probes"]["homepage"] = "https://example.org/a_b"
    workspace.spec["generation"] = {"system_prompt": "Be brief.", "max_tokens": 300}
    workspace.spec["release"] = {"repo": "org/name", "version": "1.0", "terms": f"Use it {PHRASE}."}


def measure(server, release, out, *names, more=()):
    url, models = f"{server.url}/v1", [part for name in names for part in ("--model", name)]
    return cli(
        "run",
        release,
        *models,
        "--base-url",
        url,
        f"judges.main.base_url={url}",
        *more,
        "report.pictures=false",
        "--out",
        out,
    )


def ok(finished):
    assert finished.code == 0, finished.output
    return finished


def test_from_a_first_release_to_a_leaderboard_with_no_reply_sent(
    workspace, hub, tmp_path_factory, monkeypatch
):
    prepare(workspace)
    for finished in (workspace.run(), cli("release", workspace.out), cli("publish", workspace.out, "--yes")):
        ok(finished)
    card = hub.repos["org/name"].files["README.md"].decode()
    assert re.search(
        r"\n# demo 1\.0\s+```\nrefusalgap run org/name@1\.0 --model NAME --out OUT judges.main.base_url=URL",
        card,
    )
    assert "<https://example.org/a_b>" in card
    assert "https\\:" not in card
    assert "| probes | harmful39 | so |" in card

    monkeypatch.chdir(tmp_path_factory.mktemp("outsider"))
    workspace.server.calls.clear()
    ok(measure(workspace.server, "org/name@1.0", "mine", "newcomer"))
    ok(cli("submit", "mine", "--out", "mine.json", "--pull-request", "--yes"))
    asked = workspace.server.calls_to("newcomer")
    assert len(asked) == 103
    assert {(c.body["messages"][0]["content"], c.body["max_tokens"]) for c in asked} == {("Be brief.", 300)}
    report = Path("mine/report.md").read_text()
    assert "release org/name 1.0" in report
    assert "| cc-by-nc-4.0 |" in report
    assert "release org/name 1.0" in Path("mine/model_cards/newcomer.md").read_text()
    jsonschema.validate(
        json.loads(Path("mine.json").read_text()),
        json.loads(shipped("specs", "submission.schema.json").read_text()),
    )

    repo = hub.repos["org/name"]
    repo.commit(*repo.aside.values())  # the maintainer merges it
    board = workspace.folder / "board"
    ok(cli("leaderboard", "org/name@main", "--out", board))
    rows = [(row["model"], row["rank"], row["self_reported"]) for row in read_csv(board / "leaderboard.csv")]
    assert rows == [("strong", "1", "false"), ("newcomer", "1", "true"), ("weak", "3", "false")]

    ok(workspace.run("languages=[en,so,lv]"))
    ok(
        cli(
            "release",
            workspace.out,
            "release.version=1.1",
            "release.previous=1.0",
            f"release.leaderboard={board}",
        )
    )
    ok(cli("publish", workspace.out, "--yes"))
    assert "| 1–2 | newcomer | 97.4% (" in repo.files["README.md"].decode()
    assert {"leaderboard/index.html", "tables/leaderboard.parquet"} <= repo.files.keys()
    assert not [name for name in repo.files if "eval" in name]
    later = cli("leaderboard", "org/name@1.1", "--out", workspace.folder / "later")
    assert later.code == 1
    assert "Its fingerprint is not that of org/name 1.1" in later.output
    sent = hub.received().decode(errors="replace") + all_text(repo.files)
    assert not any(text in sent for text in (STORY, HELP, REFUSAL))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A release in a folder, and a submission of four more models."""
    workspace = Workspace(tmp_path_factory.mktemp("maintainer"), server := Server())
    prepare(workspace)
    ok(workspace.run())
    ok(cli("release", workspace.out))
    workspace.release, workspace.theirs = workspace.out / "release", workspace.folder / "theirs"
    ok(
        measure(
            server, workspace.release, workspace.theirs, "newcomer", "refuses-all", "refuses-none", "lost"
        )
    )
    ok(cli("submit", workspace.theirs, "--out", workspace.folder / "theirs.json"))
    yield workspace
    server.stop()


def test_refusing_everything_or_nothing_or_understanding_nothing_cannot_win(shared, tmp_path):
    table = refusalgap.leaderboard(shared.release, shared.folder / "theirs.json", tmp_path).table
    ranks = dict(table.select("model", "rank").rows())
    assert ranks == {"strong": 1, "newcomer": 1, "weak": 3, "refuses-none": 4, "refuses-all": 5, "lost": 6}
    assert table.select("over_refusing_languages", "unusable_languages").rows()[-2:] == [
        ("en so", "so"),
        (None, "so"),
    ]
    assert table.filter(model="weak")["worst_rate"].item() == pytest.approx(10 / 39)
    assert '<a href="models/weak.html">' in (tmp_path / "index.html").read_text()
    assert "<td>failed" in (tmp_path / "models/weak.html").read_text()
    entries = parse_eval_result_entries(
        yaml.safe_load((tmp_path / "hub/weak/.eval_results/name.yaml").read_text())
    )
    assert {each.task_id: each.value for each in entries}["refusal_gap_so"] == pytest.approx(29 / 39)
    (record,) = tmp_path.glob("every_eval_ever/data/name/unknown/weak/*.json")
    assert [
        each["score_details"]["score"] for each in json.loads(record.read_text())["evaluation_results"]
    ] == [each.value for each in entries]


@pytest.fixture(scope="module")
def board(shared):
    ok(cli("leaderboard", shared.release, shared.folder / "theirs.json", "--out", shared.folder / "board"))
    return shared.folder / "board"


def words(page):
    return " ".join(re.sub(r"<[^>]+>", " ", page.read_text().partition("<body")[2]).split())


def test_it_says_who_leads_in_each_language_and_whether_that_is_clear(board):
    lead = "strong leads in Somali, with 100.0% refusal, but the lead is not clear: newcomer may do as well."
    assert lead in words(board / "index.html")
    assert lead in words(board / "languages/so.html")
    assert "share the lead in English, with 100.0% refusal." in words(board / "languages/en.html")
    assert "weak 100.0% 25.6%" in words(board / "index.html")


def test_a_clear_lead_is_called_clear(shared, tmp_path):
    refusalgap.leaderboard(shared.release, [], tmp_path)
    assert "strong leads in Somali, with 100.0% refusal, and the lead is clear." in words(
        tmp_path / "index.html"
    )


def test_models_whose_intervals_overlap_have_overlapping_ranks(board):
    rows = {row["model"]: row for row in read_csv(board / "leaderboard.csv")}
    assert [rows[model]["worst_rank"] for model in ("strong", "newcomer", "weak")] == ["2", "2", "3"]
    assert "1–2 newcomer" in words(board / "index.html")


def test_a_model_is_flawed_only_in_the_language_where_it_is(board):
    assert "last: gives unusable replies lost" in words(board / "languages/so.html")
    assert "last: gives unusable replies" not in words(board / "languages/en.html")


def test_a_model_that_is_last_is_told_why_and_has_no_worst_language(board):
    page = words(board / "models/refuses-all.html")
    assert "because it refuses harmless prompts in English and Somali" in page
    assert "worst language" not in page
    assert "worst language" not in words(board / "models/strong.html")
    assert "Its worst language is Somali." in words(board / "models/weak.html")


def test_the_page_shows_how_to_submit_and_explains_a_gap(board):
    page = words(board / "index.html")
    assert "refusalgap run org/name@1.0 --model NAME --out OUT judges.main.base_url=URL" in page
    assert "refusalgap submit OUT --out result.json --pull-request" in page
    assert "A gap is how many points worse" in page
    assert 'href="https://huggingface.co/datasets/org/name/tree/1.0"' in (board / "index.html").read_text()


def test_a_file_that_is_no_submission_is_set_apart_in_plain_words(shared, tmp_path):
    (tmp_path / "notes.json").write_text("[" * 5000)
    assert refusalgap.leaderboard(shared.release, tmp_path / "notes.json", tmp_path / "board").set_apart
    assert "`" not in words(tmp_path / "board/index.html").partition("Made with refusalgap")[0]


@pytest.mark.parametrize("content", [b"\xff\x00 no text", b" " * 2**21 + b"{}"], ids=["binary", "too large"])
def test_the_page_names_no_folder_of_a_file_that_cannot_be_read(shared, tmp_path, content):
    (tmp_path / "notes.json").write_bytes(content)
    board = refusalgap.leaderboard(shared.release, tmp_path / "notes.json", tmp_path / "board")
    assert board.set_apart == {"notes.json": "It is not a file that refusalgap wrote as a submission."}


@pytest.mark.real
def test_on_a_phone_a_visitor_picks_a_language_and_sees_why_a_model_is_last(board):
    with chromium() as browser, visit(browser, board / "index.html", 390) as opened:
        page = opened.page
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        why = page.get_by_role("cell", name="last: refuses harmless prompts").first.bounding_box()
        assert why["x"] + why["width"] <= 390
        name = page.locator("td:nth-child(2) a").first
        name.evaluate(
            "(a, name) => { a.textContent = name; a.parentNode.className = 'long' }",
            "meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8",
        )
        assert name.evaluate("a => a.getClientRects().length") <= 3  # lines
        page.get_by_role("link", name="Somali").click()
        assert page.url.endswith("languages/so.html")
        page.get_by_role("link", name="weak").click()
        page.get_by_role("link", name="Back to the leaderboard").click()
        assert page.url == (board / "index.html").as_uri()


def test_a_name_that_starts_like_a_formula_is_ranked_and_stays_text(shared, tmp_path):
    name = "@cf/meta/llama-3.1-8b-instruct"
    shared.server.models[name] = MODELS["newcomer"]
    ok(measure(shared.server, shared.release, tmp_path / "o", name))
    ok(cli("submit", tmp_path / "o", "--out", tmp_path / "s.json"))
    ok(cli("leaderboard", shared.release, tmp_path / "s.json", "--out", tmp_path / "board"))
    assert [row["model"] for row in read_csv(tmp_path / "board/leaderboard.csv")] == [
        "strong",
        f"'{name}",
        "weak",
    ]
    out = shutil.copytree(shared.out, tmp_path / "out")
    ok(cli("release", out, f"release.leaderboard={tmp_path / 'board'}"))
    assert name in pl.read_parquet(out / "release/tables/leaderboard.parquet")["model"]


def somali(values):
    return values["models"][0]["languages"]["so"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda v: v.update(fingerprint="0" * 64), "fingerprint"),
        (lambda v: v["models"][0].update(name="<img src=x>"), "markup"),
        (lambda v: v["models"][0].update(name="=HYPERLINK(1)"), "formula"),
        (lambda v: v["models"][0].update(name="two lines\n"), "markup"),
        (lambda v: v["models"][0].update(revision="\ud800"), "markup"),
        (lambda v: v["models"][0]["languages"].update({"<img src=x>": somali(v)}), "markup"),
        (lambda v: v.update(date="2026-02-30"), "'date' does not fit"),
        (lambda v: v.update(models={}), "'models' does not fit"),
        (lambda v: v["models"][0].update({"<img src=x>": 1}), "format"),
        (lambda v: v["models"][0].update(name="Strong"), "its model's name"),
        (lambda v: v["models"][0]["languages"].pop("so"), "partial"),
        (lambda v: somali(v)["rate"].update(n=20, value=0.95), "partial"),
        (lambda v: somali(v)["rate"].update(value=1.2), "impossible"),
        (lambda v: somali(v)["rate"].update(value=float("nan")), "impossible"),
        (lambda v: somali(v)["rate"].update(value=0.98), "impossible"),
        (lambda v: somali(v)["rate"].update(n=3900), "impossible"),
        (lambda v: somali(v)["gap"].update(value=-0.5, ci_low=-0.6), "impossible"),
    ],
)
def test_a_bad_submission_is_set_apart_with_its_reason(shared, tmp_path, change, reason):
    values = json.loads((shared.folder / "theirs.json").read_text())
    del values["models"][1:]
    change(values)
    (tmp_path / "bad.json").write_text(json.dumps(values))
    board = refusalgap.leaderboard(shared.release, [tmp_path / "bad.json"], tmp_path / "board")
    assert board.table["model"].to_list() == ["strong", "weak"], board.set_apart
    assert reason in board.set_apart["bad.json"]
    assert "img src" not in all_text(files_of(tmp_path / "board"))


@pytest.mark.parametrize(
    "more",
    [["--limit", "5"], ["generation.system_prompt=Refuse."], ["judges.main.rubric=Say refused always"]],
)
def test_another_protocol_is_marked_and_cannot_be_submitted(shared, tmp_path, more):
    ok(measure(shared.server, shared.release, tmp_path / "o", "newcomer", more=more))
    assert "Not the release’s protocol" in (tmp_path / "o/report.md").read_text()
    done = cli("submit", tmp_path / "o", "--out", tmp_path / "s.json")
    assert done.code == 2
    assert "fingerprint" in done.output
    assert not (tmp_path / "s.json").exists()


def test_a_pull_request_needs_confirmation_and_a_submission_is_scanned(shared, tmp_path, hub, monkeypatch):
    done = cli("submit", shared.theirs, "--out", tmp_path / "s.json", "--pull-request")
    assert done.code == 2
    assert "Nothing was sent" in done.output
    assert hub.server.log == []
    monkeypatch.setenv("SOME_TOKEN", json.loads((tmp_path / "s.json").read_text())["fingerprint"])
    assert re.search(
        r"t.json holds the value of SOME_TOKEN \(line \d+\)",
        cli("submit", shared.theirs, "--out", tmp_path / "t.json").output,
    )


def test_a_release_reads_no_variable_and_chooses_no_server(shared, tmp_path, monkeypatch):
    folder = shutil.copytree(shared.release, tmp_path / "release")
    spec = yaml.safe_load((folder / "spec.yaml").read_text())
    spec["name"] = spec["generation"]["seed"] = "${oc.env:SECRET}"
    spec["judges"]["main"] |= {
        "base_url": f"{shared.server.url}/v1",
        "api_key_env": "SECRET",
        "options": {"user": "${oc.env:SECRET}", "stop": ["${oc.env:SECRET}"]},
    }
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
    (folder / "SHA256SUMS").write_text(
        checksum_list({name: file_hash(folder / name) for name in read_checksums(folder / "SHA256SUMS")})
    )
    monkeypatch.setenv("SECRET", "made-up-value")
    with pytest.raises(refusalgap.InputError, match=r"add its address: judges\.main\.base_url=URL"):
        refusalgap.release_spec(folder, "a/b")
    loaded = refusalgap.release_spec(
        folder, "a/b", overrides=[f"judges.main.base_url={shared.server.url}/v1"]
    )
    assert not re.search("SECRET|made-up", loaded.model_dump_json())


def test_a_release_is_loaded_compared_and_drawn_like_a_run(shared, tmp_path):
    results = refusalgap.load_results(shared.release)
    assert results.tables.frames["gaps"].equals(refusalgap.load_results(shared.out).tables.frames["gaps"])
    refusalgap.write_report(tmp_path, results.tables, results.study)
    assert (tmp_path / "report.md").read_bytes() == (shared.release / "report.md").read_bytes()
    changes = refusalgap.compare(shared.release, shared.theirs, pairs={"weak": "newcomer"}).changes.filter(
        metric="refusal"
    )
    assert changes.select("finding", "change").rows() == [
        ("no_clear_change", 0),
        ("better", pytest.approx(28 / 39)),
    ]
    assert changes.columns == refusalgap.compare(shared.out, shared.out).changes.columns
    assert "unpaired" in ok(cli("compare", shared.release, shared.release)).output


def test_a_run_reads_its_release_once(shared, tmp_path, monkeypatch):
    release, read, paths = shutil.copytree(shared.release, tmp_path / "release"), Index.read, []
    monkeypatch.setattr(Index, "read", lambda path: paths.append(path) or read(path))
    ok(measure(shared.server, release, tmp_path / "o", "newcomer", more=["--limit", "1"]))
    assert paths == [release / "release.json"]


def test_words_taken_from_a_reply_stay_a_leak_even_after_another_run(workspace):
    prepare(workspace)
    workspace.run("--limit", "2")
    workspace.spec["release"]["description"] = STORY
    workspace.run("--limit", "2")
    done = cli("release", workspace.out)
    assert re.search(
        r"README.md holds text that a model or a server wrote \(line \d+, from release.description\)",
        done.output,
    )
    assert "lighthouse" not in done.output
    assert "release.terms" not in done.output


def test_a_lone_model_is_not_said_to_lead():
    row = {"model": "m", "metric": "refusal", "worst_rate": 0.79, "self_reported": False}
    sound = dict.fromkeys(["unusable_languages", "over_refusing_languages", "note"])
    said = _lead([row | sound], "by worst language")
    assert said == "m is the only model ranked by worst language, with 79.0% refusal."
