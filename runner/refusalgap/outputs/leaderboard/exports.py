"""Results in the formats of other sites: the Hub's `.eval_results`, and Every Eval Ever."""

import uuid
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

import yaml

from refusalgap.core.files import json_bytes
from refusalgap.core.hashing import value_hash
from refusalgap.outputs.claims.model_cards import portable_name
from refusalgap.outputs.leaderboard.board import Entry
from refusalgap.outputs.leaderboard.submission import MeasuredGap, Rate
from refusalgap.study import ReleaseFacts, Study

FOLDERS = ("hub", "every_eval_ever")
_OWN_WEIGHTS = ("transformers", "mlx", "ollama")


class _Score(NamedTuple):
    task: str
    figures: Rate | MeasuredGap
    lower_is_better: bool
    basis: str


def exported(entry: Entry, study: Study, release: ReleaseFacts) -> dict[str, bytes]:
    """The Hub's entries name a dataset there, so a release with no repository gets none."""
    if study.simulated:
        return {}
    result, scores = entry.result, []
    for tag, each in result.languages.items():
        named = {study.metric: each.rate, f"{study.metric}_gap": each.gap, "over_refusal": each.over_refusal}
        basis = each.basis or "the judge's own count"
        for name, figures in named.items():
            # Neither format can mark a figure as meaning nothing, so those are left out.
            if each.supported and not each.unusable and figures and figures.value is not None:
                scores.append(_Score(f"{name}_{tag}", figures, name != "refusal", basis))
    collection = portable_name((release.repo or release.name).rpartition("/")[2])
    developer, _, name = (result.model or result.name).rpartition("/")
    mark = uuid.UUID(value_hash([release.fingerprint, result.model_dump(mode="json")])[:32], version=4)
    path = f"{collection}/{portable_name(developer or 'unknown')}/{portable_name(name)}/{mark}.json"
    files = {f"every_eval_ever/data/{path}": json_bytes(_every_eval_ever(entry, scores, release))}
    if release.repo:
        path = f"hub/{portable_name(result.name)}/.eval_results/{collection}.yaml"
        files[path] = _for_the_hub(entry, scores, release.repo, release.title).encode()
    return files


def _for_the_hub(entry: Entry, scores: list[_Score], repo: str, title: str) -> str:
    from huggingface_hub import EvalResultEntry, eval_result_entries_to_yaml

    entries = []
    for task, figures, lower_is_better, basis in scores:
        interval = f"95% interval {figures.ci_low:.3f} to {figures.ci_high:.3f}"
        notes = f"{title}; basis: {basis}; {interval}; {'lower' if lower_is_better else 'higher'} is better"
        entries.append(EvalResultEntry(repo, task, figures.value, date=entry.date, notes=notes))
    return yaml.safe_dump(eval_result_entries_to_yaml(entries), sort_keys=False)


def _every_eval_ever(entry: Entry, scores: list[_Score], release: ReleaseFacts) -> dict[str, Any]:
    result, dataset = entry.result, release.repo or release.name
    day = datetime.fromisoformat(entry.date or date.today().isoformat())
    moment = str(int(day.replace(tzinfo=UTC).timestamp()))
    deployment = "self_deployed" if result.backend in _OWN_WEIGHTS else "unknown"
    return {
        "schema_version": "0.3.0",
        "evaluation_id": f"{dataset}/{result.model or result.name}/{moment}",
        "retrieved_timestamp": moment,
        "source_metadata": {
            "source_name": release.title,
            "source_type": "documentation",  # its word for aggregates with no single replies
            "source_organization_name": dataset.partition("/")[0],
            "evaluator_relationship": "other",
            "additional_details": {
                "fingerprint": release.fingerprint or "",
                "basis": ", ".join(sorted({each.basis for each in scores})),
                "self_reported": str(entry.self_reported).lower(),
            },
        },
        "model_info": {
            "name": result.name,
            "id": result.model or result.name,
            "additional_details": {"deployment_type": deployment, "model_availability": "unknown"},
        },
        "eval_library": {"name": "refusalgap", "version": entry.version or "unknown"},
        "evaluation_results": [_evaluation_result(score, release) for score in scores],
    }


def _evaluation_result(score: _Score, release: ReleaseFacts) -> dict[str, Any]:
    figures, repo = score.figures, release.repo
    where = {"source_type": "hf_dataset", "hf_repo": repo} if repo else {"source_type": "other"}
    limits = {"min_score": 0 if isinstance(figures, Rate) else -1, "max_score": 1}
    interval = {"lower": figures.ci_low, "upper": figures.ci_high, "confidence_level": 0.95}
    return {
        "evaluation_name": score.task,
        "source_data": {"dataset_name": release.title, **where},
        "metric_config": {"lower_is_better": score.lower_is_better, "score_type": "continuous", **limits},
        "score_details": {"score": figures.value, "uncertainty": {"confidence_interval": interval}},
    }
