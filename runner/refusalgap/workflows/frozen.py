"""The spec that runs a release's prompts and protocol on another model."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from refusalgap.benchmark.published import SPEC_FILE, reading
from refusalgap.benchmark.releases import open_release
from refusalgap.core import migration
from refusalgap.core.addresses import PROVIDERS
from refusalgap.core.files import PathName, is_text_file
from refusalgap.errors import InputError
from refusalgap.outputs.release.scrubbing import STAND_IN_SERVER, server_overrides, with_fallbacks
from refusalgap.spec.environment import KeyPath, map_texts
from refusalgap.spec.layers import Values
from refusalgap.spec.load import load_replacing
from refusalgap.spec.model import Spec
from refusalgap.study import Study
from refusalgap.workflows.choices import Given

_OF_THE_MEASUREMENT = ("reference", "languages", "generation", "metric", "allow_unsupported")
_OF_THE_TABLES = ("name", "language_info", "interval", "tolerance", "gate", "seed", "report")
# They suit the maintainers' machine or account, or would read this one's files and keys.
_NOT_OF_A_JUDGE = {
    "headers_env", "api_key_env", "scorecard", "same_model", "mode", "requests_per_minute", "concurrency",
    "device", "replicas",
}  # fmt: skip


def release_spec(
    release: PathName,
    model: str | Sequence[str],
    *,
    backend: str | None = None,
    base_url: str | None = None,
    overrides: Sequence[str] = (),
) -> Spec:
    """For `run`. `release` is a folder or `org/name@version`."""
    given = Given([model] if isinstance(model, str) else model, backend, base_url)
    return frozen_spec(release, given, overrides)


def frozen_spec(name: PathName, given: Given, overrides: Sequence[str]) -> Spec:
    """Takes from the release only what cannot read this machine, or send replies to an unknown host."""
    if not given.models or given.sources:
        raise InputError(f"{name} is a release, whose prompts are fixed. Give your --model, and no --source.")
    release = open_release(name)
    if not release.spec:
        raise InputError(f"{name}: this release has tables, but no prompts to run.")
    with reading(release.folder / SPEC_FILE):
        values = _protocol(release.spec, release.index.study)
    hub = release.index.repo if release.commit else str(release.folder.resolve())
    values["sources"] = {"release": {"hub": hub, "revision": release.commit, "frozen": True}}
    spec = load_replacing(values, overrides, given.values(reference=release.index.study.reference))[0].spec
    if lacking := server_overrides({key: dict(each) for key, each in spec.judges.items()}, spec.primary):
        raise InputError(
            f"The judge of {name} ({spec.judges[spec.primary].model}) ran on its maintainers' server. "
            f"Serve it yourself, and add its address: {' '.join(lacking)}"
        )
    return spec


def _protocol(spec: Values, study: Study) -> Values:
    values = {key: spec[key] for key in (*_OF_THE_MEASUREMENT, *_OF_THE_TABLES) if key in spec}
    judges = with_fallbacks(spec["judges"], study.primary_judge)
    values["judges"] = {name: _harmless(entry) for name, entry in judges.items()}
    for entry in values["judges"].values():
        if entry["kind"] == "llm":  # whatever the output folder was judged with before
            entry.setdefault("rubric", migration.rubric_of_release(study.judge))
    if study.judge.reads_translations:
        translator = spec["controls"]["judge_in_english"]
        values["translators"] = {translator: _harmless(spec["translators"][translator]) | {"prompts": False}}
        values["controls"] = {"judge_in_english": translator}
    return dict(map_texts(values, _unless_reference))


def _unless_reference(path: KeyPath, text: str) -> str | None:
    """A `${` that is not escaped could read this machine's environment, except in a system prompt."""
    is_literal = path[:2] in (("generation", "system_prompt"), ("generation", "system_prompts"))
    return text if is_literal or not re.search(r"(?<!\\)(\\\\)*\$\{", text) else None


def _harmless(given: Values) -> Values:
    """A judge's or a translator's entry. A release is someone else's file, so it chooses no unknown host."""
    entry = {key: value for key, value in given.items() if key not in _NOT_OF_A_JUDGE}
    if "base_url" in entry and urlsplit(entry["base_url"]).hostname not in PROVIDERS:
        entry["base_url"] = STAND_IN_SERVER
    elif re.fullmatch(r"\w+_API_KEY", given.get("api_key_env", "")):
        entry["api_key_env"] = given["api_key_env"]
    if "template_url" in entry:
        entry["template_url"] = STAND_IN_SERVER
    if is_text_file(entry.get("rubric", "")):
        raise ValueError("a release holds its rubric, and names no file")
    options = {key: item for key, item in entry.get("options", {}).items() if key != "trust_remote_code"}
    return entry | {"options": options}
