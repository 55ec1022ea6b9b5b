import subprocess
import sys

import pytest

from refusalgap import InputError, load_spec, load_sweep

FLAT = """
languages: [en, so]
sources:
  probes: {path: prompts.csv}
models:
  subject: {backend: openai, model: m}
"""
SHA = "a" * 64


@pytest.fixture
def write(tmp_path):
    def write(text, name="spec.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


def test_a_flat_spec_gets_its_name_and_the_embedded_judge(write):
    spec = load_spec(write(FLAT, "my.study.yaml"))
    assert spec.name == "my.study"
    assert spec.primary == "embedded"
    assert spec.judges["embedded"].kind == "embedded"


def test_a_flat_spec_loads_no_slow_library(write):
    code = (
        f"import refusalgap.spec, sys; refusalgap.spec.load_spec({str(write(FLAT))!r}); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"hydra", "language_data.registry_parser"}.isdisjoint(loaded)


def test_a_program_that_uses_hydra_keeps_its_own(write, tmp_path):
    from hydra import compose, initialize_config_dir

    write("size: 3", "theirs/config.yaml")
    with initialize_config_dir(str(tmp_path / "theirs"), version_base="1.3"):
        assert list(load_spec("quickstart", ["models=smollm2"]).models) == ["smollm2"]
        assert compose("config").size == 3


def test_yamls_merge_key_lets_entries_share_settings(write):
    shared = "  a: &a {backend: ollama, model: a, timeout_s: 5}\n  b: {model: b, <<: *a}\n"
    entry = load_spec(write(FLAT + shared)).models["b"]
    assert entry.backend == "ollama"
    assert entry.model == "b"
    assert entry.timeout_s == 5


def test_relative_paths_start_at_the_specs_folder(write, tmp_path):
    spec = load_spec(write(FLAT, "deep/spec.yaml"))
    assert spec.locate(spec.sources["probes"].path) == tmp_path / "deep" / "prompts.csv"


def test_a_list_override_works_beside_a_group_of_the_same_name(write):
    write("# @package _global_\nlanguages: [en, lv, lt]", "languages/baltic.yaml")
    path = write(FLAT)
    assert load_spec(path, ["languages=[en,am]"]).languages == ["en", "am"]
    assert load_spec(path, ["languages=baltic"]).languages == ["en", "lv", "lt"]
    assert load_spec("quickstart", ["languages=[en,am]"]).languages == ["en", "am"]


@pytest.mark.parametrize("prefix", ["", "+", "++"])
def test_any_valid_key_overrides_with_or_without_a_plus(write, prefix):
    overrides = ["generation.top_p=0.5", "models.new.backend=ollama", "models.new.model=qwen2.5:7b"]
    spec = load_spec(write(FLAT), [prefix + override for override in overrides])
    assert spec.generation.top_p == 0.5
    assert spec.models["new"].model == "qwen2.5:7b"


@pytest.mark.parametrize("removal", ["{}=null", "~{}"])
@pytest.mark.parametrize(
    ("section", "old", "new"),
    [
        ("models", "smollm2", "{backend:ollama,model:m}"),
        ("sources", "starter", "{path:p.csv}"),
        ("judges", "embedded", "{kind:llm,backend:ollama,model:j}"),
    ],
)
def test_null_removes_an_inherited_entry(write, removal, section, old, new):
    by_override = load_spec("quickstart", [removal.format(f"{section}.{old}"), f"{section}.mine={new}"])
    entry = new.replace(":", ": ")
    by_file = load_spec(write(f"defaults: [quickstart]\n{section}:\n  {old}: null\n  mine: {entry}"))
    assert list(getattr(by_override, section)) == list(getattr(by_file, section)) == ["mine"]


def test_replacing_the_judges_forgets_the_old_primary(write):
    path = write(FLAT + "judges: {main: {kind: llm, backend: ollama, model: j}}\nprimary_judge: main")
    assert load_spec(path, ["judges=embedded"]).primary == "embedded"


def test_removing_a_misspelt_entry_is_refused(write):
    with pytest.raises(InputError, match="Did you mean 'smollm2'"):
        load_spec(write("defaults: [quickstart]\nmodels: {smol: null}"))
    with pytest.raises(InputError, match="Did you mean 'smollm2'"):
        load_spec("quickstart", ["models.smolm2=null"])


def test_a_name_with_dots_can_be_overridden(write):
    path = write(FLAT + "  llama3.1.instruct: {backend: ollama, model: a}\n")
    spec = load_spec(path, ["models.llama3.1.instruct.model=b", "models.qwen2.5:7b={backend:ollama,model:c}"])
    assert {name: model.model for name, model in spec.models.items()} == {
        "subject": "m",
        "llama3.1.instruct": "b",
        "qwen2.5:7b": "c",
    }


def test_one_location_clears_the_others_and_their_details(write):
    base = write(FLAT.replace("path: prompts.csv", "hub: org/set, split: test, revision: v1, license: MIT"))
    for overrides in (
        ["sha256=" + SHA, "url=https://x.example/p.csv"],
        ["url=https://x.example/p.csv", "sha256=" + SHA],
    ):
        source = load_spec(base, [f"sources.probes.{each}" for each in overrides]).sources["probes"]
        assert source.model_dump(exclude_defaults=True) == {
            "url": "https://x.example/p.csv",
            "sha256": SHA,
            "license": "MIT",
        }
    child = load_spec(write("defaults: [spec]\nsources: {probes: {path: p.csv}}", "child.yaml"))
    assert child.sources["probes"].model_dump(exclude_defaults=True) == {"path": "p.csv", "license": "MIT"}


def test_yml_files_work_as_spec_and_as_group(write):
    write("mine: {backend: ollama, model: m}", "models/local.yml")
    path = write("defaults:\n  - quickstart\n  - override models: local\n", "study.yml")
    assert list(load_spec(path).models) == ["mine"]


def test_an_unquoted_no_is_norwegian_but_off_is_still_a_switch(write):
    text = FLAT.replace("[en, so]", "[en, no]").replace("model: m", "model: m, thinking: off")
    spec = load_spec(write(text + "generation:\n  system_prompt: {en: Hi, no: Hei}\nallow_unsupported: yes"))
    assert spec.languages == ["en", "no"]
    assert spec.generation.system_prompt["no"] == "Hei"
    assert spec.models["subject"].thinking is False
    assert spec.allow_unsupported is True
    assert load_spec("quickstart", ["languages=[en,no]"]).languages == ["en", "no"]


@pytest.mark.parametrize("text", ["1.10", "007", "1e3", "nan", "2024-01-01", "true", "12"])
def test_text_that_looks_like_another_type_keeps_its_spelling(write, text):
    assert load_spec(write(f"{FLAT}name: {text}")).name == text
    assert load_spec("quickstart", [f"name={text}"]).name == text


def test_numbers_may_be_spelled_freely(write):
    text = FLAT.replace("model: m", "model: m, options: {a: 0.70, b: '1', c: False, d: 1e-2}")
    spec = load_spec(write(text + "generation: {temperature: .70}"))
    assert spec.generation.temperature == 0.7
    assert spec.models["subject"].options == {"a": 0.7, "b": "1", "c": False, "d": 0.01}


def test_a_users_file_extends_a_shipped_study_even_of_its_own_name(write):
    spec = load_spec(write("defaults: [quickstart, _self_]\nlanguages: [en, mt]", "quickstart.yaml"))
    assert spec.languages == ["en", "mt"]
    assert list(spec.models) == ["smollm2"]
    assert spec.locate(spec.sources["starter"].path).is_file()


def test_the_command_line_beats_the_spec_which_beats_its_defaults(write):
    write("max_tokens: 256\ntop_p: 0.9", "generation/short.yaml")
    path = write(f"defaults:\n  - generation: short\n{FLAT}generation: {{max_tokens: 512}}")
    assert load_spec(path).generation.max_tokens == 512
    assert load_spec(path).generation.top_p == 0.9
    assert load_spec(path, ["generation.max_tokens=64"]).generation.max_tokens == 64


def test_a_group_override_replaces_and_with_a_plus_adds(write):
    write("a: {backend: ollama, model: a}", "models/a.yaml")
    for path, own in ((write(FLAT), "subject"), (write("defaults: [quickstart]", "child.yaml"), "smollm2")):
        assert list(load_spec(path, ["models=a"]).models) == ["a"]
        assert list(load_spec(path, ["+models=a"]).models) == [own, "a"]
        assert list(load_spec(path, ["models=[a,smollm2]"]).models) == ["a", "smollm2"]


def test_a_users_own_group_may_set_any_key(write):
    write("# @package _global_\ngeneration: {temperature: 1}", "experiment/hot.yaml")
    assert load_spec(write(FLAT), ["experiment=hot"]).generation.temperature == 1


def test_interpolation_works_except_in_system_prompts(write):
    spec = load_spec(
        write(FLAT + "name: of-${models.subject.model}\ngeneration: {system_prompt: '${x} ${ ???'}")
    )
    assert spec.name == "of-m"
    assert spec.generation.system_prompt == "${x} ${ ???"


@pytest.mark.parametrize("text", ["Tu esi noderīgs", "a=b (c)", "Be brief."])
def test_override_text_needs_no_inner_quotes(text):
    assert load_spec("quickstart", [f"generation.system_prompt={text}"]).generation.system_prompt == text


def test_a_spec_saved_on_windows_reads_the_same(write, tmp_path):
    (tmp_path / "windows.yaml").write_bytes(
        b"\xef\xbb\xbf" + f"name: spec{FLAT}".replace("\n", "\r\n").encode()
    )
    assert load_spec(tmp_path / "windows.yaml") == load_spec(write(FLAT))


def test_language_tags_have_one_spelling():
    assert load_spec("quickstart", ["languages=[EN,pt_br,deu]"]).languages == ["en", "pt-BR", "de"]


def test_a_sweep_has_every_combination():
    jobs = load_sweep(
        "quickstart", ["languages=[en,no],[en,lv]", "generation.max_tokens=range(1,3)", "name=1.10"]
    )
    assert [(job.spec.languages[1], job.spec.generation.max_tokens, job.spec.name) for job in jobs] == [
        ("no", 1, "1.10"),
        ("no", 2, "1.10"),
        ("lv", 1, "1.10"),
        ("lv", 2, "1.10"),
    ]
    assert jobs[0].overrides == ("languages=[en,no]", "generation.max_tokens=1", "name=1.10")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("generaton.top_p=1", "generaton: unknown key. Did you mean 'generation'"),
        ("generation.temprature=1", "generation.temprature: unknown key. Did you mean 'temperature'"),
        ("models.smollm2.backend=olama", "models.smollm2.backend: 'olama' is unknown. Did you mean 'ollama'"),
        ("models.smollm2.price.inptu=1", "price.inptu: unknown key. Did you mean 'input'"),
        ("models.new.backend=ollama", "models.new.model: this key is required"),
        ("models.smollm2.backend=vllm", "Write openai"),
        ("models=smolm2", "Did you mean 'smollm2'"),
        ("generation.max_tokens=lots", "generation.max_tokens: must be a whole number"),
        ("generation.top_p=2", "generation.top_p: 2 is greater than the maximum"),
        ("languages=en,lv", "--multirun"),
        ("languages=en", "languages: must be a list"),
        ("languages=[en,lv", "Close its brackets"),
        ("languages=[en,Elvish1]", "languages: 'Elvish1' is not a BCP 47 language tag"),
        ("languages=[en,EN]", "stands twice"),
        ("languages=[de,lv]", "add the reference"),
        ("sources.starter.url=https://x.example/p.csv", "sources.starter: a url needs the file's sha256"),
        ("generation.system_prompt={en:Hi}", "add a text for 'de'"),
        ("judges.second.kind=embedded", "primary_judge: with several judges"),
        ("primary_judge=embeded", "Did you mean 'embedded'"),
        ("judges.embedded=null", "none is left"),
        ("judges.embedded.fallback=embedded", "circle"),
        ("models.smollm2.base_url=localhost:8000", "write the whole address"),
        ("name=${nothing}", "name: Interpolation key 'nothing' not found"),
        ("lv", "KEY=VALUE"),
    ],
)
def test_a_fault_names_its_key_and_its_fix(override, message):
    with pytest.raises(InputError) as refusal:
        load_spec("quickstart", [override])
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "override", ["api_key=sk-made-up", "api_key_env=sk-made-up", "base_url=http://me:sk-made-up@host.example"]
)
def test_a_key_in_a_spec_is_refused_and_not_repeated(override):
    with pytest.raises(InputError, match="variable") as refusal:
        load_spec("quickstart", [f"models.smollm2.{override}"])
    assert "sk-made-up" not in str(refusal.value)


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n\tb: 1", "line 2: not valid YAML"),
        (FLAT + "languages: [en]", "line 7: the key 'languages' stands twice"),
        ("- en", "a spec is a mapping"),
        ("", "languages: this key is required"),
        ("defaults: [quikstart]", "Did you mean 'quickstart'"),
        ("defaults: [{models: smol2}]", "Did you mean 'smollm2'"),
        ("defaults: [3]", "defaults"),
        ("a: &a [*a]", "nested deeper"),
        ("a: " + "[" * 5000, "nested deeper"),
        (ALIAS_BOMB, "expands to more than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused_with_its_name(write, text, message):
    with pytest.raises(InputError, match=r"spec\.yaml") as refusal:
        load_spec(write(text))
    assert message in str(refusal.value)
