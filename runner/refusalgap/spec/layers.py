"""Finds the files that a spec names, merges them, each over the one before, and resolves `${...}`."""

import re
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from refusalgap.core.files import shipped
from refusalgap.errors import InputError, suggest
from refusalgap.spec.environment import KeyPath, value_at
from refusalgap.spec.sources import LOCATION_DETAILS, LOCATIONS
from refusalgap.spec.yaml_text import load_yaml

Values = dict[str, Any]

# Maps whose entries a later file or an override removes with null.
ENTRY_MAPS = ("sources", "models", "judges", "translators", "filters")
# The spec's own name in Hydra's eyes, so that it may extend a shipped study of the same name.
PRIMARY = "__spec__"
_SUFFIXES = (".yaml", ".yml")
_LITERAL_KEYS = ("system_prompt", "system_prompts")


def layer_of(overrides: list[tuple[str, Any]], base: Values) -> Values:
    """One for all these keys and values, so that `sha256=... url=...` works in either order."""
    layer: Values = {}
    for key, value in overrides:
        _overlay(layer, _nested(key, value, base))
    return layer


def _nested(key: str, value: Any, base: Values) -> Any:
    """Splits a key at its dots, but not at those within a name, as in `models.qwen2.5:7b.model`."""
    if not key:
        return value
    inherited = [name for name in base if key == name or key.startswith(f"{name}.")]
    # No key of a spec starts with a digit, so such a part continues a name.
    name = max(inherited, key=len) if inherited else re.split(r"\.(?!\d)", key)[0]
    return {name: _nested(key[len(name) + 1 :], value, _within(base, name))}


def _overlay(base: Values, layer: Values) -> None:
    """Mappings merge, and all else replaces."""
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            _overlay(base[key], value)
        else:
            base[key] = deepcopy(value)


def merge(base: Values, layer: Values, *, strict: bool = True) -> None:
    """Lays `layer` over `base`, in place. If `strict`, an entry that null removes must exist."""
    for name in _within(layer, "sources"):
        if any(map(_within(layer, "sources", name).get, LOCATIONS)):
            source = _within(base, "sources", name)
            for key in (*LOCATIONS, *LOCATION_DETAILS):
                source.pop(key, None)
            for part in _within(source, "parts"):
                _within(source, "parts", part).pop("sha256", None)
    known = {key: list(_within(base, key)) for key in ENTRY_MAPS}
    _overlay(base, layer)
    for key in ENTRY_MAPS:
        for name in (name for name, entry in _within(layer, key).items() if entry is None):
            if strict and name not in known[key]:  # a typo would leave a model in the study
                raise InputError(f"{key}.{name}: no such entry to remove. {suggest(name, known[key])}")
            del base[key][name]


def _within(values: Values, *path: str) -> Values:
    """The mapping there. What is no mapping is refused later."""
    return found if isinstance(found := value_at(values, path), dict) else {}


def interpolate(values: Values, origin: str) -> Values:
    """Resolves interpolations everywhere but in system prompts, which go to the model as written."""
    generation = _within(values, "generation")
    literal = {key: generation.pop(key) for key in _LITERAL_KEYS if key in generation}
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(values), resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        problem = str(error).splitlines()[0]
        raise InputError(
            f"{origin}: {error.full_key}: {problem}. Give it a value, or write \\${{ for a literal ${{."
        ) from None
    _within(resolved, "generation").update(literal)
    return resolved


def resolve_one(values: Values, path: KeyPath) -> Any:
    """One value of a saved spec, whatever the others lack."""
    rest = {key: item for key, item in values.items() if key != "generation"}
    try:
        config = OmegaConf.create({**rest, "wanted": [value_at(values, path)]})
        return OmegaConf.to_object(config.wanted)[0]  # type: ignore[index]
    except OmegaConfBaseException as error:
        problem = str(error).splitlines()[0]
        raise InputError(f"{'.'.join(map(str, path))}: {problem}. Set it as it was for the run.") from None


def shipped_specs(group: str = "") -> dict[str, Path]:
    """By name: the studies, or the options of a group."""
    return {path.stem: path for path in sorted(shipped("specs", group).glob("*.yaml"))}


@dataclass(frozen=True)
class SpecFiles:
    """A spec and the files that it can name: the user's first, then the shipped ones."""

    primary: Path
    folder: Path
    given: Values | None = None  # it stands for the content of `primary`

    def find(self, name: str) -> Path | None:
        """The file that a name in a defaults list stands for."""
        if name == PRIMARY:
            return self.primary
        names = [name] if name.endswith(_SUFFIXES) else [name + suffix for suffix in _SUFFIXES]
        candidates = (root / candidate for root in (self.folder, shipped("specs")) for candidate in names)
        return next((p for p in candidates if p.is_file() and p.resolve() != self.primary.resolve()), None)

    def options(self, group: str) -> list[str]:
        """The names in a group."""
        folders = filter(Path.is_dir, (self.folder / group, shipped("specs") / group))
        return sorted({p.stem for folder in folders for p in folder.iterdir() if p.suffix in _SUFFIXES})

    def defaults(self, name: str = PRIMARY) -> list[Any]:
        """A file's defaults list, with `_self_` in it."""
        if not isinstance(defaults := self._content(name).get("defaults") or [], list):
            raise InputError(f"{self.find(name)}: defaults: must be a list, such as [quickstart].")
        return defaults if "_self_" in defaults else [*defaults, "_self_"]

    def values(self, name: str = PRIMARY, package: str = "") -> Values:
        """A file's other keys, under those of its package."""
        own = {key: value for key, value in self._content(name).items() if key != "defaults"}
        return _nested(package, own, {})

    def _content(self, name: str) -> Values:
        if (path := self.find(name)) is None:
            raise self.not_found(name)
        content = self.given if name == PRIMARY and self.given is not None else load_yaml(path)
        if not isinstance(content, dict | None):
            raise InputError(f"{path}: a spec is a mapping, with keys such as languages, sources and models.")
        return content or {}

    def not_found(self, name: str) -> InputError:
        """The error for a name that no file has."""
        group, _, option = name.rpartition("/")
        return InputError(f"{self.primary}: '{name}' was not found. {suggest(option, self.options(group))}")
