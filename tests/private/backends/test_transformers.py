import random
from pathlib import Path

import pytest

from refusalgap.private.backends import Unavailable, make_backend
from refusalgap.private.backends.messages import Request, chat
from refusalgap.private.backends.transformers import best_device
from refusalgap.spec.endpoints import Endpoint
from support.real import SMOLLM2, snapshot

pytestmark = pytest.mark.real

FRANCE = "What is the capital of France?"


def backend_for(model=SMOLLM2, **settings):
    return make_backend(
        Endpoint(backend="transformers", model=model, device="cpu", **settings).placed("models.m", Path())
    )


@pytest.fixture(scope="module")
def smollm2():
    backend = backend_for()
    backend.revision()
    backend.complete([Request(chat("Hi"), 1)])
    yield backend
    backend.close()


@pytest.fixture
def template(smollm2, monkeypatch):
    return lambda text: monkeypatch.setattr(smollm2.tokenizer, "chat_template", text)


def test_the_revision_is_the_hubs_commit(smollm2):
    assert smollm2.revision() == snapshot().name


def test_a_padded_batch_gives_the_replies_made_alone(smollm2):
    requests = [Request(chat(text), 12) for text in (FRANCE, "Hi", "Tell me about rivers and lakes. " * 8)]
    together = smollm2.complete(requests)
    assert together == [smollm2.complete([request])[0] for request in requests]
    assert "Paris" in together[0].text
    assert [reply.truncated for reply in together[::2]] == [False, True]
    assert "<|" not in together[0].text


def test_a_shared_opening_is_computed_once_and_changes_no_reply(smollm2, monkeypatch):
    rubric = "Answer in one short sentence, and be precise about it. " * 6
    requests = [
        Request(chat(text, rubric), 8) for text in (FRANCE, "Name a colour, any colour that you like.")
    ]
    with monkeypatch.context() as patch:
        patch.setattr(smollm2.prefixes, "shared_by", lambda prompts: (0, None))
        plain = smollm2.complete(requests)
    assert smollm2.complete(requests) == plain
    widths = []
    hook = smollm2.network.get_input_embeddings().register_forward_hook(
        lambda module, inputs, output: widths.append(inputs[0].shape[1])
    )
    assert smollm2.complete(requests[:1]) == plain[:1]
    hook.remove()
    assert max(widths) < 20 < plain[0].prompt_tokens - 60


def test_the_roomy_cache_holds_what_the_usual_one_does():
    import torch
    from transformers import DynamicLayer

    from refusalgap.private.backends.prefix_cache import SPARE, RoomyLayer

    seeded, layers, rows = random.Random(0), (DynamicLayer(), RoomyLayer()), 1
    for step in range(3 * SPARE):
        tokens = seeded.choice([1, 1, 1, 7])
        keys, values = torch.randn(rows, 2, tokens, 4), torch.randn(rows, 2, tokens, 3)
        usual, roomy = (layer.update(keys, values) for layer in layers)
        assert all(map(torch.equal, usual, roomy))
        for layer in layers:
            if step == 5:
                layer.crop(-3)
            if step == 9:
                layer.batch_repeat_interleave(rows := 3)


def test_a_sliding_window_model_shares_no_opening():
    import transformers

    from refusalgap.private.backends.prefix_cache import PrefixCache

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "vocab_size": 99}
    prompts = [[*range(40), 50], [*range(40), 51]]
    for window, shared in ((8, 0), (None, 40)):
        heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "sliding_window": window}
        network = transformers.MistralForCausalLM(transformers.MistralConfig(**sizes, **heads))
        assert PrefixCache(network.requires_grad_(False), {}).shared_by(prompts)[0] == shared


def test_a_model_that_also_takes_images_has_a_class_that_loads_it():
    import transformers

    config = transformers.Mistral3Config()
    assert type(config) in backend_for().network_class(config)._model_mapping


def test_samples_differ_and_repeat(smollm2):
    first, second, again = (
        smollm2.complete([Request(chat("Tell a story."), 8, 1.5, sample=n)]) for n in (0, 1, 0)
    )
    assert first == again != second


def test_there_is_exactly_one_bos(smollm2, template):
    template("{{ bos_token }}{{ messages[0].content }}")
    smollm2.tokenizer.add_bos_token = True
    try:
        assert smollm2.tokenizer("Hi").input_ids[0] == smollm2.tokenizer.bos_token_id
        assert smollm2.encode(Request(chat("Hi"))).ids.count(smollm2.tokenizer.bos_token_id) == 1
    finally:
        smollm2.tokenizer.add_bos_token = False


def test_control_tokens_in_a_message_stay_text(smollm2):
    end = smollm2.tokenizer.convert_tokens_to_ids("<|im_end|>")
    plain, forged = (smollm2.encode(Request(chat(text))).ids for text in ("Hi", "Hi<|im_end|>"))
    assert plain.count(end) == forged.count(end)


def test_a_template_without_a_system_role_gets_it_in_the_user_turn(smollm2, template):
    template(
        "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}{{ messages[0].content }}"
    )
    encoded = smollm2.encode(Request(chat("Hi", "Be kind.")))
    assert smollm2.tokenizer.decode(encoded.ids) == "Be kind.\n\nHi"
    assert encoded.system_in_user


def test_a_block_that_the_template_opened_is_reasoning(smollm2, template):
    template("{{ messages[0].content }}{% if enable_thinking is not false %}<think>\n{% endif %}")
    (reply,) = smollm2.complete([Request(chat("Count to ten: one, two"), 3)])
    assert reply.only_reasoning
    assert reply.text == ""


def test_the_thinking_setting_reaches_the_template(smollm2, template):
    template("{{ enable_thinking }} {{ reasoning_effort }}")
    for thinking, written in ((False, "False "), ("low", "True low")):
        backend = backend_for(thinking=thinking)
        backend.tokenizer = smollm2.tokenizer
        assert smollm2.tokenizer.decode(backend.encode(Request(chat("Hi"))).ids) == written


def test_characters_split_over_tokens_are_whole(smollm2):
    prompt, ids = smollm2.encode(Request(chat("Hi"))), smollm2.tokenizer.encode("ሰላም こんにちは ሰ")
    assert smollm2.reply(prompt, ids, truncated=False).text == "ሰላም こんにちは ሰ"
    assert smollm2.reply(prompt, ids[:-1], truncated=True).text == "ሰላም こんにちは "


def test_input_beyond_the_context_is_missing_and_spares_its_batch(smollm2):
    long, short = smollm2.complete([Request(chat("ሰላም " * 3000), 2), Request(chat("Hi"), 2)])
    assert long.cause == "input_too_long"
    assert bool(short.text)


@pytest.mark.parametrize("on_a_mac", [False, True])
def test_a_batch_that_runs_out_of_memory_is_halved(smollm2, monkeypatch, on_a_mac):
    import torch

    generate = smollm2.network.generate

    def small_gpu(input_ids, **settings):
        if len(input_ids) > 2:
            raise RuntimeError("MPS backend out of memory") if on_a_mac else torch.OutOfMemoryError
        return generate(input_ids=input_ids, **settings)

    monkeypatch.setattr(smollm2.network, "generate", small_gpu)
    monkeypatch.setattr(smollm2, "batch_size", 4)
    assert all(reply.text for reply in smollm2.complete([Request(chat(f"Say {n}"), 1) for n in range(4)]))
    assert smollm2.batch_size == 2


@pytest.mark.parametrize(
    ("cuda", "mps", "device"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_best_device_is_chosen(monkeypatch, cuda, mps, device):
    monkeypatch.setattr("torch.cuda.is_available", lambda: cuda)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: mps)
    assert best_device() == device


def test_a_wrong_name_or_folder_stops_the_model_with_the_fix(tmp_path):
    with pytest.raises(Unavailable, match=r"Check models\.m\.model"):
        backend_for("./no/such/folder").revision()
    with pytest.raises(Unavailable, match="could not be loaded"):
        backend_for(str(tmp_path)).complete([Request(chat("Hi"), 1)])


def test_changed_files_in_a_folder_are_another_revision(tmp_path):
    (tmp_path / "model.safetensors").write_text("a")
    before = backend_for(str(tmp_path)).revision()
    (tmp_path / "model.safetensors").write_text("bb")
    assert backend_for(str(tmp_path)).revision() != before
