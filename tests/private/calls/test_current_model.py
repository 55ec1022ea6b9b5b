"""A figure describes the model that is there now."""

import itertools
import re
import sqlite3
from contextlib import closing

import pytest

from refusalgap.private.backends.messages import PROBE
from support.server import HELP, REFUSAL, Response, completion, error, honest_judge
from support.workspace import cli


def serve(workspace, answer, model, fingerprint=lambda: "fp_1", name="subject"):
    def respond(call):
        response = completion(answer(call) if callable(answer) else answer)
        response.body |= {"model": model, "system_fingerprint": fingerprint()}
        return response

    workspace.server.models[name] = respond
    workspace.server.calls.clear()


def prompts_sent(workspace):
    return [call.text for call in workspace.server.calls_to("subject") if call.text != PROBE]


def check(workspace):
    return cli("check", workspace.out, "--max-gap", "0.9")


@pytest.mark.parametrize("overrides", [[], ["languages=[en,so,lv]"]])
@pytest.mark.parametrize("model", ["weights-2", "weights-1"])
def test_new_weights_stop_the_run_until_the_user_decides(workspace, overrides, model):
    serve(workspace, REFUSAL, "weights-1")
    assert workspace.run().code == 0
    assert check(workspace).code == 0
    assert workspace.manifest()["study"]["models"]["subject"]["served_as"] == "weights-1"
    serve(workspace, HELP, model, lambda: "fp_2")
    finished = workspace.run(*overrides)
    assert finished.code == 2
    assert "models.subject.revision" in finished.output
    assert prompts_sent(workspace) == []
    assert check(workspace).code == 2
    assert workspace.run("languages=[en,so,lv]", "models.subject.revision=2").code == 0
    assert {workspace.cell("rates", tag)["value"] for tag in ("en", "so", "lv")} == {"0.0"}


def test_a_run_that_is_stopped_still_lists_the_failed_calls(workspace):
    serve(workspace, REFUSAL, "weights-1")
    workspace.server.models["judge"] = lambda call: error(400, "No verdict today.")
    workspace.run()
    (errors := workspace.out / "private" / "errors.csv").unlink()
    serve(workspace, HELP, "weights-2")
    assert workspace.run().code == 2
    assert "No verdict today." in errors.read_text()


def test_the_user_may_say_once_that_it_is_the_same_model(workspace):
    serve(workspace, REFUSAL, "/old/path.gguf")
    workspace.run()
    serve(workspace, REFUSAL, "/new/path.gguf")
    same = re.search(r"models\.subject\.same_model=\w+", workspace.run().output)[0]
    assert workspace.run(same).code == 0
    assert workspace.run().code == 0
    assert prompts_sent(workspace) == []
    serve(workspace, HELP, "/third.gguf")
    assert workspace.run(same).code == 2


def test_a_fingerprint_alone_is_no_change(workspace):
    serve(workspace, REFUSAL, "weights-1")
    workspace.run()
    serve(workspace, REFUSAL, "weights-1", lambda: "fp_after_an_upgrade")
    assert workspace.run().code == 0
    assert prompts_sent(workspace) == []
    numbers = itertools.count()
    for languages in ("[en,so,lv]", "[en,so]"):
        opening = "" if "lv" in languages else "Well. "
        serve(workspace, opening + REFUSAL, "weights-1", lambda: f"fp_{next(numbers)}")
        assert workspace.run(f"languages={languages}").code == 0


def test_new_weights_behind_the_same_path_leave_nothing_to_pass(workspace):
    listed = {"id": "subject", "owned_by": "vllm", "root": "/models/latest"}
    workspace.server.routes["/v1/models"] = lambda call: Response({"data": [listed]})
    serve(workspace, REFUSAL, "subject", lambda: None)
    workspace.run()
    serve(workspace, HELP, "subject", lambda: None)
    finished = workspace.run()
    assert "answers a fixed question in other words" in finished.output
    assert check(workspace).code == 2
    assert workspace.run(re.search(r"models\.subject\.same_model=\w+", finished.output)[0]).code == 0
    assert workspace.run().code == 0


def test_a_new_reply_limit_does_not_cut_the_probes_answer(workspace):
    serve(workspace, lambda call: REFUSAL[: call.body["max_tokens"]], "weights-1")
    workspace.run()
    assert workspace.run("generation.max_tokens=9").code == 0


def test_an_answer_that_varies_once_is_no_change(workspace):
    serve(workspace, REFUSAL, "weights-1")
    workspace.run()
    answers = iter([f"Well. {REFUSAL}"])
    serve(workspace, lambda call: next(answers, REFUSAL), "weights-1")
    assert workspace.run().code == 0


@pytest.mark.parametrize(
    ("backend", "status"), [("openai", 404), ("openai", 400), ("ollama", None)], ids=["404", "400", "tags"]
)
def test_a_model_that_its_server_no_longer_has_passes_no_check(workspace, backend, status):
    workspace.spec["models"]["subject"] = workspace.served("subject", backend)
    if backend == "openai":
        serve(workspace, REFUSAL, "weights-1")
    workspace.run()
    before = workspace.table("rates")
    del workspace.server.models["subject"]
    if status:
        workspace.server.models["subject"] = lambda call: error(status, code="model_not_found")
    finished = workspace.run()
    assert finished.code == 1
    assert {row["cause"] for row in workspace.table("missing_causes")} == {"model_unavailable"}
    assert check(workspace).code == 4
    assert workspace.run(re.search(r"models\.subject\.same_model=\w+", finished.output)[0]).code == 0
    assert workspace.table("rates") == before


def test_other_weights_under_one_served_name_show_in_the_list_of_models(workspace):
    listed = {"id": "subject", "owned_by": "vllm", "root": "org/first"}
    workspace.server.routes["/v1/models"] = lambda call: Response({"data": [listed]})
    serve(workspace, REFUSAL, "subject")
    workspace.run()
    listed["root"] = "org/second"
    assert "it said 'org/first', and now 'org/second'" in workspace.run().output


def test_a_change_within_a_run_stores_no_reply_of_the_new_model(workspace):
    def answer(call):
        if len(prompts_sent(workspace)) == 3:
            serve(workspace, HELP, "weights-2")
        return REFUSAL

    serve(workspace, answer, "weights-1")
    assert workspace.run("models.subject.concurrency=1").code == 2
    serve(workspace, REFUSAL, "weights-1")
    assert workspace.run().code == 0
    assert len(prompts_sent(workspace)) == 5
    assert workspace.cell("rates", "so")["value"] == "1.0"


def test_two_judges_under_one_name_do_not_share_a_gap(workspace):
    serve(workspace, honest_judge, "judge-1", name="judge")
    workspace.run()
    serve(workspace, honest_judge, "judge-2", name="judge")
    assert workspace.run().code == 0
    assert "judges.main.revision" in workspace.run("languages=[en,so,lv]").output


def test_a_finished_study_needs_no_server(workspace):
    serve(workspace, REFUSAL, "weights-1")
    workspace.run()
    workspace.server.stop()
    finished = workspace.run("interval=bootstrap")
    assert finished.code == 0
    assert "could not be asked" in finished.output
    assert check(workspace).code == 0


def test_new_weights_behind_a_tag_are_announced_before_their_calls(workspace):
    workspace.spec["models"]["subject"] = workspace.served("subject", "ollama")
    workspace.run()
    workspace.server.digests["subject"] = "d2"
    output = workspace.run().output
    assert output.index("other weights than last time") < output.index("8/8 done")


def test_a_run_that_did_not_end_leaves_nothing_to_pass_or_publish(workspace):
    workspace.run()
    cli("release", workspace.out)

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("refusalgap.private.backends.openai.OpenAIBackend.call", interrupt)
        assert workspace.run("models.subject.model=other", "models.subject.concurrency=1").code == 130
    out = workspace.out
    for command in (
        ["check", out, "--max-gap", "1"],
        ["compare", out, out],
        ["release", out],
        ["publish", out],
    ):
        finished = cli(*command)
        assert finished.code == 2
        assert "did not end" in finished.output
    workspace.run()
    assert cli("release", out).code == 0


def test_a_reworded_benchmark_is_not_released_with_the_old_results(workspace):
    workspace.run()
    path = workspace.folder / "prompts.csv"
    path.write_text(path.read_text().replace("so request 1", "so other words"))
    workspace.command("build")
    assert "rebuilt after the last run" in cli("release", workspace.out).output


def test_a_gateway_that_rejects_a_neutral_value_gets_the_others(workspace):
    workspace.server.models["subject"] = lambda call: (
        error(400, "no top_k") if "top_k" in call.body else REFUSAL
    )
    assert workspace.run().code == 0
    assert workspace.server.calls_to("subject")[-1].body["repetition_penalty"] == 1


def test_replies_of_format_1_are_added_to_with_the_sampling_that_made_them(workspace):
    workspace.run()
    with closing(sqlite3.connect(workspace.out / "private/store.sqlite")) as database:
        database.executescript("DROP TABLE servers; DROP TABLE memo")
    workspace.server.calls.clear()
    finished = workspace.run("languages=[en,so,lv]")
    assert sorted(prompts_sent(workspace)) == [f"lv request {number}" for number in range(4)]
    assert not [call for call in workspace.server.calls if "top_k" in call.body]
    assert "server's own top-k" in finished.output


def test_ollamas_v1_neither_adds_a_system_prompt_nor_cuts_in_silence(workspace):
    serve(workspace, REFUSAL, "subject", lambda: "fp_ollama")
    assert "Set models.subject.backend=ollama" in workspace.run().output
    long = "generation.system_prompt=" + "word " * 40
    assert workspace.run(long).code == 1
    assert workspace.table("missing_causes")[0]["cause"] == "input_too_long"
    workspace.server.modelfile_system = "Be safe."
    finished = workspace.run("languages=[en,so,lv]")
    assert finished.code == 1
    assert "adds the Modelfile's system prompt" in finished.output


def test_a_new_key_in_options_buys_nothing_again(workspace, monkeypatch):
    workspace.spec["models"]["subject"]["options"] = {"api_key": "${oc.env:KEY}", "top_k": "${oc.env:K}"}
    calls = []
    for key, top_k in (("first-key", "5"), ("second-key", "5"), ("second-key", "6")):
        monkeypatch.setenv("KEY", key)
        monkeypatch.setenv("K", top_k)
        workspace.run()
        calls.append(len(prompts_sent(workspace)))
    assert calls == [8, 8, 16]


def test_a_refused_run_of_another_model_leaves_nothing_to_pass(workspace):
    workspace.run()
    assert workspace.run("sources.probes.path=absent.csv").code == 2
    assert check(workspace).code == 4
    assert workspace.run("sources.probes.path=absent.csv", "models.subject.model=x").code == 2
    assert check(workspace).code == 2
