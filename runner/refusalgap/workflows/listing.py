"""What is installed, plugins included. It loads no plugin, so a broken one is listed too."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Literal, get_args

from refusalgap.core.entry_points import Group, installed, package_of
from refusalgap.errors import InputError, abridge, suggest
from refusalgap.spec.layers import shipped_specs
from refusalgap.spec.yaml_text import load_yaml

Topic = Literal["studies", "sources", "models", "languages", "judges", "translators", "backends"]


def list_installed(topic: Topic | None = None) -> list[dict[str, str]]:
    """A row with `topic`, `name`, `use` (how a spec names it) and `about` for each."""
    if topic not in (None, *get_args(Topic)):
        raise InputError(f"There is no list of '{topic}'. {suggest(str(topic), get_args(Topic))}")
    return [
        {"topic": each, "name": name, "use": use, "about": about}
        for each in ([topic] if topic else get_args(Topic))
        for name, use, about in _entries(each)
    ]


def _entries(topic: Any) -> Iterator[tuple[str, str, str]]:
    key = "backend" if topic == "backends" else "kind"
    for point in chain(*installed(topic).values()) if topic in get_args(Group) else ():
        yield point.name, f"{key}: {point.name}", "from " + " ".join(package_of(point))
    for name, path in shipped_specs("" if topic == "studies" else topic).items():
        yield name, f"run {name}" if topic == "studies" else f"{topic}={name}", _about(topic, path)


def _about(topic: str, path: Path) -> str:
    if topic == "studies":  # the first sentence of its comment
        lines = path.read_text("utf-8").splitlines()
        comment = " ".join(line.removeprefix("# ") for line in lines if line.startswith("# "))
        return comment.partition(". ")[0].removesuffix(".")
    values = load_yaml(path)
    if topic == "languages":
        return " ".join(values["languages"])
    if topic == "sources":
        (source,) = values.values()
        size = f"{source['prompts']:,} prompts" if "prompts" in source else None
        return ", ".join(filter(None, [size, source.get("kind"), source.get("license")]))
    included = [name for name in values.pop("defaults", []) if name != "_self_"]
    return abridge([*included, *(each.get("model") or each["kind"] for each in values.values())], 3)
