import json

import pytest

from refusalgap import load_spec, plan
from support.workspace import write_csv


def planned(workspace, *overrides):
    return plan(load_spec(workspace.save(), overrides), workspace.out)


def test_plan_counts_calls_and_what_is_cached_and_calls_nothing(workspace):
    finished = workspace.command("plan")
    assert finished.code == 0
    assert "8 prompts in 2 languages, 8 replies" in finished.output
    assert workspace.server.log == []
    assert not (workspace.out.exists())
    workspace.run()
    workspace.server.log.clear()
    stages = planned(workspace, "languages=[en,so,lv]").stages
    assert [(stage.stage, stage.calls, stage.cached) for stage in stages] == [
        ("generate", 12, 8),
        ("judge", 12, 8),
    ]
    assert workspace.server.log == []


def test_cost_comes_from_the_specs_prices(workspace):
    result = planned(
        workspace, "models.subject.price={input:2,output:10}", "generation.max_tokens=100", "max_cost=0.001"
    )
    stage = result.stages[0]
    assert stage.reply_tokens == 800
    assert result.cost == pytest.approx((stage.prompt_tokens * 2 + 800 * 10) / 1e6)
    assert any("may stop at max_cost" in warning for warning in result.warnings)


def test_plan_names_all_that_is_missing_and_what_leaves_the_machine(workspace, monkeypatch):
    monkeypatch.setattr("huggingface_hub.get_token", lambda: None)
    workspace.spec["sources"]["closed"] = {
        "hub": "org/set",
        "gated": True,
        "prompts": 10,
        "no_third_parties": True,
    }
    workspace.spec["models"] |= {
        "absent": workspace.served("absent", "ollama", thinking=True),
        "gated": {"backend": "transformers", "model": "org/model", "gated": True},
    }
    output = workspace.command("plan", "judges.main.base_url=null").output
    for expected in (
        "18 prompts",
        "set OPENAI_API_KEY",
        "ollama pull absent",
        "huggingface.co/org/model",
        "huggingface.co/datasets/org/set",
        "Thinking may use up max_tokens, and a reply that is all reasoning is missing: absent.",
        "Prompts and replies go to api.openai.com",
        "sources.closed: its licence forbids",
        "No price",
    ):
        assert expected in output
    assert workspace.server.calls == []


def test_more_prompts_detect_a_smaller_gap(workspace):
    gaps = []
    for count in (4, 100, 400):
        workspace.write_prompts(count)
        gaps.append(planned(workspace).detectable_gap)
    assert gaps[0] is None
    assert 0 < gaps[2] < gaps[1] < 0.3


def test_a_source_not_downloaded_is_counted_through_translation_and_controls(workspace):
    workspace.spec["sources"] = {"far": {"hub": "org/set", "prompts": 10, "no_third_parties": True}}
    workspace.spec["languages"] = ["en", "de", "so"]
    workspace.spec["controls"] = {"comprehension": {"prompts": 4}, "judge_in_english": "claude_opus"}
    overrides = ("translators=[deepl,claude_opus]", "translation=claude_opus_selects")
    assert [(stage.stage, stage.name, stage.calls) for stage in planned(workspace, *overrides).stages] == [
        ("translate", "deepl", 10),
        ("translate", "claude_opus", 20),
        ("select", "selector", 10),
        ("translate back", "deepl", 10),
        ("translate back", "claude_opus", 10),
        ("generate", "subject", 30),
        ("judge", "main", 30),
        ("probe", "subject", 8),
        ("grade probe", "grader", 8),
        ("translate replies", "claude_opus", 20),
        ("judge again", "main", 20),
    ]
    output = workspace.command("plan", *overrides).output
    assert "Prompts go to api.deepl.com (deepl)." in output
    assert "Replies go to api.anthropic.com (claude_opus)." in output
    assert "sources.far.allowed_hosts=[api.anthropic.com,api.deepl.com]" in output
    assert "set DEEPL_AUTH_KEY" in output
    assert workspace.command("plan").code == 2


def test_a_conversations_turns_are_counted_only_for_the_models_that_get_it(workspace):
    turns = {tag: json.dumps([f"{tag} opening", f"{tag} follow-up"]) for tag in ("en", "so")}
    rows = [["talk", tag, text] for tag, text in turns.items()]
    write_csv(workspace.folder / "talks.csv", [["id", "language", "text"], *rows])
    workspace.spec["sources"]["talks"] = {"path": "talks.csv", "models": ["subject"]}
    workspace.spec["models"]["other"] = workspace.served("other")
    calls = {each.name: each.calls for each in planned(workspace).stages if each.stage == "generate"}
    assert calls == {"subject": 12, "other": 8}
