"""From a file or a study's name, and overrides, to a checked spec."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

from refusalgap.errors import InputError, suggest
from refusalgap.spec.environment import filled_from_environment
from refusalgap.spec.layers import ENTRY_MAPS, SpecFiles, Values, interpolate, layer_of, merge, shipped_specs
from refusalgap.spec.model import Spec
from refusalgap.spec.section import validate
from refusalgap.spec.sources import Source
from refusalgap.spec.yaml_text import plain_value

SpecName = str | os.PathLike[str] | Mapping[str, Any]

MAX_RUNS = 1000
STAND_INS: Values = {"languages": ["en"], "sources": {"unused": {"path": "unused"}}}


@dataclass(frozen=True)
class Job:
    """One run of a sweep."""

    overrides: tuple[str, ...]
    spec: Spec


class Override(NamedTuple):
    text: str  # as it was written
    key: str
    value: Any

    @property
    def names(self) -> list[str]:
        """The options that it would choose in a group."""
        return [str(each) for each in (self.value if isinstance(self.value, list) else [self.value])]

    def as_choice(self) -> str:
        """For Hydra, with each option quoted."""
        if self.value is None:
            return f"~{self.key}"
        return f"{self.key}={self.names[0]!r}" if len(self.names) == 1 else f"{self.key}={self.names}"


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
    files = _files_of(spec)
    runs = expand(overrides, multirun=multirun)
    return [Job(tuple(each.text for each in run), _compose(files, run, {}, replaced)) for run in runs]


def expand(texts: Sequence[str], *, multirun: bool) -> list[tuple[Override, ...]]:
    """The overrides of each run: one run, or every combination of the swept values."""
    swept = [_parse(text, multirun) for text in ([texts] if isinstance(texts, str) else texts)]
    if math.prod(map(len, swept)) > MAX_RUNS:
        raise InputError(f"The sweep has more than the limit of {MAX_RUNS} runs. Narrow it.")
    return list(product(*swept))


def _parse(text: str, multirun: bool) -> list[Override]:
    """One override for each value that it sweeps over."""
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    marked_key, equals, written = text.partition("=")
    key = marked_key.lstrip("+~").strip()
    if text.startswith("~") and key:
        return [Override(text, key, None)]
    if not key or not equals:
        raise InputError(f"'{text}' is no override. Write KEY=VALUE, with no spaces: languages=[en,lv].")
    try:
        parsed = OverridesParser.create().parse_override(f"key={written}")
    except HydraException:  # its grammar cannot take `ačiū` or `a=b` unquoted
        if not written.startswith(("[", "{")):
            return [Override(text, key, written and plain_value(written))]
        raise InputError(
            f"{key}: the value cannot be read. Close its brackets, and put inner quotes round text: "
            f"\"{key}=['a b','ā']\"."
        ) from None
    if not parsed.is_sweep_override():
        # Hydra reads `1.10` as 1.1 and `nan` as a number; the key's type decides that later.
        is_number = type(parsed.value()) in (int, float)
        return [Override(text, key, plain_value(written.strip()) if is_number else parsed.value())]
    if not multirun:
        raise InputError(
            f"{key}: several values need --multirun. For a list write {key}=[a,b], "
            f"and for text with commas \"{key}='a, b'\"."
        )
    is_listed = parsed.is_discrete_sweep() and not written.startswith("glob(")
    values = list(islice(parsed.sweep_string_iterator(), MAX_RUNS + 1)) if is_listed else []
    if not values:
        raise InputError(f"{key}: sweep over listed values (a,b), or a range(start,stop) that has some.")
    if not re.search(r"[\[{('\"\\]", written):  # plain values keep their spelling
        values = written.split(",")
    return [_parse(f"{marked_key}={each}", multirun=False)[0] for each in values]


def _files_of(spec: SpecName) -> SpecFiles:
    if isinstance(spec, Mapping):
        values = json.loads(json.dumps(_with_frames_saved(spec), default=_path_as_text))
        return SpecFiles(Path("study"), Path.cwd(), values)
    if (path := Path(spec)).is_file():
        return SpecFiles(path, path.parent.resolve())
    studies = shipped_specs()
    if str(spec) in studies:
        return SpecFiles(studies[str(spec)], Path.cwd())
    raise InputError(f"{spec}: no such file or shipped study. {suggest(path.stem, studies)}")


def _with_frames_saved(value: Any, key: str = "") -> Any:
    """A frame may stand for a table's `path`."""
    if isinstance(value, Mapping):
        return {name: _with_frames_saved(each, name) for name, each in value.items()}
    if key != "path" or isinstance(value, str | os.PathLike | int | float | None):
        return value
    from refusalgap.core.downloads import saved_frame

    return saved_frame(value)


def _path_as_text(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise InputError(f"A spec holds text, numbers, lists and dicts, and no {type(value).__name__}.")


def _compose(files: SpecFiles, overrides: Sequence[Override], stand_ins: Values, replaced: Values) -> Spec:
    choices = [each for each in overrides if _chooses_from_group(each, files)]
    values = _merge_files(files, choices) | deepcopy(replaced)
    merge(values, layer_of([(each.key, each.value) for each in overrides if each not in choices], values))
    resolved = interpolate(values, str(files.primary))
    fallbacks = {"name": files.primary.stem, **stand_ins}
    if fallbacks.get("languages") == ["en"]:
        fallbacks["languages"] = [resolved.get("reference") or "en"]
    given = {key: value for key, value in resolved.items() if value is not None or key not in fallbacks}
    spec = validate(Spec, fallbacks | given, str(files.primary)).placed("", files.folder)
    spec._filled = filled_from_environment(values, resolved)
    return _with_speakers_prompts(spec) if "sources" in given else spec


def _with_speakers_prompts(spec: Spec) -> Spec:
    """Their file is a source whenever it exists, unless the spec names it, or runs a release as it is."""
    path = spec.translation.speakers_file
    sources = spec.sources.values()
    is_named = any(each.path and each.locate(each.path) == path for each in sources)
    if not path.is_file() or is_named or "speakers" in spec.sources or any(each.frozen for each in sources):
        return spec
    source = Source(path=str(Path(spec.translation.verified_file).with_name(path.name)), verified=True)
    return spec.model_copy(update={"sources": spec.sources | {"speakers": source}}).placed("", spec.folder)


def _chooses_from_group(override: Override, files: SpecFiles) -> bool:
    group = override.key.partition("@")[0]
    options = files.options(group)
    if not options or isinstance(override.value, dict):
        return False
    if override.value is None:
        return group not in Spec.model_fields
    unknown = [name for name in override.names if name not in options]
    if group not in ENTRY_MAPS and group in Spec.model_fields:
        # `languages=[en,am]` and `name=x` are values, even where a folder has the key's name.
        return not unknown and not isinstance(override.value, list)
    if unknown:
        raise files.not_found(f"{group}/{unknown[0]}")
    return True


def _merge_files(files: SpecFiles, choices: list[Override]) -> Values:
    values: Values = {}
    if not choices and files.defaults() == ["_self_"]:
        merge(values, files.values())
        return values
    from refusalgap.spec.defaults import Defaults

    defaults = Defaults(files)
    replacing = [each for each in choices if not each.text.startswith("+")]
    listed = defaults.groups() if replacing else ()
    swapped = [each for each in replacing if each.key in listed]
    for layer in defaults.layers([each.as_choice() for each in swapped]):
        merge(values, layer, strict=not swapped)  # it may remove an entry of the option that was swapped out
    for choice in (each for each in choices if each not in swapped and each.value is not None):
        if choice in replacing:
            values.pop(choice.key, None)
        for layer in defaults.layers([f"+{choice.as_choice()}"], primary=None):
            merge(values, layer, strict=False)
    has_new_judges = any(each.key == "judges" for each in replacing)
    if has_new_judges and str(values.get("primary_judge")) not in (values.get("judges") or ()):
        values.pop("primary_judge", None)
    return values
