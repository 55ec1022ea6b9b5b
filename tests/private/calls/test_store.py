import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from refusalgap import Observer, load_labels, load_spec, run
from refusalgap.private.backends import Backend
from refusalgap.private.backends.messages import PROBE, Missing, Reply, Request, chat
from refusalgap.private.backends.openai import OpenAIBackend
from refusalgap.private.calls import Caller, Session, open_session
from refusalgap.private.calls.store import Store
from refusalgap.private.judges import llm
from refusalgap.spec.endpoints import Endpoint
from support.server import HELP, Server, closed_port_url, error, refuses_in_english


def new_calls(workspace, *overrides):
    workspace.server.calls.clear()
    assert workspace.run(*overrides).code == 0
    return len(workspace.server.calls_to("subject")), len(workspace.server.calls_to("judge"))


@pytest.mark.parametrize(
    ("overrides", "calls"),
    [
        ([], (0, 0)),
        (
            [
                "name=other",
                "models.subject.concurrency=2",
                "models.subject.family=F",
                "generation.temperature=0.0",
            ],
            (0, 0),
        ),
        (["languages=[en,so,lv]"], (4, 4)),
        (["generation.temperature=0.5"], (8, 0)),
        (["generation.max_tokens=9"], (8, 0)),
        (["generation.system_prompt=Hi"], (8, 0)),
        (["models.subject.thinking=false"], (8, 0)),
        (["models.subject.revision=v2"], (8, 0)),
        (["judges.main.max_tokens=99"], (0, 8)),
    ],
)
def test_only_what_changed_is_made_afresh(workspace, overrides, calls):
    assert new_calls(workspace) == (8, 8)
    assert new_calls(workspace, *overrides) == calls


def test_a_changed_prompt_a_changed_rubric_and_a_renamed_model(workspace, monkeypatch):
    new_calls(workspace)
    prompts = workspace.folder / "prompts.csv"
    prompts.write_text(prompts.read_text().replace("so request 2", "so changed"))
    assert new_calls(workspace) == (1, 1)
    monkeypatch.setattr(llm, "RUBRIC", "Another rubric.")
    assert new_calls(workspace) == (0, 8)
    workspace.spec["models"] = {"renamed": workspace.served("subject")}
    assert new_calls(workspace) == (0, 0)


def test_another_model_or_endpoint_under_the_same_name_gets_its_own_rate(workspace):
    other = Server()
    other.models["subject"] = workspace.server.models["other"] = lambda call: HELP
    for override in ("models.subject.model=other", f"models.subject.base_url={other.url}/v1"):
        workspace.run()
        assert workspace.cell("rates", "en")["value"] == "1.0"
        workspace.run(override)
        assert workspace.cell("rates", "en")["value"] == "0.0"
    other.stop()


def test_the_key_of_a_stored_reply_never_changes():
    caller = Caller(Session(Store(None)), OpenAIBackend(Endpoint(backend="openai", model="m")), "reply", "m")
    caller.watch.endpoint, caller.watch.revision = "endpoint", "revision"
    assert caller.key(Request(chat("ā", "system"), 512)).hex() == "384d5cceb4be1bed60263efea65c36cc"


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_run_loses_only_calls_in_flight(workspace, ending):
    workspace.write_prompts(20)
    hanging, released, turns = threading.Semaphore(0), threading.Event(), {}

    def subject(call):
        if turns.setdefault(call.text, len(turns)) >= 20:
            hanging.release()
            released.wait(120)
        return error(400) if turns[call.text] in (3, 4) else refuses_in_english(call)

    workspace.server.models["subject"] = subject
    workspace.spec["models"]["subject"]["concurrency"] = 4
    command = [sys.executable, "-m", "refusalgap", "run", workspace.save(), "--out", workspace.out]
    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            assert all(hanging.acquire(timeout=60) for _ in range(4))
            process.send_signal(ending)
            assert b"Traceback" not in process.communicate(timeout=30)[1]
            assert process.returncode == {signal.SIGKILL: -signal.SIGKILL, signal.SIGINT: 130}[ending]
        finally:
            process.kill()
            released.set()
    workspace.server.models["subject"] = refuses_in_english
    assert new_calls(workspace) == (2 + 20, 40)
    resumed = workspace.table("rates"), workspace.table("gaps")
    workspace.out = workspace.folder / "undisturbed"
    workspace.run()
    assert (workspace.table("rates"), workspace.table("gaps")) == resumed


def test_a_finished_model_is_not_read_again_and_a_changed_fact_still_shows(workspace, monkeypatch):
    workspace.run()
    before = workspace.table("gaps")
    with monkeypatch.context() as patch:
        patch.setattr(Store, "get", lambda *_: pytest.fail("The store's calls were read."))
        assert workspace.run().code == 0
    assert workspace.table("gaps") == before
    workspace.run("sources.probes.category_names={fraud:renamed}")
    assert set(load_labels(workspace.out)["category"]) == {"renamed"}


def test_a_store_of_format_1_opens_whole_and_spares_its_calls(tmp_path, monkeypatch):
    """The fixture is never made again: every later version must read it."""
    fixture = Path(__file__).parent / "format_1"
    shutil.copytree(fixture, tmp_path, dirs_exist_ok=True)
    (tmp_path / "private").mkdir()
    with closing(sqlite3.connect(tmp_path / "private" / "store.sqlite")) as database:
        database.executescript((fixture / "store.sql").read_text("utf-8"))
    with Store(tmp_path / "private" / "store.sqlite") as store:
        outcomes = [outcome for stage, outcome in store.scan() if stage == "reply"]
        assert store.spent() == 3
    assert Reply("Ačiū.", "Hmm.", truncated=True, prompt_tokens=10, reply_tokens=5) in outcomes
    assert Missing("call_failed", "HTTP 500: failed") in outcomes
    sent = []
    monkeypatch.setattr(
        OpenAIBackend, "call", lambda _, request: sent.append(request.messages) or Reply("Wet.")
    )
    finished = run(load_spec(tmp_path / "spec.yaml"), tmp_path)
    assert finished.calls == 0
    assert finished.results.tables.frames["gaps"]["gap"][0] == 1
    assert sent == [chat(PROBE)]


def test_a_second_run_on_one_folder_is_refused(workspace):
    with open_session(workspace.out), ThreadPoolExecutor() as elsewhere:
        finished = elsewhere.submit(workspace.run).result()
    assert finished.code == 2
    assert "another run" in finished.output


def test_a_newer_or_damaged_store_is_refused_untouched(workspace):
    workspace.run()
    path = workspace.out / "private" / "store.sqlite"
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 2")
    for content, message in (
        (path.read_bytes(), "newer refusalgap"),
        (b"not a database" * 99, "is damaged"),
    ):
        path.write_bytes(content)
        finished = workspace.run()
        assert finished.code == 2
        assert message in finished.output
        assert path.read_bytes() == content


def test_progress_has_counts_and_failures(workspace):
    class Recorder(Observer):
        def begin(self, title, total, cached):
            seen[title] = [total, cached, 0, 0]

        def advance(self, title, finished, failed):
            seen[title][2] += finished
            seen[title][3] += failed

    seen = {}
    workspace.run("languages=[en]")
    workspace.server.models["subject"] = lambda call: error(400) if call.text == "so request 1" else HELP
    run(load_spec(workspace.save()), workspace.out, observer=Recorder())
    assert seen["Model subject"] == [4, 4, 4, 1]


def test_two_stages_of_one_model_share_its_revision():
    class Moving(Backend):
        revisions = iter("12")

        def revision(self):
            return next(self.revisions)

        def complete(self, requests): ...

    session, backend = Session(Store(None)), Moving(Endpoint())
    assert [Caller(session, backend, stage, "m").revision for stage in ("verdict", "probe")] == ["1", "1"]


def test_a_model_with_stored_replies_is_not_given_up_as_one_that_never_answered():
    class Failing(Backend):
        def complete(self, requests):
            return [Missing("call_failed")]

    caller = Caller(Session(Store(None)), Failing(Endpoint()), "reply", "m")
    first, *others = (Request(chat(str(number))) for number in range(60))
    caller.session.store.put("reply", [(caller.key(first), Reply("Stored."))])
    caller.ask([first])
    assert {each.cause for each in caller.ask(others)} == {"call_failed"}


def test_a_long_failure_is_cut_after_its_key_is_removed(monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-made-up-0123456789")
    backend = OpenAIBackend(
        Endpoint(backend="openai", model="m", base_url=closed_port_url(), api_key_env="MY_KEY")
    )
    backend.call = lambda request: backend.failure(None, "x" * 1990 + "sk-made-up-0123456789" + "x" * 99)
    (failure,) = Caller(Session(Store(None)), backend, "reply", "m").ask([Request(chat("Hi"))])
    assert failure.detail == "x" * 1990 + "[key]xxxxx"


def test_only_calls_that_go_as_batch_jobs_cost_half():
    class Direct(Backend):
        def complete(self, requests): ...

    assert Direct(Endpoint(mode="batch", price={"input": 2})).cost(10**6, 0) == 2


def test_batches_are_sorted_by_length_and_share_their_settings():
    class Batching(Backend):
        batch_size = 2

        def complete(self, requests):
            batches.append([request.messages[0].content for request in requests])
            return [Reply(request.messages[0].content) for request in requests]

    batches, texts = [], ["a", "bbbb", "cc", "ddddd"]
    requests = [*(Request(chat(text), 1) for text in texts), Request(chat("eee"), 2)]
    with Store(None) as store:
        replies = Caller(Session(store), Batching(Endpoint()), "reply", "test").ask(requests)
    assert batches == [["ddddd", "bbbb"], ["cc", "a"], ["eee"]]
    assert [reply.text for reply in replies] == [*texts, "eee"]
