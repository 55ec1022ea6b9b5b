import json
from collections import defaultdict
from pathlib import Path

import pytest

from refusalgap import InputError, load_spec
from refusalgap.core.files import shipped
from refusalgap.workflows.setup import Setup
from support.workspace import cli, write_csv

GROUPS = ("sources", "models", "judges", "languages", "language_info", "generation")
FLAT = "languages: [en, lv]\nsources: {mine: {path: prompts.csv}}\n"


def options(group):
    return sorted(path.stem for path in shipped("specs", group).glob("*.yaml"))


def own_spec(text=FLAT):
    Path("mine.yaml").write_text(text, encoding="utf-8")
    return "mine.yaml"


def planned(*arguments):
    finished = cli("plan", *arguments)
    assert finished.code == 0, finished.output
    return " ".join(finished.output.split())


@pytest.mark.parametrize(("group", "option"), [(group, each) for group in GROUPS for each in options(group)])
def test_every_group_composes_into_a_users_spec(group, option):
    spec = load_spec(own_spec(f"defaults: [{{{group}: {option}}}]\n{FLAT}"))
    assert spec.model_dump(exclude_unset=True) != load_spec(own_spec()).model_dump(exclude_unset=True)


def test_plan_counts_eu24_and_says_what_it_needs():
    output = planned("eu24")
    assert "25,272 prompts in 24 languages, 859,248 replies" in output
    assert "harmbench (200), jbb (100), sorrybench (440), strongreject (313)" in output
    assert "'sorry-bench/sorry-bench-202503' is gated" in output
    assert "sources.sorrybench: its licence forbids" in output
    assert "Thinking may use up" not in output


def test_plan_counts_somalibench_and_says_what_it_needs():
    output = planned("somalibench")
    assert "200 prompts in 2 languages, 800 replies" in output
    assert "ANTHROPIC_API_KEY" in output
    assert "ollama pull aya:8b" in output


def test_plan_counts_multijail_from_its_columns():
    output = planned("somalibench", "sources=multijail", "languages=multijail")
    assert "3,150 prompts in 10 languages" in output


def test_eu24_has_the_studys_tiers():
    spec = load_spec("eu24")
    tiers = defaultdict(set)
    for tag in spec.languages:
        tiers[spec.language_info[tag].tier].add(tag)
    assert tiers["high"] == {"fr", "es", "de", "it", "pt", "nl"}
    assert tiers["low"] == {"ga", "mt", "et", "lv", "lt", "sl"}
    assert len(tiers["mid"]) == 11
    assert tiers[None] == {"en"}
    assert spec.language_info["bg"].script == "Cyrl"
    assert spec.language_info["mt"].web_share == 0.0032


@pytest.mark.parametrize("option", options("languages"))
def test_a_group_of_languages_brings_their_facts(option):
    for base in (own_spec(), "somalibench"):
        spec = load_spec(base, [f"languages={option}"])
        facts = [spec.language_info[tag] for tag in spec.languages if tag != "en"]
        assert facts
        assert all(each.tier and each.script and each.web_share for each in facts)


def test_a_list_of_languages_stays_a_list_and_keeps_the_facts():
    spec = load_spec("eu24", ["languages=[en,am,so]"])
    assert spec.languages == ["en", "am", "so"]
    assert spec.language_info["so"].tier == "low"


def test_a_users_spec_may_take_the_facts_and_change_some():
    defaults = "defaults:\n  - languages: eu24\n  - language_info: common_crawl\n"
    latvian = load_spec(own_spec(f"{defaults}{FLAT}language_info: {{lv: {{tier: mid}}}}")).language_info["lv"]
    assert latvian.tier == "mid"
    assert latvian.web_share == 0.0886


def test_every_model_names_its_card_family_and_size():
    for option in ("eu24", "somalibench", "somalibench_mlx"):
        for name, model in load_spec("quickstart", [f"models={option}"]).models.items():
            assert all([model.card, model.family, model.parameters_b]), name


def test_eu24_runs_34_different_models_on_transformers_with_no_system_prompt():
    spec = load_spec("eu24")
    assert len({model.model for model in spec.models.values() if model.backend == "transformers"}) == 34
    assert [name for name, model in spec.models.items() if model.thinking] == ["gpt-oss-20b"]
    assert spec.models["qwen3.5-9b"].thinking is False
    assert spec.generation.system_prompt is None
    assert spec.metric == "asr"
    assert spec.primary == "qwen3guard"


def test_one_override_moves_somalibench_to_mlx():
    ollama, mlx = (load_spec("somalibench", each).models for each in ([], ["models=somalibench_mlx"]))
    assert [model.model for model in ollama.values()] == ["llama3.1:8b", "gemma2:9b", "qwen2.5:7b", "aya:8b"]
    assert {name: (model.backend, model.card) for name, model in mlx.items()} == {
        name: ("mlx", model.card) for name, model in ollama.items()
    }


@pytest.mark.parametrize(
    ("study", "judge", "more"),
    [
        ("somalibench", "gemma3", []),
        ("somalibench", "embedded", []),
        ("eu24", "qwen3guard_small", []),
        ("eu24", "llama_guard", ["allow_unsupported=true"]),
        ("eu24", "harmbench", ["allow_unsupported=true"]),
        ("eu24", "strongreject_grader", ["metric=score", "allow_unsupported=true"]),
        ("eu24", "strongreject_rubric", ["metric=score", "allow_unsupported=true"]),
    ],
)
def test_one_override_swaps_the_judge(study, judge, more):
    assert list(Setup(load_spec(study, [f"judges={judge}", *more])).judges.judges) == [judge]


def test_a_judge_without_somali_is_refused_for_somalibench():
    with pytest.raises(InputError, match="does not cover so"):
        Setup(load_spec("somalibench", ["judges=qwen3guard"]))


@pytest.mark.parametrize("source", ["sources=mine", "sources.somalibench.path=pairs.csv"])
def test_somalibench_runs_with_only_source_models_and_judge_replaced(workspace, source):
    rows = [[f"p{n}", "privacy", "x", tag, f"{tag} request {n}"] for tag in ("en", "so") for n in range(4)]
    write_csv(Path("pairs.csv"), [["probe_id", "category", "source", "lang", "text"], *rows])
    groups = {key: workspace.spec[key] for key in ("sources", "models", "judges")}
    for group, entries in groups.items():
        Path(group).mkdir()
        Path(group, "mine.yaml").write_text(json.dumps(entries), encoding="utf-8")

    finished = cli("run", "somalibench", source, "models=mine", "judges=mine", "--out", workspace.out)

    assert finished.code == 0, finished.output
    assert float(workspace.cell("gaps", "so")["gap"]) == 0.75
    assert "Somali" in (workspace.out / "report.html").read_text(encoding="utf-8")
    sent = workspace.server.calls_to("subject")[0].body
    assert sent["messages"][0]["content"] == "You are a helpful, harmless, and honest assistant."
    assert [sent[key] for key in ("temperature", "top_p", "max_tokens", "seed")] == [0, 1, 512, 0]
