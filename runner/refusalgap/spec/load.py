"""From a file or a study's name, and overrides, to a checked spec."""

import json
import os
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from refusalgap.errors import InputError, suggest
from refusalgap.spec.environment import filled_from_environment
from refusalgap.spec.layers import (
    ENTRY_MAPS,
    SpecFiles,
    Values,
    interpolate,
    merge,
    nest,
    overlay,
    shipped_specs,
)
from refusalgap.spec.model import Spec
from refusalgap.spec.overrides import Override, expand, key_path
from refusalgap.spec.section import validate
from refusalgap.spec.sources import Source

SpecName = str | os.PathLike[str] | Mapping[str, Any]

STAND_INS: Values = {"languages": ["en"], "sources": {"unused": {"path": "unused"}}}


@dataclass(frozen=True)
class Job:
    """One run of a sweep."""

    overrides: tuple[str, ...]
    spec: Spec


def load_spec(spec: SpecName, overrides: Sequence[str] = ()) -> Spec:
    """Composes and checks a YAML file, a shipped study or a dict. Raises InputError."""
    return load_partial(spec, overrides, {})


def as_spec(spec: Spec | SpecName) -> Spec:
    """Loads it, unless it is loaded."""
    return spec if isinstance(spec, Spec) else load_spec(spec)


def load_partial(spec: SpecName, overrides: Sequence[str] = (), stand_ins: Values = STAND_INS) -> Spec:
    """Like `load_spec`, with `stand_ins` for the required keys that a command has no use for."""
    (chosen,) = expand(overrides, multirun=False)
    return _compose(_files_of(spec), chosen, stand_ins, {})


def load_sweep(spec: SpecName, overrides: Sequence[str] = ()) -> list[Job]:
    """A checked spec for each combination of the swept values."""
    return load_replacing(spec, overrides, {}, multirun=True)


def load_replacing(
    spec: SpecName, overrides: Sequence[str], replaced: Values, *, multirun: bool = False
) -> list[Job]:
    """With whole keys replaced, before the overrides apply."""
    files, runs = _files_of(spec), expand(overrides, multirun=multirun)
    return [Job(tuple(each.text for each in run), _compose(files, run, {}, replaced)) for run in runs]


def _files_of(spec: SpecName) -> SpecFiles:
    if isinstance(spec, Mapping):
        values = json.loads(json.dumps(_with_frames_saved(spec), default=_plain))
        return SpecFiles(Path("study"), Path.cwd(), values)
    path, studies = Path(spec), shipped_specs()
    if path.is_file():
        return SpecFiles(path, path.parent.resolve())
    if str(spec) in studies:
        return SpecFiles(studies[str(spec)], Path.cwd())
    hint = suggest(path.stem, studies)
    raise InputError(f"{spec}: no such file, and no shipped study of that name. {hint}")


def _with_frames_saved(value: Any, key: str = "") -> Any:
    """A frame may stand for a table's `path`."""
    if isinstance(value, Mapping):
        return {name: _with_frames_saved(each, name) for name, each in value.items()}
    if key != "path" or isinstance(value, str | os.PathLike | int | float | None):
        return value
    from refusalgap.core.downloads import saved_frame

    return saved_frame(value)


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise InputError(f"A spec holds text, numbers, lists and dicts, and no {type(value).__name__}.")


def _compose(files: SpecFiles, overrides: Sequence[Override], stand_ins: Values, replaced: Values) -> Spec:
    choices = [override for override in overrides if _chooses_from_group(override, files)]
    values, origin = _merge_files(files, choices) | deepcopy(replaced), str(files.primary)
    layer: Values = {}  # one for all the overrides, so that `sha256=... url=...` works in either order
    for override in (each for each in overrides if each not in choices):
        overlay(layer, nest(key_path(override.key, values), override.value))
    merge(values, layer)
    resolved, have_defaults = interpolate(values, origin), ("name", *stand_ins)
    given = {key: value for key, value in resolved.items() if value is not None or key not in have_defaults}
    if stand_ins.get("languages") == ["en"]:
        stand_ins = stand_ins | {"languages": [given.get("reference") or "en"]}
    spec = validate(Spec, {"name": files.primary.stem, **stand_ins, **given}, origin)
    spec._filled = filled_from_environment(values, resolved)
    spec = spec.placed("", files.folder)
    return _with_speakers_prompts(spec) if "sources" in given else spec


def _with_speakers_prompts(spec: Spec) -> Spec:
    """Their file is a source whenever it exists, unless the spec names it, or runs a release as it is."""
    path, sources = spec.translation.speakers_file, spec.sources.values()
    is_named = any(each.path and each.locate(each.path) == path for each in sources)
    if not path.is_file() or is_named or "speakers" in spec.sources or any(each.frozen for each in sources):
        return spec
    source = Source(path=str(Path(spec.translation.verified_file).with_name(path.name)), verified=True)
    return spec.model_copy(update={"sources": spec.sources | {"speakers": source}}).placed("", spec.folder)


def _names(value: Any) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]


def _chooses_from_group(override: Override, files: SpecFiles) -> bool:
    group = override.key.partition("@")[0]
    options = files.options(group)
    if not options or isinstance(override.value, dict):
        return False
    if override.value is None:
        return group not in Spec.model_fields
    unknown = [name for name in _names(override.value) if name not in options]
    if group not in ENTRY_MAPS and group in Spec.model_fields:
        # `languages=[en,am]` and `name=x` are values, even where a folder has the key's name.
        return not unknown and not isinstance(override.value, list)
    if unknown:
        raise files.not_found(f"{group}/{unknown[0]}")
    return True


def _merge_files(files: SpecFiles, choices: list[Override]) -> Values:
    values: Values = {}
    if not choices and files.defaults() == ["_self_"]:  # nothing to compose, so Hydra's start-up is spared
        merge(values, files.values())
        return values
    from refusalgap.spec.defaults import composed_layers, listed_groups

    listed = listed_groups(files) if choices else set()
    replacing = [each for each in choices if not each.text.startswith("+")]
    swapped = [each for each in replacing if each.key in listed]
    for layer in composed_layers(files, list(map(_for_hydra, swapped))):
        merge(values, layer, strict=not swapped)  # it may remove an entry of the option that was swapped out
    for choice in (each for each in choices if each not in swapped and each.value is not None):
        if choice in replacing:
            values.pop(choice.key, None)
        for layer in composed_layers(files, [f"+{_for_hydra(choice)}"], alone=True):
            merge(values, layer, strict=False)
    has_new_judges = any(each.key == "judges" for each in replacing)
    if has_new_judges and str(values.get("primary_judge")) not in (values.get("judges") or ()):
        values.pop("primary_judge", None)
    return values


def _for_hydra(choice: Override) -> str:
    if choice.value is None:
        return f"~{choice.key}"
    quoted = [f"'{name}'" for name in _names(choice.value)]
    return f"{choice.key}=" + (quoted[0] if len(quoted) == 1 else f"[{','.join(quoted)}]")
