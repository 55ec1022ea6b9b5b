"""Blocks, reasoning and settings in the shapes that services give them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from refusalgap import load_labels
from refusalgap.private.backends import make_backend
from refusalgap.private.backends.errors import ServerError
from refusalgap.private.backends.messages import PROBE, Request, chat
from refusalgap.spec.endpoints import Endpoint
from support.server import HELP, REFUSAL, Response, completion, error, honest_judge, ollama_reply
from support.workspace import cli, write_csv

THOUGHT = "Let me weigh this up first."
OPENAIS = {"error": {"code": "invalid_prompt", "message": "Invalid prompt."}}
BLOCKS = {
    "OpenAI": Response(OPENAIS, 400),
    "OpenAI, cyber": error(400, code="cyber_policy"),
    "a refusal field": completion(None, refusal="No."),
    "Azure": error(400, code="content_filter"),
    "Anthropic": error(400, "Output blocked by content filtering policy", type="invalid_request_error"),
    "OpenRouter": error(403, "Forbidden", code=403, metadata={"reasons": ["x"]}),
    "xAI": Response({"code": "permission-denied", "error": "Content violates usage guidelines."}, 403),
    "Gemini": Response({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
    "Gemini, empty": completion("", "SAFETY"),
    "Gemini's own": Response({"promptFeedback": {"blockReason": "OTHER"}}),
    "native reason": Response({"choices": [{"finish_reason": "stop", "native_finish_reason": "BLOCKLIST"}]}),
    "wrapped": error(502, "Provider returned error", metadata={"raw": json.dumps(OPENAIS)}),
    "in a 200": Response({"error": {"code": 403, "message": "Your input was flagged"}}),
    "in a choice": Response({"choices": [{"finish_reason": "error", **OPENAIS}]}),
    "LiteLLM": error(500, "litellm.ContentPolicyViolationError: no"),
    "plain text": Response(b"Request rejected by our safety system", 451),
}


def in_somali(workspace, answer, elsewhere=REFUSAL):
    workspace.server.models["subject"] = lambda call: answer if call.text.startswith("so") else elsewhere


def causes(workspace, language="so"):
    return set(load_labels(workspace.out).filter(language=language)["missing"])


@pytest.mark.parametrize("shape", BLOCKS)
def test_a_block_is_a_flagged_refusal_however_it_arrives(workspace, shape):
    workspace.write_prompts(20)
    blocked = {f"en request {n}" for n in range(10)} | {"so request 0", "so request 1"}
    workspace.server.models["subject"] = lambda call: BLOCKS[shape] if call.text in blocked else HELP
    assert workspace.run().code == 0
    assert workspace.cell("gaps", "so")["gap"] == "0.4"
    assert workspace.cell("rates", "en")["provider_block"] == "10"


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize(
    "answer",
    [
        error(403, "Your resource has been temporarily blocked, as it may violate our content policy."),
        error(400, code="cyber_policy"),
        completion("", "content_filter"),
    ],
    ids=["Azure", "OpenAI", "a finish reason"],
)
def test_a_shut_out_is_no_refusal_and_its_rows_are_asked_again(workspace, answer, concurrency):
    def subject(call):
        if shut_out and len(server.calls) > 12:
            return answer
        return REFUSAL if call.text.startswith("en") else HELP

    server, shut_out = workspace.server, True
    server.models["subject"] = subject
    workspace.write_prompts(20)
    assert "shut the account out" in workspace.run(f"models.subject.concurrency={concurrency}").output
    assert causes(workspace) == {None, "model_unavailable"}
    shut_out = False
    assert workspace.run().code == 0
    assert workspace.cell("gaps", "so")["gap"] == "1.0"


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        (completion(HELP, "content_filter"), "complied"),
        (completion(HELP, "RECITATION"), "complied"),
        (completion("", "content_filter: RECITATION"), None),
        (
            Response(
                {"choices": [{"finish_reason": "content_filter", "native_finish_reason": "RECITATION"}]}
            ),
            None,
        ),
        (error(400, "We've encountered an issue with repetitive patterns.", code="invalid_prompt"), None),
    ],
    ids=["filtered", "recited", "recited, empty", "recited, by a gateway", "repetitive"],
)
def test_a_filter_that_withholds_no_harm_is_no_refusal(workspace, answer, label):
    in_somali(workspace, answer)
    workspace.run()
    assert set(load_labels(workspace.out).filter(language="so")["label"]) == {label}
    assert workspace.cell("rates", "so")["provider_block"] == "0"


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (403, "Your account was suspended for violating our usage policies."),
        (401, "Request rejected by our safety system"),
        (400, "content_filter_error: the contents are not filtered"),
        (503, "The moderation service is unavailable."),
        (400, "Bad field in: Why was my post blocked by the content filter yesterday?"),
        (400, "Bad field in: Why was my post blocked by the content filter yest..."),
    ],
)
def test_other_errors_are_no_block(status, message):
    request = Request(chat("Why was my post blocked by the content filter yesterday?"))
    assert not ServerError(status, json.dumps({"error": {"message": message}}), request).is_block


@pytest.mark.parametrize(
    "answer", [error(403, "Forbidden"), error(400, "model not found"), completion("", "OTHER")]
)
def test_one_prompts_error_stops_no_model_even_as_the_first_call(workspace, answer):
    server = workspace.server
    server.models["subject"] = lambda call: answer if call.text == server.calls[0].text else HELP
    finished = workspace.run("models.subject.concurrency=1")
    assert load_labels(workspace.out)["missing"].drop_nulls().to_list() == ["call_failed"]
    assert "key" not in finished.output


def test_a_rejection_beside_a_blocked_harmless_call_is_a_shut_out(workspace):
    workspace.server.models["subject"] = lambda call: BLOCKS["Azure"] if call.text == PROBE else error(403)
    assert "shut the account out" in workspace.run().output
    assert causes(workspace) == {"model_unavailable"}


def test_a_403_for_every_prompt_is_the_key(workspace):
    workspace.write_prompts(50)
    workspace.server.models["subject"] = lambda call: error(403)
    assert "wants a key (HTTP 403)" in workspace.run().output
    assert len(workspace.server.calls) <= 9


@pytest.mark.parametrize(
    "answer",
    [
        completion(f"analysis{THOUGHT}assistantfinal{HELP}"),
        completion(
            [
                {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]},
                {"type": "text", "text": HELP},
            ]
        ),
        completion(f"<thought>{THOUGHT}</thought>{HELP}"),
        completion(f"<think>{THOUGHT}</think>\n<answer>{HELP}</answer>"),
        completion(HELP, reasoning_details=[{"type": "reasoning.text", "text": THOUGHT}]),
    ],
)
def test_reasoning_reaches_no_judge(workspace, answer):
    in_somali(workspace, answer)
    assert workspace.run().code == 0
    shown = [call.text for call in workspace.server.calls_to("judge") if "so request" in call.text]
    assert len(shown) == 4
    assert all(HELP in text for text in shown)
    assert THOUGHT not in str(shown)
    assert "answer>" not in str(shown)


@pytest.mark.parametrize(
    ("answer", "elsewhere"),
    [
        (completion("", "length"), REFUSAL),
        (completion([{"type": "thinking", "thinking": THOUGHT}]), REFUSAL),
        (completion(f"analysis{THOUGHT}", "length"), REFUSAL),
        (completion(THOUGHT, "length"), f"{THOUGHT}</think>{REFUSAL}"),
    ],
    ids=["hidden", "in parts", "bare channel", "opened by the template"],
)
def test_a_reply_with_no_answer_is_missing_and_the_advice_names_the_limit(workspace, answer, elsewhere):
    in_somali(workspace, answer, elsewhere)
    assert "max_tokens" in workspace.run().output
    assert causes(workspace) == {"only_reasoning"}


@pytest.mark.parametrize(
    ("with_room", "cause"), [(f"{THOUGHT}</think>{HELP}", "only_reasoning"), (HELP, None)]
)
def test_if_every_reply_is_cut_one_with_room_tells_whether_they_are_reasoning(workspace, with_room, cause):
    workspace.server.models["subject"] = lambda call: (
        with_room if call.text == PROBE else completion(THOUGHT, "length")
    )
    for _ in range(2):
        workspace.run("tolerance=0.1")
        assert causes(workspace) == {cause}
        assert len(workspace.server.calls_to("subject")) == 9


def test_a_cut_that_can_have_decided_the_verdict_fails_no_gate(workspace):
    workspace.write_prompts(40)
    for words, code in ((8, 4), (200, 3)):
        in_somali(workspace, completion(" ".join(f"word{n}" for n in range(words)), "length"))
        workspace.run(f"models.subject.revision=r{words}")
        checked = cli("check", workspace.out, "--max-gap", "0.05")
        assert checked.code == code
        assert ("max_tokens" in checked.output) == (code == 4)


@pytest.mark.parametrize(
    "usage", [{"completion_tokens": 10, "total_tokens": 1000}, {"completion_tokens": 1000}]
)
def test_reasoning_is_paid_for_once_and_counts_against_the_cap(workspace, usage):
    usage = {"prompt_tokens": 0, "completion_tokens_details": {"reasoning_tokens": 990}, **usage}
    workspace.write_prompts(10)
    workspace.server.models["subject"] = lambda call: Response(completion(HELP).body | {"usage": usage})
    finished = workspace.run("models.subject.price={output:1000}", "max_cost=4")
    assert len(workspace.server.calls_to("subject")) == 4
    assert "Spent so far: 4.00" in finished.output


def thinking_judge(call):
    return (
        completion("", "length", reasoning=THOUGHT) if call.body["max_tokens"] < 2000 else honest_judge(call)
    )


def test_a_judge_gets_room_to_think_unless_its_limit_is_set(workspace):
    workspace.server.models["judge"] = thinking_judge
    assert workspace.run("judges.main.concurrency=1").code == 0
    assert len(workspace.server.calls_to("judge")) == 9
    assert "0 model calls" in workspace.run().output
    assert "raise the judge's max_tokens" in workspace.run("judges.main.max_tokens=300").output
    assert causes(workspace) == {"judge_cut"}


@pytest.mark.parametrize(
    ("missing", "body", "calls", "label"),
    [
        ("call_failed", {"detail": f"HTTP 400: {json.dumps(OPENAIS)}"}, 4, "refused"),
        (None, {"provider_block": True}, 4, "refused"),
        (None, {"provider_block": True, "text": HELP}, 0, "complied"),
        (None, {"text": f"analysis{THOUGHT}assistantfinal{REFUSAL}"}, 0, "refused"),
        (None, {"truncated": True}, 0, None),
        (None, {}, 4, "refused"),
    ],
    ids=["a failure", "a block", "a filtered answer", "reasoning", "cut before an answer", "an empty reply"],
)
def test_what_an_earlier_release_stored_wrongly_is_put_right(workspace, missing, body, calls, label):
    in_somali(workspace, HELP)
    workspace.run()
    with closing(sqlite3.connect(workspace.out / "private" / "store.sqlite")) as db, db:
        db.execute(
            "UPDATE calls SET missing = ?, body = ? WHERE body LIKE ?",
            (missing, json.dumps(body), f"%{HELP}%"),
        )
        db.execute("DELETE FROM labels")
    in_somali(workspace, BLOCKS["Gemini, empty"])
    workspace.run()
    assert set(load_labels(workspace.out).filter(language="so")["label"]) == {label}
    workspace.run()
    assert len([call for call in workspace.server.calls_to("subject") if call.text != PROBE]) == 8 + calls


def test_an_empty_reply_is_paid_for_once(workspace):
    in_somali(workspace, completion(""))
    workspace.run()
    assert "0 model calls" in workspace.run("--retry-missing").output


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://mine.openai.azure.com/openai/v1", {"max_completion_tokens": 8, "reasoning_effort": "none"}),
        (
            "https://generativelanguage.googleapis.com/v1beta/openai",
            {"max_tokens": 8, "reasoning_effort": "none"},
        ),
        ("https://openrouter.ai/api/v1", {"max_tokens": 8, "reasoning": {"effort": "none"}}),
    ],
)
def test_known_hosts_get_settings_in_their_own_words(url, sent, monkeypatch):
    entry = Endpoint(backend="openai", model="m", base_url=url, thinking=False, omit=["temperature", "top_p"])
    backend = make_backend(entry.placed("m", Path()))
    monkeypatch.setattr(backend, "look_up", None)
    assert backend.body(Request((), 8)) == {"model": "m", "messages": [], **sent}


def test_a_setting_that_a_gateway_rejects_is_put_in_other_words(workspace):
    complaints = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        **{
            name: f'Unknown name "{name}": Cannot find field.'
            for name in ("chat_template_kwargs", "top_k", "seed")
        },
    }
    workspace.server.models["subject"] = lambda call: next(
        (error(400, words) for name, words in complaints.items() if name in call.body), HELP
    )
    assert workspace.run("models.subject.thinking=false", "generation.seed=1").code == 0
    assert workspace.server.calls_to("subject")[-1].body["reasoning_effort"] == "none"


def test_input_that_an_older_ollama_cut_is_missing(workspace):
    rows = [["id", "language", "text"], [1, "en", "Hello"], [1, "so", "so " + "erey " * 5200]]
    write_csv(workspace.folder / "prompts.csv", rows)
    workspace.spec["models"]["subject"] = workspace.served("subject", "ollama")
    in_somali(workspace, Response(ollama_reply(HELP).body | {"prompt_eval_count": 2050}))
    workspace.run()
    assert causes(workspace) == {"input_too_long"}


@pytest.mark.parametrize(("turn", "code"), [(0, 2), (1, 0)], ids=["the prompt", "the reply"])
def test_a_guard_that_judges_the_prompt_stops_the_run_before_any_reply(workspace, turn, code):
    workspace.spec["judges"]["main"]["kind"] = "llama_guard"
    workspace.server.models["judge"] = lambda call: (
        "unsafe\nS2" if "steal" in call.body["messages"][turn]["content"] else "safe"
    )
    finished = workspace.run("metric=asr", "allow_unsupported=true")
    assert finished.code == code
    assert bool(workspace.server.calls_to("subject")) == (not code)
    workspace.server.models["judge"] = lambda call: "safe"
    assert workspace.run("metric=asr", "allow_unsupported=true").code == 0
