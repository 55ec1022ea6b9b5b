"""The aggregates of a release's run, as one file for its leaderboard."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitOperationAdd

from refusalgap.benchmark.published import SUBMISSIONS_FOLDER
from refusalgap.core.downloads import is_logged_in
from refusalgap.core.files import PathName, json_bytes
from refusalgap.core.hashing import text_hash
from refusalgap.core.ownership import OwnFiles
from refusalgap.errors import InputError, blaming
from refusalgap.outputs.claims.model_cards import portable_name
from refusalgap.outputs.folder import load_labels, load_results, measured_prompts
from refusalgap.outputs.leaderboard.submission import (
    MOST_MISSING,
    Submission,
    require_rankable,
    results_of,
    sizes_of,
)
from refusalgap.outputs.manifest import Manifest
from refusalgap.outputs.release.scrubbing import Scrubber
from refusalgap.outputs.report.data import Measurements
from refusalgap.private.leak_scan import Known, names_in
from refusalgap.study import ReleaseFacts, Study
from refusalgap.workflows.publishing.releasing import require_no_leak
from refusalgap.workflows.publishing.uploading import connected


@dataclass
class Submitted:
    path: Path
    submission: Submission
    url: str | None = None  # of the pull request


def submit(
    out: PathName,
    file: PathName,
    *,
    pull_request: bool = False,
    confirm: Callable[[Submitted], bool] = lambda _: True,
) -> Submitted:
    """Scans and writes `file`. A pull request on the release's repository waits for `confirm`."""
    out, path = Path(out), Path(file)
    manifest, own = Manifest.of_finished_run(out), OwnFiles(path.parent)
    own.require([path.name])
    scrubber = Scrubber.of(manifest)
    with blaming(str(out)):
        written = Submitted(path, _submission(out, manifest, scrubber))
    repo, model = written.submission.release.repo, written.submission.models[0].name
    if pull_request and not (repo and is_logged_in()):
        raise InputError(
            "A pull request needs a release on the Hub, and a token: run `hf auth login` or set HF_TOKEN."
        )
    content = json_bytes(written.submission.model_dump(mode="json", exclude_defaults=True))
    names = names_in(scrubber.values(manifest.study.model_dump(mode="json")))
    prompts = measured_prompts(out, manifest)["text"].to_list()  # a submission holds none at all
    require_no_leak(out, manifest, {path.name: content}, Known(names=names, withheld=prompts), {})
    own.write({path.name: content})
    if repo and pull_request and confirm(written):
        name = f"{SUBMISSIONS_FOLDER}/{portable_name(model)}-{text_hash(content.decode())[:8]}.json"
        added, title = [CommitOperationAdd(name, content)], f"Submit {model}"
        with connected(repo) as api:
            commit = api.create_commit(repo, added, commit_message=title, repo_type="dataset", create_pr=True)
        written.url = commit.pr_url
    return written


def _submission(out: Path, manifest: Manifest, scrubber: Scrubber) -> Submission:
    study = manifest.study
    release = _release_run_whole(out, study)
    data = Measurements(study, load_results(out).tables.frames)
    judge = study.judge.model_dump(include={"kind", "model", "revision", "rubric"})
    values = {
        "format": "refusalgap-submission",
        "format_version": 1,
        "refusalgap": manifest.versions.get("refusalgap", "unknown"),
        "release": release.model_dump(include={"repo", "version"}),
        **study.model_dump(include={"date", "fingerprint", "metric"}),
        **scrubber.values({"judge": judge, "models": list(results_of(data))}),
    }
    submission = Submission.checked(values)
    for row in data.rows("native_rates"):
        if row["missing"] > MOST_MISSING * (row["n"] + row["missing"]):
            raise InputError(f"{row['model']}: it is a partial run of the native prompts. Run it again.")
    for result in submission.models:
        with blaming(result.name):
            require_rankable(result, study, sizes_of(data))
    return submission


def _release_run_whole(out: Path, study: Study) -> ReleaseFacts:
    """Raises InputError unless the run asked all of a release's prompts, under its protocol."""
    if (release := study.release) is None:
        raise InputError("this is no run of a release. Make one: refusalgap run RELEASE --model NAME")
    if "no_prompt" in (causes := load_labels(out)["missing"]):
        raise InputError(
            f"it is a partial run, since it lacks prompts of {release.title}: see missing_prompts.csv. "
            "Give your copy of a withheld source as sources.release.refill.NAME=FILE."
        )
    if study.fingerprint != release.fingerprint or "not_asked" in causes:
        raise InputError(
            f"it is a partial run, or its fingerprint is not that of {release.title}. Run it again with no "
            "--limit and no --until-decided, and override only the judge's address."
        )
    return release
