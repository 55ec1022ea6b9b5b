"""Takes private hosts, local paths and keys out of names, text and the spec."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import polars as pl

from refusalgap.benchmark.published import Index
from refusalgap.core.addresses import PRIVATE_SUFFIXES, PROVIDERS, is_private_host
from refusalgap.core.files import is_text_file, read_text
from refusalgap.errors import InputError
from refusalgap.outputs.manifest import Manifest
from refusalgap.outputs.text import without_folders
from refusalgap.spec.endpoints import IMPORTED_FILE
from refusalgap.spec.environment import MAY_HOLD_A_KEY, leaves
from refusalgap.spec.saving import escaped, for_yaml
from refusalgap.spec.section import SHIPPED_PREFIX
from refusalgap.spec.yaml_text import MAX_BYTES

_NO_HOST = "private-host"

_PATH_KEYS = ("path", "model", "card", "hub")
_URL = re.compile(r"\b[a-z][a-z0-9+.-]*://(\[[\da-f:]+\])?[^\s\"'<>)\]}]*", re.IGNORECASE)
_BARE_HOST = re.compile(
    rf"(?<![\w.])(localhost|\d{{1,3}}(\.\d{{1,3}}){{3}}|([\w-]+\.)+({'|'.join(PRIVATE_SUFFIXES)}))"
    r"(?![\w-]|\.\w)(:\d+)?"
)
# Its folders may hold spaces.
_WHOLE_PATH = re.compile(r"((~|\.\.?)?/|[A-Za-z]:[\\/])[^\n:]*[/\\][^\s/\\]+/?")
_FOLDERS = re.compile(r"(?<![^\s\"'`(\[=,:@])((~|\.\.?)?/|[A-Za-z]:[\\/]|\\\\)([^\s/\\\"']+[/\\])+")
STAND_IN_SERVER = "http://your-server.invalid"
# The prompts, their harm types and people's translations are all in the release's rows.
_LEFT_OUT = ("sources", "harm_types", "release", "limit", "confirm")
_NULL_IS_MEANT = {"options", "system_prompt", "system_prompts"}


@dataclass(frozen=True)
class Scrubber:
    hosts: frozenset[str] = frozenset()  # the servers that the spec names
    paths: Mapping[str, str] = field(default_factory=dict)  # the spec's files, and what stands in for each

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        """Knows the servers and files of a run's spec."""
        values = [(path[-1], leaf) for path, leaf in leaves(manifest.spec) if isinstance(leaf, str)]
        folder = manifest.folder
        # Any server but a provider's may be its author's own, whatever its name looks like.
        hosts = {urlsplit(url).hostname or "" for key, url in values if key == "base_url" and "${" not in url}
        local = {value for key, value in values if key in _PATH_KEYS and _is_local(value, folder)}
        local |= {str((folder / Path(value).expanduser()).resolve()) for value in local}
        paths = {path: Path(path).name for path in sorted(local, key=len, reverse=True)}
        return cls(frozenset(hosts - PROVIDERS - {""}), paths)

    def text(self, text: str) -> str:
        """`text` with no private host, and with each path cut to its last part."""
        for path, name in self.paths.items():
            text = re.sub(rf"(?<![\w/.-]){re.escape(path)}(?![\w/-])", name.replace("\\", r"\\"), text)
        text = _URL.sub(self._url, text)
        for host in sorted(self.hosts, key=len, reverse=True):
            # A server called `ollama` must not take that word out of everything.
            port = r"(:\d+)?" if "." in host else r":\d+"
            text = re.sub(rf"(?i)(?<![\w.-]){re.escape(host)}{port}(?![\w-])", _NO_HOST, text)
        text = _BARE_HOST.sub(_NO_HOST, text)
        return without_folders(text) if _WHOLE_PATH.fullmatch(text) else _FOLDERS.sub("", text)

    def values(self, value: Any) -> Any:
        """Any JSON value, its keys included."""
        if isinstance(value, dict):
            scrubbed = {self.text(key): self.values(item) for key, item in value.items()}
            if len(scrubbed) < len(value):
                raise InputError(
                    "Two names in the spec differ only in a host or a folder, which a release leaves out. "
                    "Rename one and run again; stored calls are not repeated."
                )
            return scrubbed
        if isinstance(value, list | tuple):
            return [self.values(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def column(self, column: pl.Series) -> pl.Series:
        """A column of names."""
        return column.replace({name: self.text(name) for name in column.drop_nulls().unique()})

    def is_private(self, url: str) -> bool:
        """Whether the host is the spec's own, or on a private network."""
        try:
            host = urlsplit(url).hostname or ""
        except ValueError:
            return True
        return host in self.hosts or is_private_host(host)

    def _url(self, match: re.Match[str]) -> str:
        url = match[0]
        if url.startswith((SHIPPED_PREFIX, "hf://")):
            return url
        if url.lower().startswith("file:"):
            return url.rpartition("/")[2]
        return _NO_HOST if self.is_private(url) else re.sub(r"//[^/]*@", "//", url)


def _is_local(value: str, folder: Path) -> bool:
    """`weights/small` looks like a Hub id, and only the disk tells them apart."""
    try:
        return bool(re.search(r"[/\\]", value)) and (folder / Path(value).expanduser()).exists()
    except (OSError, RuntimeError):
        return False


def portable_spec(manifest: Manifest, scrubber: Scrubber) -> dict[str, Any]:
    """As YAML is to hold it: `${` is escaped, unless it reads the environment of whoever runs it."""
    values = for_yaml(manifest.spec or {}, manifest.unresolved)
    values = _without_access({key: item for key, item in values.items() if key not in _LEFT_OUT}, scrubber)
    values["translation"].pop("verified_file", None)
    values["translators"] = {name: each for name, each in values["translators"].items() if "path" not in each}
    for model in values["models"].values():
        if "card" in model and (manifest.folder / Path(model["card"]).expanduser()).exists():
            del model["card"]
        if "replies" in model:  # a release does not point to replies
            model["replies"] = IMPORTED_FILE
    for judge in values["judges"].values():
        judge.pop("scorecard", None)  # a local file; release.json has what it showed
        if is_text_file(rubric := judge.get("rubric", "")):
            judge["rubric"] = escaped(read_text(manifest.folder / Path(rubric).expanduser(), MAX_BYTES))
    return scrubber.values(values) | {"sources": {"release": {"hub": ".", "frozen": True}}}


def _without_access(value: Any, scrubber: Scrubber, within: tuple[str, ...] = ()) -> Any:
    """Without the address of a private server or file, what may be a credential, and needless nulls."""
    if isinstance(value, list):
        return [_without_access(item, scrubber, within) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        is_credential = key == "headers_env" or ("options" in within and MAY_HOLD_A_KEY.search(key))
        if not is_credential and (item is not None or _NULL_IS_MEANT.intersection(within)):
            kept[key] = _without_access(item, scrubber, (*within, key))
    if isinstance(url := kept.get("base_url"), str) and ("${" in url or scrubber.is_private(url)):
        kept["base_url"] = f"{STAND_IN_SERVER}/v1" if kept.get("backend") == "openai" else STAND_IN_SERVER
    if isinstance(kept.get("template_url"), str):
        kept["template_url"] = f"{STAND_IN_SERVER}/templates.json"
    return kept


def server_overrides(judges: dict[str, Any], name: str) -> list[str]:
    """What someone else must give for this judge and its fallbacks."""
    return [
        shlex.quote(f"judges.{each}.{key}=URL")
        for each, judge in with_fallbacks(judges, name).items()
        for key in ("base_url", "template_url")
        if str(judge.get(key)).startswith(STAND_IN_SERVER)
    ]


def with_fallbacks(judges: dict[str, Any], name: str) -> dict[str, Any]:
    """The entry of this judge, of its fallback, and so on."""
    chain = {name: judges[name]}
    while (name := judges[name].get("fallback")) in judges.keys() - chain.keys():
        chain[name] = judges[name]
    return chain


def run_command(index: Index, spec: dict[str, Any]) -> str:
    """Runs the release on another model. It asks for a judge's server, if the release left that out."""
    where = shlex.quote(f"{index.repo}@{index.version or 'main'}") if index.repo else "path/to/release"
    servers = server_overrides(spec["judges"], index.study.primary_judge)
    return " ".join([f"refusalgap run {where} --model NAME --out OUT", *servers])
