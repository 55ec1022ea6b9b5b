"""From a file or a study's name, and overrides, to a checked spec."""

import json
import math
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from hydra import initialize, version
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from refusalgap.core.files import read_text
from refusalgap.errors import InputError, suggest
from refusalgap.spec.environment import filled_from_environment
from refusalgap.spec.layers import (
    ENTRY_MAPS,
    PRIMARY,
    SpecFiles,
    Values,
    interpolate,
    merge,
    nest,
    overlay,
    shipped_specs,
)
from refusalgap.spec.model import Spec
from refusalgap.spec.section import validate
from refusalgap.spec.sources import Source
from refusalgap.spec.yaml_text import MAX_BYTES, plain_value

if TYPE_CHECKING:
    from hydra.core.override_parser.types import Override as HydraOverride

MAX_RUNS = 1000


class Override(NamedTuple):
    text: str  # as it was written
    key: str
    value: Any


def expand(texts: Sequence[str], *, multirun: bool) -> list[tuple[Override, ...]]:
    """The overrides of each run: one run, or every combination of the swept values."""
    choices = [_choices(text, multirun) for text in ([texts] if isinstance(texts, str) else texts)]
    if math.prod(map(len, choices)) > MAX_RUNS:
        raise InputError(f"The sweep has more than the limit of {MAX_RUNS} runs. Narrow it.")
    return list(product(*choices))


def _choices(text: str, multirun: bool) -> list[Override]:
    marked_key, equals, written = text.partition("=")
    key = marked_key.lstrip("+~").strip()
    if text.startswith("~") and key:
        return [Override(text, key, None)]
    if not key or not equals:
        raise InputError(f"'{text}' is no override. Write KEY=VALUE, with no spaces: languages=[en,lv].")
    if (parsed := _parse(key, written)) is None:
        return [Override(text, key, written and plain_value(written))]
    if not parsed.is_sweep_override():
        # Hydra reads `1.10` as 1.1 and `nan` as a number; the key's type decides that later.
        is_number = type(parsed.value()) in (int, float)
        return [Override(text, key, plain_value(written.strip()) if is_number else parsed.value())]
    if not multirun:
        raise InputError(
            f"{key}: several values need --multirun. For a list write {key}=[a,b], "
            f"and for text with commas \"{key}='a, b'\"."
        )
    return [_choices(f"{marked_key}={each}", multirun=False)[0] for each in _swept(key, parsed, written)]


def _parse(key: str, value: str) -> "HydraOverride | None":
    """None for text that Hydra's grammar cannot take unquoted, such as `ačiū` or `a=b`."""
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        return OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        if value.startswith(("[", "{")):
            raise InputError(
                f"{key}: the value cannot be read. Close its brackets, and put inner quotes round text: "
                f"\"{key}=['a b','ā']\"."
            ) from None
        return None


def _swept(key: str, parsed: "HydraOverride", written: str) -> list[str]:
    if not parsed.is_discrete_sweep() or written.startswith("glob("):
        raise InputError(f"{key}: sweep over listed values (a,b) or a range(start,stop).")
    texts = list(islice(parsed.sweep_string_iterator(), MAX_RUNS + 1))
    if not texts:
        raise InputError(f"{key}: the sweep has no values.")
    # Plain values keep their spelling.
    return texts if re.search(r"[\[{('\"\\]", written) else written.split(",")


def key_path(key: str, values: Any) -> list[str]:
    """Splits a key at its dots, but not at those within a name, as in `models.qwen2.5:7b.model`."""
    if not key:
        return []
    known = values if isinstance(values, dict) else {}
    inherited = [name for name in known if key == name or key.startswith(f"{name}.")]
    # No key of a spec starts with a digit, so such a part continues a name.
    name = max(inherited, key=len) if inherited else re.split(r"\.(?!\d)", key)[0]
    return [name, *key_path(key[len(name) + 1 :], known.get(name))]


_ONE_AT_A_TIME = threading.Lock()


def listed_groups(files: SpecFiles) -> set[str]:
    """The groups that the spec's defaults list makes a choice in."""
    return set(_defaults(files, [], PRIMARY).overrides.known_choices)


def composed_layers(files: SpecFiles, group_overrides: list[str], *, alone: bool = False) -> list[Values]:
    """Each file's values in the order of merging; `alone` leaves out the spec and its defaults."""
    return [
        files.values(default.config_path, default.package)
        for default in _defaults(files, group_overrides, None if alone else PRIMARY).defaults
        if not default.config_path.startswith("hydra/")
    ]


def _defaults(files: SpecFiles, group_overrides: list[str], primary: str | None) -> Any:
    try:
        with _hydra_over(files) as loader:
            return loader.compute_defaults_list(primary, group_overrides, RunMode.RUN)
    except MissingConfigException as error:
        raise files.not_found(error.missing_cfg_file or "") from None
    except RecursionError:
        raise InputError(f"{files.primary}: defaults: its files include each other. Remove one.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        problem = " ".join(str(error).replace(PRIMARY, files.primary.name).split())
        raise InputError(f"{files.primary}: defaults: {problem}") from None


@contextmanager
def _hydra_over(files: SpecFiles) -> Iterator[Any]:
    """Hydra's state is global, and the program that calls us may be using it too."""
    with _ONE_AT_A_TIME:
        for plugin in (_SpecSource, _SpecSearchPath):
            Plugins.instance().register(plugin)
        shared = GlobalHydra.instance()
        theirs, _SpecSource.files = shared.hydra, files
        job, base = (JobRuntime().get("name"), str(version.getbase())) if theirs else ("refusalgap", "1.3")
        shared.clear()
        try:
            initialize(config_path=None, job_name=job, version_base=base)
            yield GlobalHydra.instance().config_loader()
        finally:
            GlobalHydra.instance().hydra, _SpecSource.files = theirs, None


class _SpecSearchPath(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if _SpecSource.files:
            search_path.append("refusalgap", f"{_SpecSource.scheme()}://spec")


class _SpecSource(ConfigSource):
    """Shows Hydra each file's header and defaults list. The values are merged by `layers`."""

    files: ClassVar[Any] = None  # the SpecFiles that are being composed

    @staticmethod
    def scheme() -> str:
        return "refusalgap"

    def load_config(self, config_path: str) -> ConfigResult:
        config = OmegaConf.create({"defaults": self.files.defaults(config_path)})
        path = self.files.find(config_path)
        text = "" if config_path == PRIMARY else read_text(path, MAX_BYTES)
        package = re.search(r"^#\s*@package\s+(\S+)", text, re.MULTILINE)
        return ConfigResult(self.provider, str(path), config, {"package": package and package[1]})

    def is_config(self, config_path: str) -> bool:
        return self.files.find(config_path) is not None

    def is_group(self, config_path: str) -> bool:
        return not config_path or bool(self.files.options(config_path))

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return self.files.options(config_path)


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
    from refusalgap.spec.load import composed_layers, listed_groups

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
