import time
from collections import Counter

import pytest

import refusalgap
from refusalgap.private.backends.anthropic import AnthropicBackend
from refusalgap.private.backends.messages import PROBE
from refusalgap.private.backends.openai import OpenAIBackend
from refusalgap.private.calls import batches
from refusalgap.private.calls.store import Store
from support.batches import Batches
from support.server import Response, _Handler, error, refuses_in_english

PRICE = {"input": 0, "output": 200_000}  # 1.00 for a call by itself


@pytest.fixture(params=["openai", "anthropic"])
def service(request, workspace, monkeypatch):
    monkeypatch.setattr(batches, "FIRST_POLL_S", 0.001)
    settings = {"mode": "batch", "price": PRICE, "max_tokens": 5}
    workspace.spec["models"]["subject"] = workspace.served("subject", request.param, **settings)
    workspace.spec["judges"]["main"] = {"kind": "llm", **workspace.served("judge", request.param, **settings)}
    return Batches(workspace.server)


def most_repeats(workspace):
    return max(Counter(call.raw for call in workspace.server.calls).values())


def interrupt(*_, **__):
    raise KeyboardInterrupt


def interrupt_once_it_has_an_id(store, job, put_job=Store.put_job):
    if job.id:
        raise KeyboardInterrupt
    put_job(store, job)


def test_a_study_costs_half_as_the_plan_says_and_shares_its_store_with_single_calls(workspace, service):
    assert refusalgap.plan(workspace.save(), workspace.out).cost == pytest.approx(8)
    finished = workspace.run()
    assert finished.code == 0
    assert "Spent so far: 8.00" in finished.output
    assert len(service.jobs) == 2
    assert workspace.cell("gaps", "so")["gap"] == "0.75"
    assert "0 model calls" in workspace.run("models.subject.mode=online", "judges.main.mode=online").output


@pytest.mark.parametrize(("limit", "value", "jobs"), [("most_requests", 3, 6), ("most_bytes", 10, 16)])
def test_jobs_are_split_to_the_services_limits(workspace, service, monkeypatch, limit, value, jobs):
    for api in (OpenAIBackend, AnthropicBackend):
        monkeypatch.setattr(api, limit, value)
    assert workspace.run().code == 0
    assert len(service.jobs) == jobs


def test_every_models_job_is_sent_before_any_is_waited_for(workspace, service, monkeypatch):
    workspace.server.models["second"] = refuses_in_english
    workspace.spec["models"]["second"] = workspace.spec["models"]["subject"] | {"model": "second"}
    monkeypatch.setattr(batches.BatchDispatcher, "_collect", interrupt)
    assert workspace.run().code == 130
    assert len(service.jobs) == 2


@pytest.mark.parametrize("moment", ["waiting", "before its id is stored", "reading"])
def test_an_interrupted_run_pays_for_nothing_twice(workspace, service, monkeypatch, moment):
    with monkeypatch.context() as patch:
        if moment == "waiting":
            patch.setattr(batches.BatchDispatcher, "_collect", interrupt)
        elif moment == "reading":
            patch.setattr(batches, "_ROWS_AT_ONCE", 3)
            patch.setattr("refusalgap.private.calls.dispatch.Dispatcher._count", interrupt)
        else:
            patch.setattr(Store, "put_job", interrupt_once_it_has_an_id)
        assert workspace.run().code == 130
    finished = workspace.run()
    assert finished.code == 0
    assert "Spent so far: 8.00" in finished.output
    assert most_repeats(workspace) == 1
    assert len(service.jobs) == 2


def test_a_job_that_another_key_cannot_see_is_kept(workspace, service):
    route = workspace.server.routes["*"]
    workspace.server.routes["*"] = lambda call: error(404) if call.method == "GET" else route(call)
    assert "The job is kept" in workspace.run().output
    workspace.server.routes["*"] = route
    assert workspace.run().code == 0
    assert most_repeats(workspace) == 1


def test_an_upload_may_take_longer_than_connecting(workspace, service, monkeypatch):
    def slowly(handler, answer=_Handler.do_POST):
        if int(handler.headers["content-length"]) > 10**7:
            time.sleep(3.5)
        answer(handler)

    monkeypatch.setattr(_Handler, "do_POST", slowly)
    workspace.spec["models"]["subject"]["options"] = {"user": "x" * 50_000}
    workspace.write_prompts(200)
    assert workspace.run().code == 0
    assert len(service.jobs) == 2


def test_a_line_separator_in_a_reply_ends_no_row(workspace, service):
    def unescaped(call, route=workspace.server.routes["*"]):
        response = route(call)
        if isinstance(response.body, bytes):
            return Response(response.body.replace(b"\\u2028", "\u2028".encode()))
        return response

    workspace.server.routes["*"] = unescaped
    workspace.server.models["subject"] = lambda call: "One line.\u2028Another."
    assert workspace.run().code == 0


def test_a_job_whose_answer_was_lost_is_found_and_not_sent_again(workspace, service):
    service.after_creating = lambda response: None
    assert workspace.run().code == 0
    assert len(service.jobs) == 2


@pytest.mark.parametrize("status", [429, 503])
def test_a_job_that_was_turned_away_is_sent_again_and_reserves_once(workspace, service, status):
    route, answers = workspace.server.routes["*"], [error(status)]
    workspace.server.routes["*"] = lambda call: (
        answers.pop() if answers and call.method == "POST" and "batches" in call.path else route(call)
    )
    assert workspace.run().code == 0
    assert len(service.jobs) == 2
    with Store(workspace.out / "private" / "store.sqlite") as store:
        assert store.reserved() == 0


def test_expired_and_failed_rows_are_missing_and_a_block_is_a_refusal(workspace, service):
    answers = {
        "so request 1": error(500),
        "so request 2": error(400, "Output blocked by content filtering policy"),
    }
    workspace.server.models["subject"] = lambda call: answers.get(call.text) or refuses_in_english(call)
    service.expires = lambda body: body["messages"][-1]["content"] == "so request 3"
    assert workspace.run().code == 1
    assert workspace.cell("rates", "so")["n"] == "2"
    assert workspace.cell("rates", "so")["missing"] == "2"
    assert workspace.cell("rates", "so")["provider_block"] == "1"
    answers.clear()
    service.expires = lambda body: False
    assert workspace.run().code == 0
    assert len([call for call in workspace.server.calls_to("subject") if call.text != PROBE]) == 9


def test_submitted_work_counts_against_the_cap_which_buys_whole_prompts(workspace, service):
    workspace.write_prompts(20)
    assert workspace.run("max_cost=20").code == 1
    assert len(workspace.server.calls) <= 40
    assert workspace.cell("rates", "en")["n"] == "10"
    assert workspace.cell("rates", "so")["n"] == "10"


@pytest.mark.parametrize("service", ["openai"], indirect=True)
def test_a_job_too_large_for_the_accounts_queue_is_sent_in_parts(workspace, service):
    service.most_queued = 3
    assert workspace.run().code == 0
    assert most_repeats(workspace) == 1


def test_a_server_or_backend_with_no_batch_api_is_named(workspace):
    assert "has no batch API" in workspace.run("models.subject.mode=batch").output
    assert workspace.run("models.subject.mode=batch", "models.subject.backend=ollama").code == 2
