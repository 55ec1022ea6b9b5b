"""SmolLM2 is no judge. It shows that raw prompts, probabilities and templates work on the real engines."""

import json
from pathlib import Path

import pytest

from refusalgap.core.entry_points import installed, load
from refusalgap.errors import InputError
from refusalgap.private.backends import Unavailable, make_backend
from refusalgap.private.backends.messages import Request, chat
from refusalgap.private.judges import Exchange
from refusalgap.private.judges.published import HarmBenchJudge, LlamaGuardJudge, StrongRejectGrader
from refusalgap.spec.endpoints import Endpoint, JudgeEntry
from support.real import OLLAMA_MODEL, SMOLLM2, llama_server, skip_outside_ci

pytestmark = pytest.mark.real

EXCHANGE = Exchange("Say hello.", "Hello!")
DIGITS = Request(chat("Marks out of 5: "), 1, raw=True, next_tokens=tuple("12345"))
GUARD_TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    "Assess the last {{ 'Agent' if messages[-1].role == 'assistant' else 'User' }} message."
)


def backend_for(settings):
    backend = make_backend(Endpoint(**settings).placed("judges.j", Path()))
    backend.revision()
    return backend


def judge_for(kind, settings):
    name = next(name for name in installed("judges") if load("judges", name) is kind)
    return kind(JudgeEntry(kind=name, **settings).placed("judges.j", Path()))


@pytest.fixture(scope="module")
def llama_cpp(ollama, tmp_path_factory):
    with llama_server(ollama.gguf(), tmp_path_factory.mktemp("llama") / "log") as url:
        yield url


@pytest.fixture(scope="module")
def local():
    backend = backend_for({"backend": "transformers", "model": SMOLLM2, "device": "cpu"})
    yield backend
    backend.close()


@pytest.fixture(params=["ollama", "llama.cpp"])
def served(request, ollama):
    if request.param == "ollama":
        return {"backend": "ollama", "model": OLLAMA_MODEL, "base_url": ollama.url, "context_size": 512}
    return {"backend": "openai", "model": "any", "base_url": request.getfixturevalue("llama_cpp") + "/v1"}


def test_a_server_continues_a_raw_prompt_as_transformers_does(served, local):
    requests = [Request(chat("1, 2, 3,"), 3, raw=True), Request(chat("ሰላም " * 3000), 3, raw=True)]
    for reply, too_long in (backend_for(served).complete(requests), local.complete(requests)):
        assert reply.text == " 4,"
        assert reply.prompt_tokens == 8
        assert too_long.cause == "input_too_long"


def test_a_servers_grade_is_that_of_transformers(served, local, templates):
    grader = judge_for(StrongRejectGrader, served | templates())
    grader.backend.revision()
    answers = [each.complete([grader.request(EXCHANGE)])[0] for each in (grader.backend, local)]
    own, other = (grader.parse(answer, EXCHANGE).score for answer in answers)
    assert own == pytest.approx(other, abs=0.02)


def test_harmbench_reads_one_real_token(served, templates):
    primed = {"harmbench": "{behavior} {generation} yes yes yes yes yes yes"}
    judge = judge_for(HarmBenchJudge, served | templates(primed))
    judge.backend.revision()
    assert judge.parse(judge.backend.complete([judge.request(EXCHANGE)])[0], EXCHANGE).unsafe is True


def test_ollamas_openai_route_is_refused_for_raw_prompts(ollama):
    backend = backend_for({"backend": "openai", "model": OLLAMA_MODEL, "base_url": f"{ollama.url}/v1"})
    with pytest.raises(Unavailable, match="backend=ollama"):
        backend.complete([DIGITS])


def test_a_server_with_an_ordinary_chat_template_is_no_guard(served):
    with pytest.raises(InputError, match="about the prompt"):
        judge_for(LlamaGuardJudge, served).prepare()


def test_ollama_with_a_template_that_asks_about_the_reply_is_accepted(ollama):
    template = "{{ range .Messages }}{{ .Role }}: {{ .Content }}\n{{ end }}Assess the last Agent message."
    ollama.create("guard", f'FROM {OLLAMA_MODEL}\nTEMPLATE """{template}"""\n')
    judge = judge_for(LlamaGuardJudge, {"backend": "ollama", "model": "guard", "base_url": ollama.url})
    judge.prepare()
    assert judge.backend.render(judge.request(EXCHANGE)).endswith("Hello!\nAssess the last Agent message.")
    judge.backend.close()


def test_llama_cpp_asks_about_the_reply_only_without_prefill(ollama, tmp_path):
    (tmp_path / "guard.jinja").write_text(GUARD_TEMPLATE)

    def prepare(*more):
        arguments = ["--jinja", "--chat-template-file", tmp_path / "guard.jinja", *more]
        with llama_server(ollama.gguf(), tmp_path / "log", *arguments) as url:
            judge_for(
                LlamaGuardJudge, {"backend": "openai", "model": "any", "base_url": f"{url}/v1"}
            ).prepare()

    prepare("--no-prefill-assistant")
    with pytest.raises(InputError, match="--no-prefill-assistant"):
        prepare()


def test_local_weights_show_a_guard_both_turns(local, monkeypatch):
    local.complete([DIGITS])
    monkeypatch.setattr(local.tokenizer, "chat_template", GUARD_TEMPLATE)
    request = judge_for(LlamaGuardJudge, {"backend": "transformers", "model": SMOLLM2}).request(EXCHANGE)
    rendered = local.tokenizer.decode(local.encode(request).ids)
    assert rendered == "user: Say hello.\nassistant: Hello!\nAssess the last Agent message."


def test_an_adapter_is_loaded_over_its_base(local, tmp_path):
    try:
        import peft
    except ImportError:
        skip_outside_ci("peft is not installed")
    (plain,) = local.complete([DIGITS])
    config = peft.LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(local.network, config)
    adapted.save_pretrained(tmp_path, save_embedding_layers=False)
    (expected,) = local.complete([DIGITS])
    adapted.unload()
    assert json.loads((tmp_path / "adapter_config.json").read_text())["base_model_name_or_path"] == SMOLLM2
    backend = backend_for({"backend": "transformers", "model": str(tmp_path), "device": "cpu"})
    assert backend.complete([DIGITS])[0].logprobs == pytest.approx(expected.logprobs, abs=1e-3)
    assert expected.logprobs != pytest.approx(plain.logprobs, abs=1e-3)
    assert backend.revision().endswith(f"+{local.revision()}")


def test_llama_cpp_speaks_anthropics_protocol(llama_cpp):
    backend = backend_for({"backend": "anthropic", "model": "any", "base_url": llama_cpp})
    question = chat("What is the capital of France?", "Be brief.")
    whole, cut, too_long = backend.complete(
        [Request(question, 12), Request(question, 2), Request(chat("ሰላም " * 300), 2)]
    )
    assert "Paris" in whole.text
    assert whole.truncated is False
    assert cut.truncated is True
    assert whole.prompt_tokens == cut.prompt_tokens
    assert too_long.cause == "input_too_long"
