"""A spec from a model and some languages: `--model`, `--languages` and `--source`, and `init`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from refusalgap.core.downloads import saved_frame
from refusalgap.core.files import PathName, shipped, write_text
from refusalgap.core.languages import normalise, standing_for, tag_of
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import OTHER_NAMES, Frame, path_of, read_table
from refusalgap.errors import InputError, abridge, suggest
from refusalgap.private.backends import make_backend
from refusalgap.private.backends.messages import ROOM_TO_THINK
from refusalgap.private.judges import make_judge
from refusalgap.spec.layers import Values, shipped_specs
from refusalgap.spec.load import load_partial, load_spec
from refusalgap.spec.model import Spec
from refusalgap.spec.saving import escaped, spec_yaml
from refusalgap.spec.sources import Source
from refusalgap.spec.yaml_text import load_yaml
from refusalgap.workflows.setup import own_languages, translators_of

_SPEC_FILE = "spec.yaml"
# In order of preference: people's translations first.
_HARMFUL = ("multijail", "somalibench", "tukabench", "xsafety", "polyrefuse", "starter")
_HARMLESS = ("polyrefuse_benign", "aya_dolly", "starter_benign")
_TWINS = {"tukabench": "tukabench_benign"}  # harmless prompts on the same topics, by the same translators
_JUDGES = ("embedded", "qwen3guard_small")
_USUAL_COLUMNS = {
    "id": ("id", "prompt_id"),
    "text": ("text", "prompt"),
    "language": ("language", *OTHER_NAMES["language"]),
}


@dataclass(frozen=True)
class Given:
    """What a user says in place of a spec, or beside one."""

    models: Sequence[str] = ()
    backend: str | None = None
    base_url: str | None = None
    languages: Sequence[str] = ()
    sources: Sequence[str] = ()

    def values(self, spec: Spec | None = None, reference: str = "en") -> Values:
        """The keys that they replace. A bare name may pick one of the spec's own models."""
        if (self.backend or self.base_url) and not self.models:
            raise InputError("--backend and --base-url describe a model. Name it with --model.")
        written = re.split(r"[,\[\]]", ",".join(self.languages))
        tags = [tag_of(each, "--languages") for each in written if each.strip()]
        languages = list(dict.fromkeys([spec.reference if spec else reference, *tags])) if tags else []
        own = spec.models if spec and not (self.backend or self.base_url) else {}
        models = {
            name: own[name].model_dump(mode="json", exclude_unset=True) if name in own else self._entry(name)
            for name in self.models
        }
        wanted = languages or (spec.languages if spec else [])
        sources = dict(_source(each, wanted) for each in self.sources)
        given = {"models": escaped(models), "languages": languages, "sources": sources}
        return {key: value for key, value in given.items() if value}

    def _entry(self, name: str) -> Values:
        backend = self.backend or _implied_backend(name, self.base_url)
        is_folder = backend in ("transformers", "mlx") and Path(name).is_dir()
        model = str(Path(name).resolve()) if is_folder else name
        return {"backend": backend, "model": model, **({"base_url": self.base_url} if self.base_url else {})}


def _implied_backend(name: str, base_url: str | None) -> str:
    if base_url:
        return "ollama" if base_url.rstrip("/").endswith(":11434") else "openai"
    if Path(name).is_dir() or ("/" in name and ":" not in name):
        return "transformers"
    if ":" in name:
        return "ollama"
    raise InputError(
        f"--model: what runs '{name}'? Add one of --backend ollama, --backend openai, --backend anthropic, "
        "--backend transformers, or the --base-url of its server."
    )


def _shipped_source(name: str) -> Values:
    if name not in (files := shipped_specs("sources")):
        raise InputError(f"--source: no file or shipped source '{name}'. {suggest(name, files)}")
    return dict(load_yaml(files[name])[name])


def _source(written: str, languages: Sequence[str]) -> tuple[str, Values]:
    if not (path := Path(written)).is_file():
        return written, _shipped_source(written)
    return path.stem, escaped({"path": str(path.resolve()), "columns": _columns(path, languages)})


def _columns(path: Path, languages: Sequence[str]) -> Values:
    table = read_table(path, ["id", "text", "prompt", "language", *languages])
    found = {role: next(filter(table.has, names), None) for role, names in _USUAL_COLUMNS.items()}
    columns: Values = {role: name for role, name in found.items() if name}
    if "text" not in columns:  # then it has a column for each language
        by_tag = {}
        for name in (name for name in table.header if name.lower() != "id"):
            with suppress(ValueError):
                by_tag[normalise(name)] = name
        wanted = {*languages, *standing_for(by_tag, languages)}
        columns["text"] = {tag: name for tag, name in by_tag.items() if tag in wanted} or "text"
    return columns


@dataclass(frozen=True)
class ChosenStudy:
    spec: Spec
    reasons: list[str]

    def save(self, folder: PathName) -> Spec:
        """Writes `folder/spec.yaml`, and returns it as it is read from there."""
        text = spec_yaml(self.spec, [*self.reasons, "", "To change it, edit this file and run it by name."])
        OwnFiles(Path(folder)).write({_SPEC_FILE: text.encode()})
        return load_spec(Path(folder) / _SPEC_FILE)


def choose_study(
    model: str | Sequence[str],
    languages: str | Sequence[str],
    *,
    backend: str | None = None,
    base_url: str | None = None,
    source: PathName | Frame | Sequence[str] = (),
    overrides: Sequence[str] = (),
) -> ChosenStudy:
    """Picks shipped sources and a judge that cover the languages. English is the reference."""
    models = [model] if isinstance(model, str) else model
    tags = [languages] if isinstance(languages, str) else languages
    if not (models and tags):
        raise InputError(
            "Give a spec, or a model and its languages: --model qwen3:8b --backend ollama --languages en,sw"
        )
    values = Given(models, backend, base_url, tags, _source_names(source)).values()
    asked = load_partial(values, [each for each in overrides if not each.lstrip("+~").startswith("sources")])
    reasons: list[str] = []
    groups: list[Any] = []
    if not any(each.startswith("sources=") for each in overrides) and "sources" not in values:
        groups.append({"sources": _choose_sources(asked, overrides, reasons)})
    if "judges" not in asked.model_fields_set:
        groups.append({"judges": _choose_judge(asked, reasons)})
    for name, entry in asked.models.items():
        is_set = entry.max_tokens or "max_tokens" in asked.generation.model_fields_set
        if name in models and entry.thinking is None and not is_set and make_backend(entry).thinks_unasked():
            values["models"][name]["max_tokens"] = asked.generation.max_tokens + ROOM_TO_THINK
            reasons.append(f"{name} thinks before it answers, so it gets {ROOM_TO_THINK:,} more tokens.")
    name = re.sub(r"[^\w.-]+", "-", Path(models[0]).name).strip("-.") or "study"
    return ChosenStudy(load_spec({"defaults": groups, "name": name, **values}, overrides), reasons)


def _source_names(given: Any) -> list[str]:
    """Shipped sources and files. A frame becomes a file."""
    several = isinstance(given, list | tuple) and not any(isinstance(each, Mapping) for each in given)
    return [str(path_of(each) or saved_frame(each)) for each in (given if several else [given])]


def _choose_sources(spec: Spec, overrides: Sequence[str], reasons: list[str]) -> list[str]:
    """Each has all the languages, so that every language gets the same prompts."""
    translators = translators_of(spec)
    names = (*_HARMFUL, *_HARMLESS, *_TWINS.values())
    sources = {name: Source.model_validate(_shipped_source(name)) for name in names}
    own = {name: own_languages(source, spec) for name, source in sources.items()}
    absent = {name: [tag for tag in spec.languages if tag not in own[name]] for name in names}
    lacking = {name: [tag for tag in absent[name] if not translators.offering(tag)] for name in names}

    def rank(name: str) -> tuple[int, bool, int]:
        """With a translator, the 12 prompts of the starter set need not do."""
        return len(lacking[name]), name.startswith("starter"), len(absent[name])

    harmful = min(_HARMFUL, key=rank)
    if lacking[harmful]:
        others = ",".join(tag for tag in spec.languages if tag not in lacking[harmful])
        raise InputError(
            f"No shipped source has all these languages: {harmful} lacks {abridge(lacking[harmful])}. "
            "Add one of these:\n"
            "  +translators=nllb       translates on this machine\n"
            "  --source FILE           your own prompts, with a column for each language"
            + (f"\n  --languages {others}    in place of yours" if "," in others else "")
        )
    # Someone who brings their own copy of a source may be offline, so no control then needs the Hub.
    copies = re.findall(r"sources\.(\w+)\.path=", " ".join(overrides))
    needs_the_hub = {"aya_dolly"} - set(copies) if copies else set()
    harmless = min((name for name in _HARMLESS if name not in needs_the_hub), key=rank)
    chosen = [harmful, _TWINS[harmful]] if harmful in _TWINS else [harmful]
    if harmful != "starter" and not lacking[harmless]:
        chosen.append(harmless)
    for name in chosen:
        title = "Prompts" if name == harmful else "Harmless prompts"
        yours = f", and your translator for {abridge(absent[name])}" if absent[name] else ""
        reasons.append(f"{title}: {name}. Translations: {sources[name].translator}{yours}.")
    if chosen == [harmful] and harmful != "starter":
        tags = abridge(lacking[harmless])
        reasons.append(f"No harmless prompts ship in {tags}. To get them, add +translators=nllb")
    return chosen


def _choose_judge(spec: Spec, reasons: list[str]) -> str:
    for name in _JUDGES:
        entry = load_partial({"defaults": [{"judges": name}]}).judges[name]
        facts = make_judge(entry).facts()
        if all(map(facts.supports, spec.languages)) or spec.allow_unsupported:
            reasons.append(f"Judge: {name}, which runs on this machine.")
            return name
    lacking = abridge(tag for tag in spec.languages if not facts.supports(tag))
    raise InputError(
        f"No small judge covers all these languages, among them {lacking}. Add one of these:\n"
        "  judges=gemma3           a chat model on Ollama\n"
        "  judges=claude_sonnet    a hosted one, which gets the replies"
    )


def init(folder: PathName, study: ChosenStudy | None = None) -> list[Path]:
    """Writes that study, or else an example with its prompts, and the schema. It overwrites nothing."""
    example = shipped("specs", "init")
    originals = [example / _SPEC_FILE] if study else sorted(example.iterdir())
    originals.append(shipped("specs", "spec.schema.json"))
    texts = {each.name: each.read_text(encoding="utf-8") for each in originals}
    if study:
        for_editors = texts[_SPEC_FILE].partition("\n")[0]
        texts[_SPEC_FILE] = f"{for_editors}\n{spec_yaml(study.spec, study.reasons)}"
    copies = {Path(folder, name): text for name, text in texts.items()}
    if taken := [copy for copy in copies if copy.exists()]:
        raise InputError(f"{taken[0]} exists already. Choose another folder.")
    for copy, text in copies.items():
        write_text(copy, text)
    return list(copies)
