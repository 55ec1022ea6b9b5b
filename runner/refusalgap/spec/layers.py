"""Finds the files that a spec names, merges them, each over the one before, and resolves `${...}`."""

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


def nest(path: list[str], value: Any) -> Any:
    """The value under those keys, one within the other."""
    return {path[0]: nest(path[1:], value)} if path else value


def overlay(base: Values, layer: Values) -> None:
    """Lays `layer` over `base`, in place. Mappings merge, and all else replaces."""
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            overlay(base[key], value)
        else:
            base[key] = deepcopy(value)


def merge(base: Values, layer: Values, *, strict: bool = True) -> None:
    """Like `overlay`, but null removes an entry. If `strict` it must exist: a typo would leave a model in."""
    removed = [
        (key, name) for key in ENTRY_MAPS for name, each in _within(layer, key).items() if each is None
    ]
    for key, name in removed:
        if strict and name not in (known := _within(base, key)):
            raise InputError(f"{key}.{name}: there is no such entry to remove. {suggest(name, known)}")
    for name in _within(layer, "sources"):
        if any(map(_within(layer, "sources", name).get, LOCATIONS)):
            for key in (*LOCATIONS, *LOCATION_DETAILS):
                _within(base, "sources", name).pop(key, None)
            for part in _within(base, "sources", name, "parts"):
                _within(base, "sources", name, "parts", part).pop("sha256", None)
    overlay(base, layer)
    for key, name in removed:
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

    def values(self, name: str = PRIMARY, package: str | None = None) -> Values:
        """A file's other keys, under those of its package."""
        own = {key: value for key, value in self._content(name).items() if key != "defaults"}
        return nest(package.split(".") if package else [], own)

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
