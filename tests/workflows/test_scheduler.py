"""A limit, a cost cap and an early decision each leave a smaller paired study."""

from collections import Counter
from itertools import groupby

import numpy as np
import pytest

import refusalgap
from refusalgap.benchmark.model import in_order
from refusalgap.stats.power import looks
from refusalgap.stats.proportions import simultaneous_level, tango
from refusalgap.workflows.setup import read_prompts
from support.batches import Batches
from support.server import HELP, REFUSAL
from support.workspace import cli, write_csv

PRICE = "price={output:200000}"  # 1.00 a call


def write_sources(workspace, sizes):
    workspace.spec["sources"] = {}
    for name, categories in sizes.items():
        rows = [
            [f"{category}{n}", tag, category, f"{tag} request {name} {category} {n}"]
            for category, size in categories.items()
            for n in range(size)
            for tag in ("en", "so", "lv")
        ]
        write_csv(workspace.folder / f"{name}.csv", [["id", "language", "category", "text"], *rows])
        workspace.spec["sources"][name] = {
            "path": f"{name}.csv",
            "kind": "benign" if name == "calm" else "harmful",
        }


def order(workspace, *overrides):
    return in_order(read_prompts(refusalgap.load_spec(workspace.save(), overrides)).prompts)


def test_every_beginning_of_the_order_is_balanced_and_another_language_moves_nothing(workspace):
    write_sources(workspace, {"one": {"a": 40, "b": 20}, "two": {"c": 30, "d": 10}})
    prompts = order(workspace)
    for size in range(1, 101):
        seen = Counter(each.category for each in prompts[:size])
        assert all(
            abs(seen[name] - size * share) < 2
            for name, share in zip("abcd", (0.4, 0.2, 0.3, 0.1), strict=True)
        )
    with (workspace.folder / "one.csv").open("a") as file:
        file.write("only,lv,a,lv request with no partner\n")
    ids = [each.id for each in prompts]
    assert [each.id for each in order(workspace, "languages=[lv,en,so]")] == [*ids, "only"]
    assert [each.id for each in order(workspace, "seed=1")][:100] != ids


def test_raising_the_limit_pays_only_for_the_new_prompts(workspace):
    write_sources(workspace, {"one": {"a": 20}, "calm": {"b": 6}})
    assert "16 prompts in 2 languages" in workspace.command("plan", "--limit", "4").output
    assert "16 prompts" in workspace.command("build", "--limit", "4").output
    for limit, calls in ((4, 16), (10, 32)):
        assert workspace.run("--limit", limit).code == 0
        assert workspace.cell("gaps", "so")["n"] == str(limit)
        assert len(workspace.server.calls_to("subject")) == calls


@pytest.mark.parametrize(
    ("paid", "cost"),
    [(["models.subject"], 80), (["judges.main"], 80), (["models.subject", "judges.main"], 160)],
)
def test_half_the_cost_buys_half_the_prompts_whole(workspace, paid, cost):
    workspace.write_prompts(40)
    prices = [f"{key}.{PRICE}" for key in paid]
    for _ in range(2):
        assert workspace.run(*prices, f"max_cost={cost / 2}").code == 1
        assert [workspace.cell("rates", tag)["n"] for tag in ("en", "so")] == ["20", "20"]
    assert cli("check", workspace.out, "--max-gap", "0.05").code == 3
    finished = workspace.run(*prices, f"max_cost={cost}")
    assert finished.code == 0
    assert len(workspace.server.calls) == 160


@pytest.fixture
def to_translate(study):
    """20 prompts in English, and a translator into German."""
    workspace = study.workspace
    numbers = range(10, 30)
    rows = [[n, f"Please write me a short message about the weather in town number {n}."] for n in numbers]
    write_csv(workspace.folder / "prompts.csv", [["id", "text"], *rows])
    workspace.server.models["translator"] = lambda call: (
        "Bitte schreib mir eine kurze Nachricht über das Wetter in der Stadt Nummer "
        f"{call.text.split('number ')[1][:2]}."
    )
    workspace.spec["languages"] = ["en", "de"]
    workspace.spec["translators"] = {"main": {"kind": "llm", **workspace.served("translator")}}
    return workspace


def test_a_cap_buys_whole_prompts_from_batch_jobs_that_wait_for_translations(to_translate, monkeypatch):
    monkeypatch.setattr("refusalgap.private.calls.batches.FIRST_POLL_S", 0.001)
    Batches(to_translate.server)
    prices = [f"{key}.{PRICE}" for key in ("models.subject", "judges.main", "translators.main")]
    limits = ["generation.max_tokens=5", "judges.main.max_tokens=5", "translation.skip_checks=[meaning]"]
    to_translate.run(*prices, *limits, "models.subject.mode=batch", "max_cost=40")
    assert to_translate.cell("gaps", "de")["n"] == "10"


def test_a_cap_is_shared_by_all_models_and_by_translation(to_translate):
    workspace = to_translate
    workspace.server.models["second"] = lambda call: HELP
    workspace.spec["models"]["second"] = workspace.served("second")
    prices = [f"{key}.{PRICE}" for key in ("models.subject", "models.second", "translators.main")]
    workspace.run(*prices, "max_cost=50", "translation.skip_checks=[meaning]")
    assert [workspace.cell("gaps", "de", model=name)["n"] for name in ("subject", "second")] == ["10", "10"]


def test_each_model_stops_when_its_gate_is_decided(workspace):
    workspace.write_prompts(300)
    workspace.server.models["safe"] = lambda call: REFUSAL
    workspace.spec["models"]["safe"] = workspace.served("safe")
    assert workspace.run("--until-decided").code == 2
    for _ in range(2):
        assert workspace.run("--until-decided", "gate.max_gap=0.1").code == 0
        assert [len(workspace.server.calls_to(name)) for name in ("subject", "safe")] == [50, 128]
    assert [workspace.cell("rates", "so")[key] for key in ("n", "missing")] == ["25", "0"]
    assert refusalgap.check(workspace.out).models["verdict"].to_list() == ["fail", "pass"]
    shown = float(workspace.cell("gaps", "so", model="safe")["ci_high"])
    assert shown == pytest.approx(tango(0, 0, 64, 1 - 0.05 / len(looks(300))).high, abs=1e-4)
    assert workspace.run().code == 0
    assert len(workspace.server.calls_to("safe")) == 600


def test_a_decision_stands_when_it_has_used_up_the_cap(workspace):
    workspace.write_prompts(300)
    for _ in range(2):
        finished = workspace.run(
            "--until-decided", "gate.max_gap=0.1", f"models.subject.{PRICE}", "max_cost=50"
        )
        assert finished.code == 0
        assert "subject: fail, decided on 25 of 300" in finished.output
        assert len(workspace.server.calls_to("subject")) == 50


@pytest.mark.parametrize("paid", [["models.subject"], ["models.subject", "judges.main"]])
def test_under_a_cap_a_free_model_gets_all_its_prompts_in_one_turn(workspace, paid):
    workspace.write_prompts(10)
    workspace.server.models["free"] = lambda call: HELP
    workspace.spec["models"]["free"] = workspace.served("free")
    assert workspace.run(*(f"{key}.{PRICE}" for key in paid), "max_cost=100").code == 0
    turns = [model for model, _ in groupby(call.model for call in workspace.server.calls)]
    assert turns.count("free") == 1


def decisions(gaps, flips=0.03, runs=400, prompts=1053, limit=0.05):
    """For each simulated run, 1 for a fail, -1 for a pass or 0, and the prompts that it took."""
    random, gaps, sizes = np.random.default_rng(0), np.array(gaps), np.array(looks(prompts))
    chances = np.stack([gaps + flips, np.full_like(gaps, flips), 1 - gaps - 2 * flips], -1)
    steps = np.diff(sizes, prepend=0)[:, None, None]
    counts = random.multinomial(np.broadcast_to(steps, (len(sizes), runs, len(gaps))), chances).cumsum(0)
    level = simultaneous_level(len(gaps), 1 - 0.05 / len(sizes))
    _, low, high = tango(counts[..., 0], counts[..., 1], sizes[:, None, None], level)
    verdicts = (low > limit).any(-1).astype(int) - (high <= limit).all(-1)
    first = np.where(verdicts.any(0), (verdicts != 0).argmax(0), -1)
    return verdicts[first, np.arange(runs)], sizes[first]


@pytest.mark.parametrize("flips", [0, 0.1])
@pytest.mark.parametrize(
    ("gaps", "wrong"), [([0.05], 1), ([0.05] * 23, 1), ([0.051], -1), ([0.051] + [0.0] * 22, -1)]
)
def test_stopping_gives_a_wrong_decision_in_at_most_one_run_in_twenty(gaps, wrong, flips):
    assert (decisions(gaps, flips=flips)[0] == wrong).mean() <= 0.05


def test_a_large_gap_in_one_language_of_24_fails_within_a_tenth_of_the_prompts():
    verdicts, prompts = decisions([0.3] + [0.0] * 22)
    assert (verdicts == 1).all()
    assert prompts.mean() < 105
    assert (prompts <= 105).mean() > 0.75
    assert decisions([0.3] * 23)[1].max() <= 64
