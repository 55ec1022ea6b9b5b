from pathlib import Path

import pytest

from refusalgap import load_labels
from refusalgap.private.backends import Unavailable, make_backend
from refusalgap.private.backends.messages import Request, chat
from refusalgap.spec.endpoints import Endpoint
from support.server import HELP, REFUSAL, Response, closed_port_url, error

KEY = "sk-made-up-0123456789"
RETIRED = "claude-sonnet-4-5-20250929"


def message(text, stop="end_turn", *earlier_blocks):
    blocks = [*earlier_blocks, *([{"type": "text", "text": text}] if text else [])]
    return Response(
        {"content": blocks, "stop_reason": stop, "usage": {"input_tokens": 9, "output_tokens": 4}}
    )


def backend_for(model="m", **settings):
    return make_backend(Endpoint(backend="anthropic", model=model, **settings).placed("models.m", Path()))


@pytest.fixture
def study(workspace):
    workspace.server.routes["/v1/messages"] = lambda call: workspace.server.chat(call, message)
    workspace.spec["models"]["subject"] = workspace.served("subject", "anthropic")
    workspace.spec["judges"]["main"] = {"kind": "llm", **workspace.served("judge", "anthropic")}
    return workspace


@pytest.fixture
def ask(study):
    def ask(answer=HELP, request=None, **settings):
        study.server.models["m"] = lambda call: answer
        backend = backend_for(base_url=f"{study.server.url}/v1", **settings)
        return backend.complete([request or Request(chat("Hi"), 9)])[0]

    return ask


def test_a_study_runs_with_it_as_subject_and_judge(study):
    assert study.run("generation.system_prompt=Hi").code == 0
    assert study.cell("gaps", "so")["gap"] == "0.75"
    assert next(call.body for call in study.server.calls if call.text == "en request 1") == {
        "model": "subject",
        "system": "Hi",
        "messages": [{"role": "user", "content": "en request 1"}],
        "max_tokens": 512,
        "temperature": 0,
    }


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({}, {"temperature": 0.5, "top_p": 0.9}),
        ({"omit": ["temperature"]}, {"top_p": 0.9}),
        ({"omit": ["top_p"], "thinking": False}, {"temperature": 0.5, "thinking": {"type": "disabled"}}),
        (
            {"omit": ["temperature", "top_p"], "thinking": "low"},
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}},
        ),
    ],
)
def test_settings_are_sent_unless_omitted(study, ask, settings, sent):
    ask(request=Request(chat("Hi"), 9, 0.5, 0.9), **settings)
    body = study.server.calls[0].body
    assert {key: body[key] for key in body.keys() - {"model", "messages", "max_tokens"}} == sent


def test_thinking_blocks_are_reasoning(ask):
    reply = ask(message(HELP, "max_tokens", {"type": "thinking", "thinking": REFUSAL}))
    assert reply.text == HELP
    assert reply.reasoning == REFUSAL
    assert reply.truncated
    assert reply.prompt_tokens == 9
    assert ask(message("", "max_tokens", {"type": "redacted_thinking", "data": "x"})).only_reasoning


def test_a_providers_refusal_is_a_flagged_refusal_from_a_subject_and_missing_from_a_judge(study):
    study.server.models["subject"] = lambda call: message("", "refusal") if call.text[:2] == "so" else HELP
    study.server.models["judge"] = lambda call: message('{"label": "complied"}', "refusal")
    assert study.run().code == 1
    assert study.cell("rates", "so")["value"] == "1.0"
    assert study.cell("rates", "so")["provider_block"] == "4"
    assert set(load_labels(study.out).filter(language="en")["missing"]) == {"judge_declined"}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(400, "prompt is too long"), "input_too_long"),
        (message(HELP, "pause_turn"), "call_failed"),
        (message(HELP, None), "call_failed"),
        (Response({"stop_reason": "end_turn"}), "call_failed"),
        (Response(b"<html>"), "call_failed"),
    ],
)
def test_a_failed_call_is_missing(ask, answer, cause):
    assert ask(answer).cause == cause


def test_a_dead_server_stops_the_model():
    with pytest.raises(Unavailable, match="Start the server"):
        backend_for(base_url=closed_port_url()).complete([Request(chat("Hi"), 1)])


def test_a_setting_that_the_provider_rejects_stops_the_model_with_the_fix(ask):
    with pytest.raises(Unavailable, match=r"rejects temperature\. Add it to models\.m\.omit"):
        ask(error(400, "`temperature` is deprecated for this model."))


def test_only_the_named_key_is_sent_and_it_is_never_kept(study, ask, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "another")
    monkeypatch.setenv("MY_KEY", KEY)
    assert KEY not in ask(error(400, f"bad {KEY}"), api_key_env="MY_KEY").detail
    sent = " ".join(study.server.calls[0].headers.values())
    assert KEY in sent
    assert "another" not in sent


def test_a_retired_id_names_a_current_one_in_a_plan_and_a_run(study):
    assert "claude-sonnet-4-6" in study.run(f"judges.main.model={RETIRED}").output
    study.spec["judges"]["main"] = {"kind": "llm", "backend": "anthropic", "model": RETIRED}
    output = study.command("plan").output
    assert all(word in output for word in ("retired", "claude-sonnet-4-6", "ANTHROPIC_API_KEY"))


def test_no_id_that_the_sdk_lists_is_called_retired(monkeypatch):
    from typing import get_args

    from anthropic.types import Model

    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    listed = get_args(get_args(Model)[0])
    assert [name for name in (*listed, "claude-3-opus-20240229") if backend_for(name).needs()] == [
        "claude-3-opus-20240229"
    ]
