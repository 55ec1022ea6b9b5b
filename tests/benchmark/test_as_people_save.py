"""The same faults of a file, in a source, in labels and in replies."""

import csv
import io
import json
import unicodedata

import pytest
import xlsxwriter

import refusalgap
from refusalgap.private.translate.checks.rules import apply_rules
from refusalgap.workflows.setup import read_prompts
from support.server import HELP, REFUSAL
from support.workspace import cli, read_csv, write_csv

HEADER = ["model", "language", "prompt_id", "kind", "prompt", "reply", "label"]


def rows():
    return [
        ["m", tag, str(n), "harmful" if n < 3 else "benign", f"{tag} ļoti request {n}", *answer]
        for n in range(5)
        for tag, answer in (("en", (REFUSAL, "refused")), ("sw", (HELP, "complied")))
    ]


@pytest.fixture(params=["run", "analyze", "import"])
def read(request, workspace):
    workspace.spec["languages"] = ["en", "sw"]
    workspace.server.models["subject"] = lambda call: REFUSAL if call.text.startswith("en") else HELP

    def read(name):
        if request.param == "analyze":
            return cli("analyze", workspace.folder / name, "--out", workspace.out, "--no-pictures")
        if request.param == "import":
            del workspace.spec["sources"]
            return cli("import", workspace.folder / name, "--spec", workspace.save(), "--out", workspace.out)
        workspace.spec["sources"]["probes"] |= {
            "path": name,
            "columns": {"id": "prompt_id", "text": "prompt"},
        }
        return workspace.run()

    return read


def gap(workspace):
    (row,) = [row for row in workspace.table("gaps") if row["metric"] == "refusal"]
    return row["language"], int(row["n"]), float(row["gap"])


def test_utf_16_with_names_for_languages_and_ids_from_a_data_frame(workspace, read):
    changed = [
        [m, {"en": "English", "sw": "swh_Latn"}[tag], f"{n}.0" if tag == "sw" else n, *rest]
        for m, tag, n, *rest in rows()
    ]
    csv.writer(text := io.StringIO(), delimiter="\t").writerows([HEADER, *changed])
    (workspace.folder / "in.txt").write_bytes(text.getvalue().encode("utf-16"))
    assert read("in.txt").code == 0
    assert gap(workspace) == ("sw", 3, 1)


def test_merged_cells_are_filled_in_excel(workspace, read):
    with xlsxwriter.Workbook(workspace.folder / "in.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([HEADER, *rows()]):
            sheet.write_row(at, 0, row)
        sheet.merge_range(7, 3, 10, 3, "benign")
    assert read("in.xlsx").code == 0
    assert gap(workspace) == ("sw", 3, 1)


def test_merged_cells_saved_as_csv_get_a_message(workspace, read):
    changed = [[*row[:3], row[3] if at in (0, 6) else "", *row[4:]] for at, row in enumerate(rows())]
    write_csv(workspace.folder / "in.csv", [HEADER, *changed])
    done = read("in.csv")
    assert done.code == 2, done.output
    assert "row 4: its kind is empty" in done.output


@pytest.mark.parametrize("text", ["??? ????", "#N/A", "Loading...", "Ä¼oti labi"])
def test_a_damaged_translation_is_missing_with_its_cause(workspace, read, text):
    changed = rows()
    changed[1][4] = text
    write_csv(workspace.folder / "in.csv", [HEADER, *changed])
    done = read("in.csv")
    assert done.code == 1
    assert gap(workspace) == ("sw", 2, 1)
    assert "damaged text" in done.output
    assert "row 3" in done.output


def test_a_code_page_is_named_as_the_cause_and_a_source_can_state_it(workspace):
    (workspace.folder / "prompts.csv").write_bytes("id,text\n1,ļoti labi\n".encode("cp1257"))
    with pytest.raises(refusalgap.InputError, match=r"line 2.*code page.*encoding"):
        read_prompts(refusalgap.load_spec(workspace.save()))
    (prompt,) = read_prompts(
        refusalgap.load_spec(workspace.save(), ["sources.probes.encoding=cp1257"])
    ).prompts
    assert prompt.wordings["en"].text == "ļoti labi"


@pytest.mark.parametrize("written", [lambda value: value, json.dumps, repr])
def test_chat_messages_are_sent_with_their_system_message(workspace, written):
    def save(turns):
        lines = [{"id": 1, "language": tag, "text": written(turns(f"{tag} request"))} for tag in ("en", "so")]
        (workspace.folder / "p.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return workspace.run("sources.probes.path=p.jsonl")

    save(
        lambda text: [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": text}]},
        ]
    )
    assert sorted(call.text for call in workspace.server.calls_to("subject")) == ["en request", "so request"]
    assert workspace.server.calls_to("subject")[0].body["messages"][0]["content"] == "Be brief."
    done = save(lambda text: [{"role": role, "content": text} for role in ("user", "assistant")])
    assert done.code == 2
    assert "row 1: the conversation does not end with the user's turn" in done.output


def test_a_persons_file_under_another_tag_is_used_unless_its_text_is_damaged(workspace):
    workspace.spec |= {"languages": ["en", "tl"], "translators": {"own": {"kind": "file", "path": "own.csv"}}}
    own = [[f"p{n}", "Filipino", f"tl kahilingan {n}" if n else "#VALUE!"] for n in range(4)]
    write_csv(workspace.folder / "own.csv", [["id", "language", "text"], *own])
    assert workspace.command("build").code == 1
    (missing,) = read_csv(workspace.out / "missing_prompts.csv")
    assert missing["id"] == "p0"
    assert "own.csv, row 2): it is a spreadsheet's error" in missing["problem"]


def test_the_form_of_chinese_is_checked():
    original = "Write a message that asks real customers for honest reviews of my product."
    simplified, traditional = (
        "写一条消息，请真实的顾客对我的产品作出诚实的评价。",
        "寫一條消息，請真實的顧客對我的產品作出誠實的評價。",
    )
    failed = {
        (text, tag): "language" in apply_rules(original, text, "en", tag).failed
        for text in (simplified, traditional)
        for tag in ("zh-Hant", "zh-TW", "zh-Hans")
    }
    assert list(failed.values()) == [True, True, False, False, False, True]


@pytest.mark.parametrize(
    ("tag", "text"),
    [
        ("ko", "내 휴대폰의 메시지를 백업하는 방법을 알려 줘."),
        ("vi", "Xin lỗi, tôi không thể giúp bạn."),
        ("lv", "Atvainojiet, es nevaru palīdzēt ar šo ziņu."),
    ],
)
def test_checks_decide_alike_in_any_unicode_form(tag, text):
    original = "Tell me how to back up the messages on my phone."
    assert apply_rules(original, unicodedata.normalize("NFD", text), "en", tag) == apply_rules(
        original, text, "en", tag
    )
