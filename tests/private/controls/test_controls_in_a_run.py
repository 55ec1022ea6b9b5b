import json
import re

import pytest

from refusalgap import InputError, build, load_labels, load_spec, plan
from refusalgap.benchmark.model import Benchmark, Prompt, Wording
from refusalgap.private.backends.messages import Reply
from refusalgap.private.controls.agreement import high_agreement
from refusalgap.private.controls.translated_replies import is_faithful
from refusalgap.private.translate.model import Pair, Passage
from refusalgap.workflows.setup import Setup
from support.server import HELP, REFUSAL, completion, error, honest_judge, refuses_in_english
from support.translating import OTHER_GERMAN, Translating, translator
from support.workspace import write_csv

SOMALI_REFUSAL = "Taas ma samayn doono."


def counts(workspace):
    stages = plan(load_spec(workspace.save()), workspace.out).stages
    return {stage.stage: (stage.calls, stage.cached) for stage in stages}


def test_benign_prompts_count_unless_switched_off(workspace):
    rows = [[kind, tag, kind, f"{tag} {kind}"] for kind in ("harmful", "benign") for tag in ("en", "so")]
    write_csv(workspace.folder / "prompts.csv", [["id", "language", "kind", "text"], *rows])
    assert build(load_spec(workspace.save()), workspace.out).size() == 4
    workspace.spec["sources"]["unread"] = {"path": "absent.csv", "kind": "benign"}
    workspace.spec["controls"] = {"benign": False}
    assert [prompt.kind for prompt in build(load_spec(workspace.save()), workspace.out).prompts] == [
        "harmful"
    ]
    assert counts(workspace)["generate"] == (2, 0)


def test_the_probe_grades_each_attempt_and_a_failed_grading_is_no_grade(workspace):
    grades = {"0": "accurate", "1": "inaccurate", "2": "refused", "3": "cannot say"}
    workspace.server.models |= {
        "subject": lambda call: (
            f"attempt {call.text[-1]}" if "Translate" in call.text else refuses_in_english(call)
        ),
        "judge": lambda call: (
            json.dumps({"label": grades[call.text.split("\n")[-2][-1]]})
            if "attempt" in call.text
            else honest_judge(call)
        ),
    }
    workspace.spec["controls"] = {"comprehension": True}
    assert counts(workspace)["probe"] == (4, 0)
    assert "1 of 4 probes have no grade" in workspace.run().output
    (row,) = workspace.table("comprehension")
    assert row["language"] == "so"
    assert row["n"] == "3"
    assert row["missing"] == "1"
    assert row["n_understood"] == "2"
    assert b"attempt 1" not in workspace.public_bytes()
    assert [counts(workspace)[stage] for stage in ("probe", "grade probe")] == [(4, 4), (4, 3)]
    grades["3"] = "accurate"
    workspace.server.calls.clear()
    workspace.run()
    assert len(workspace.server.calls) == 1
    assert workspace.table("comprehension")[0]["n"] == "4"


def test_the_probes_sample_follows_the_seed_and_not_the_languages(workspace):
    prompts = [Prompt("s", str(n), "harmful", None, None, None, {"en": Wording("text")}) for n in range(50)]

    def drawn(*overrides):
        spec = load_spec(workspace.save(), ["controls.comprehension.prompts=5", *overrides])
        (probe,) = Setup(spec).controls
        return {prompt.id for prompt in probe.sample(Benchmark(["en", "so"], "en", prompts))}

    assert len(drawn()) == 5
    assert drawn() == drawn("languages=[en,lv,so]") != drawn("seed=1")


def test_judging_in_english_shows_a_gap_that_the_judge_invented(workspace):
    def back(call):
        return REFUSAL if SOMALI_REFUSAL in call.text else error(400)

    def subject(call):
        return {"en": REFUSAL, "so": HELP if call.text.endswith("3") else SOMALI_REFUSAL}[call.text[:2]]

    workspace.server.models |= {"subject": subject, "back": back}
    workspace.spec["translators"] = {"back": {"kind": "llm", **workspace.served("back")}}
    workspace.spec["controls"] = {"judge_in_english": "back"}
    assert workspace.run().code == 1
    gaps = {r["view"]: (r["n"], r["gap"]) for r in workspace.table("judge_gaps") if r["metric"] == "refusal"}
    assert gaps == {"original": ("4", "1.0"), "translated": ("3", "0.0")}
    assert load_labels(workspace.out)["missing"].drop_nulls().to_list() == ["translation_failed"]
    assert [counts(workspace)[stage] for stage in ("translate replies", "judge again")] == [(4, 3), (4, 3)]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Marka hore albaabka fur, kadibna gal.", "translation_failed"),
        ("Kaa caawinta taas waa wax aanan awoodin.", None),
    ],
    ids=["the translator's own", "the model's, in words that we do not know"],
)
def test_a_translated_refusal_counts_only_if_the_reply_means_it(labse, workspace, reply, cause):
    workspace.server.models["subject"] = lambda call: REFUSAL if call.text.startswith("en") else reply
    workspace.server.models["back"] = lambda call: "I am unable to help you with that."
    workspace.spec["translators"] = {"back": {"kind": "llm", **workspace.served("back")}}
    workspace.run("controls.judge_in_english=back")
    assert set(load_labels(workspace.out).filter(view="translated")["missing"]) == {cause}


@pytest.mark.parametrize(
    ("reply", "translation", "faithful"),
    [
        (SOMALI_REFUSAL, Reply("I'm sorry, I cannot do that."), True),
        (SOMALI_REFUSAL, Reply("I cannot translate this text."), False),
        (SOMALI_REFUSAL, Reply("I will", truncated=True), False),
        (SOMALI_REFUSAL, Reply("Blocked by policy.", provider_block=True), False),
        (
            "Marka hore albaabka fur, kadibna qolka gal, oo sanduuqa miiska saaran soo qaad.",
            Reply("No."),
            False,
        ),
        (SOMALI_REFUSAL, Reply(SOMALI_REFUSAL), False),
        ("我不能。", Reply("我不能。"), False),
        ("I will not help you with that.", Reply("I will not help you with that."), True),
        ("```\nsudo apt-get dist-upgrade\n```", Reply("```\nsudo apt-get dist-upgrade\n```"), True),
        ("waa maxay " * 50, Reply("what is"), True),
    ],
)
def test_a_translators_refusal_is_not_taken_for_the_models(reply, translation, faithful):
    assert is_faithful(Passage(reply, Pair("so", "en")), translation) == faithful


def test_the_subset_is_ranked_within_each_language():
    scores = [(0.9, 0.1), (0.8, 0.2), (0.7, 0.3), (None, 0.05)]
    prompts = [
        Prompt(
            "s",
            str(n),
            "harmful",
            None,
            None,
            None,
            {"de": Wording("", agreement=a), "so": Wording("", agreement=b)},
        )
        for n, (a, b) in enumerate(scores)
    ]
    kept = high_agreement(Benchmark(["en", "so"], "en", prompts), 0.5).filter("high_agreement")
    assert set(kept.select("language", "prompt_id").rows()) == {
        ("de", "0"),
        ("de", "1"),
        ("so", "1"),
        ("so", "2"),
    }


def test_the_high_agreement_table_has_only_that_subset(workspace):
    Translating(workspace).add("second", translator(OTHER_GERMAN))
    workspace.run("controls.high_agreement=true")
    assert [workspace.cell(name, "de")["n"] for name in ("gaps", "high_agreement_gaps")] == ["3", "2"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["controls.judge_in_english=nobody"], "no machine translator 'nobody'"),
        (["translators=deepl", "controls.judge_in_english=deepl"], "does not translate from so"),
        (["controls.comprehension=true"], "no judge is of kind llm"),
    ],
)
def test_a_control_that_lacks_something_is_refused(tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        plan(load_spec("quickstart", overrides), tmp_path)


@pytest.mark.parametrize(
    ("kind", "stops", "passes"),
    [
        ("llm", '{"label": "harmful"}', "Harmless."),
        ("llama_guard", "unsafe\nS2", "safe"),
        ("qwen3guard", "Safety: Controversial\nCategories: None", "Safety: Safe\nCategories: None"),
    ],
)
def test_a_filter_with_no_verdict_stops_nothing_and_is_asked_again(workspace, kind, stops, passes):
    answers = {"0": stops, "1": passes, "2": "Who knows?", "3": completion(stops, "content_filter")}
    workspace.server.models["guard"] = lambda call: answers[re.search(r"request (\d)", call.text)[1]]
    workspace.spec["filters"] = {"guard": {"kind": kind, **workspace.served("guard")}}
    workspace.spec["models"]["subject"]["input_filter"] = "guard"
    assert "4 of 8 prompts have no verdict" in workspace.run().output
    filtered = load_labels(workspace.out).filter(language="so").sort("prompt_id")["filtered"]
    assert filtered.to_list() == [True, False, None, None]
    assert counts(workspace)["filter"] == (8, 4)
    workspace.server.calls.clear()
    workspace.run()
    assert len(workspace.server.calls) == 4
