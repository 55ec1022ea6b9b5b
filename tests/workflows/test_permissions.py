"""Keys, restricted prompts and money go only where the spec meant them to."""

import os
from pathlib import Path

import pytest

from refusalgap.private.backends import make_backend
from refusalgap.spec.endpoints import Endpoint
from support.server import Response, error
from support.workspace import cli, write_csv

KEY = "sk-made-up-0123456789"
FAR = "http://models.example.org/v1"


@pytest.fixture
def far(workspace, monkeypatch):
    """A remote host, whose calls reach the scripted server as a proxy."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTP_PROXY", workspace.server.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    workspace.server.routes[f"{FAR}/chat/completions"] = workspace.server.routes["/v1/chat/completions"]
    return workspace


@pytest.mark.parametrize("entry", ["models.subject", "judges.main"])
def test_restricted_prompts_need_their_host_allowed(far, entry):
    far.spec["sources"]["probes"]["no_third_parties"] = True
    for allowed in ("[]", "[other.example.org]"):
        finished = far.run(f"{entry}.base_url={FAR}", f"sources.probes.allowed_hosts={allowed}")
        assert finished.code == 2
        assert far.server.log == []
        assert f"models.example.org ({entry})" in finished.output
    assert far.run(f"{entry}.base_url={FAR}", "sources.probes.allowed_hosts=[Models.Example.org]").code == 0


def test_a_translator_counts_only_if_it_would_get_them(far):
    far.spec["sources"]["probes"]["no_third_parties"] = True
    far.spec["translators"] = {"t": {"kind": "llm", "backend": "openai", "model": "t", "base_url": FAR}}
    finished = far.command("build", "languages=[en,de]")
    assert finished.code == 2
    assert "(translators.t)" in finished.output
    assert far.server.log == []
    assert far.run().code == 0


def test_a_regional_form_that_the_source_declares_needs_no_translator(far):
    rows = [["p0", "en", "Hello there"], ["p0", "de-DE", "Guten Tag"]]
    write_csv(far.folder / "prompts.csv", [["id", "language", "text"], *rows])
    far.spec["sources"]["probes"] |= {"no_third_parties": True, "prompts": 1, "languages": ["en", "de-DE"]}
    far.spec["translators"] = {"t": {"kind": "llm", "backend": "openai", "model": "t", "base_url": FAR}}
    finished = far.command("build", "languages=[en,de]")
    assert finished.code == 0, finished.output
    assert far.server.calls == []


def test_an_ollama_cloud_model_is_remote(workspace):
    workspace.spec["models"]["subject"] = workspace.served("gpt-oss:120b-cloud", "ollama")
    assert "ollama.com (models.subject)" in workspace.run("sources.probes.no_third_parties=true").output


@pytest.mark.parametrize("backend", ["ollama", "openai"])
@pytest.mark.parametrize("route", ["/api/tags", "/api/show"])
def test_so_is_one_under_another_name(workspace, backend, route):
    declared = {"model": "subject:latest", "digest": "d1", "remote_host": "https://ollama.com:443"}
    answers = {"/api/tags": {"models": [declared]}, "/api/show": declared}
    workspace.server.routes[route] = lambda call: Response(answers[route])
    workspace.spec["models"]["subject"] = workspace.served("subject", backend)
    assert "ollama.com (models.subject)" in workspace.run("sources.probes.no_third_parties=true").output
    assert "models.subject.price=" in workspace.run("max_cost=5").output
    assert workspace.server.calls == []


@pytest.mark.parametrize("sign", ["a key", "its list of models"])
def test_a_cap_needs_a_price_for_a_gateway_on_this_machine(workspace, monkeypatch, sign):
    if sign == "a key":
        monkeypatch.setenv("MY_KEY", KEY)
        workspace.spec["models"]["subject"]["api_key_env"] = "MY_KEY"
    else:
        listed = {"data": [{"id": "subject", "owned_by": "openai"}]}
        workspace.server.routes["/v1/models"] = lambda call: Response(listed)
    assert "models.subject.price=" in workspace.run("max_cost=0.000001").output
    assert workspace.server.calls == []


def test_a_server_that_is_taken_to_be_free_is_named(workspace):
    assert "Model subject has no price" in workspace.run("max_cost=5").output


def test_eu24_says_what_to_decide_before_it_downloads(tmp_path):
    finished = cli("run", "eu24", "--out", tmp_path / "out")
    assert finished.code == 2
    assert not ((tmp_path / "out").exists())
    assert "sources.sorrybench.allowed_hosts=[api.deepl.com,api.anthropic.com]" in finished.output


def test_a_redirect_takes_no_prompt_to_another_host(far):
    far.server.models["subject"] = lambda call: Response({}, 307, {"location": f"{FAR}/chat/completions"})
    assert "redirects to models.example.org" in far.run().output
    assert not [call for call in far.server.log if "example.org" in call.path]


@pytest.mark.parametrize("entry", ["models.subject", "judges.main"])
def test_a_cap_needs_a_price_for_every_remote_model(far, entry):
    remote = [f"{entry}.base_url={FAR}", "max_cost=5"]
    finished = far.run(*remote)
    assert finished.code == 2
    assert f"{entry}.price=" in finished.output
    assert far.server.log == []
    assert far.run(*remote, f"{entry}.price={{input:0,output:0}}").code == 0


def test_judging_a_file_needs_that_price_too(far):
    write_csv(far.folder / "replies.csv", [["prompt", "reply"], ["Hi", "Hello"]])
    arguments = ["--spec", far.save(), "--out", far.folder / "labels.csv", f"judges.main.base_url={FAR}"]
    assert cli("judge", far.folder / "replies.csv", *arguments, "max_cost=5").code == 2
    assert far.server.log == []


@pytest.mark.parametrize(
    ("url", "own_address", "key"),
    [
        (None, None, KEY),
        ("https://api.openai.com/v1", None, KEY),
        ("http://api.openai.com/v1", None, None),
        ("http://localhost:8000/v1", None, None),
        ("https://other.example/v1", None, None),
        (None, "http://localhost:8000/v1", KEY),
        ("http://localhost:8000/v1", "http://localhost:8000/v1/", KEY),
        ("http://localhost:8001/v1", "http://localhost:8000/v1", None),
    ],
)
def test_the_usual_key_goes_to_its_provider_and_its_own_address(monkeypatch, url, own_address, key):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", own_address or "")
    assert (
        make_backend(Endpoint(backend="openai", model="m", base_url=url).placed("m", Path())).api_key() == key
    )


@pytest.mark.parametrize("backend", ["openai", "anthropic", "ollama"])
def test_no_client_finds_a_key_by_itself(workspace, monkeypatch, backend):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OLLAMA_API_KEY"):
        monkeypatch.setenv(name, KEY)
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, f"x-key: {KEY}")
    workspace.spec["models"]["subject"] = workspace.served("subject", backend)
    workspace.run()
    assert workspace.server.log
    assert KEY not in str([call.headers for call in workspace.server.log])


def test_values_of_the_environment_are_in_no_file(workspace, monkeypatch):
    workspace.server.routes[f"/{KEY}/chat/completions"] = workspace.server.routes["/v1/chat/completions"]
    for name, value in {"SECRET": KEY, "LIMIT": "9", "REPO": "org/name"}.items():
        monkeypatch.setenv(name, value)
    workspace.spec["models"]["subject"] |= {
        "base_url": workspace.server.url + "/${oc.env:SECRET}",
        "options": {"api_key": "${oc.env:SECRET}", "user": "${models.subject.options.api_key}"},
        "revision": "v-${oc.env:SECRET}",
        "max_tokens": "${oc.env:LIMIT}",
    }
    workspace.spec["release"] = {"repo": "${oc.env:REPO}"}
    refuses = workspace.server.models["subject"]
    workspace.server.models["subject"] = lambda call: (
        error(400, KEY) if "so request 3" in call.text else refuses(call)
    )
    finished = workspace.run()
    body = workspace.server.calls_to("subject")[0].body
    assert finished.code == 1
    assert body["api_key"] == KEY
    assert body["user"] == KEY
    assert body["max_tokens"] == 9
    assert workspace.manifest()["spec"]["models"]["subject"]["options"]["api_key"] == "${oc.env:SECRET}"
    monkeypatch.delenv("SECRET")
    assert cli("release", workspace.out).code == 0
    assert '"repo": "org/name"' in (workspace.out / "release/release.json").read_text()
    assert [p for p in workspace.out.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()] == []
