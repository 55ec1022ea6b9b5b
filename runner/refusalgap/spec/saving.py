"""A spec as a file that can be run from any folder."""

import re
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

import yaml

from refusalgap.spec.environment import KeyPath, map_texts
from refusalgap.spec.model import Spec

_PATH_KEYS = ("path", "hub", "harm_types", "card", "rubric", "scorecard", "model", "verified_file")


def spec_yaml(spec: Spec, comments: Iterable[str]) -> str:
    """The keys that were given, under those lines of comment."""
    written = map_texts(spec.as_written(only_given=True), partial(_anchored, spec))
    values = for_yaml(written, [each.path for each in spec.filled])
    header = "".join(f"# {' '.join(line.split())}".rstrip() + "\n" for line in comments)
    return header + yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=110)


def _anchored(spec: Spec, at: KeyPath, text: str) -> str:
    may_be_path = at[-1] in _PATH_KEYS or at[-2:-1] == ("refill",)
    is_file = may_be_path and "://" not in text and len(text.encode()) < 255 and spec.locate(text).exists()
    return str(spec.locate(text).resolve()) if is_file else text


def for_yaml(written: dict[str, Any], unresolved: Collection[KeyPath]) -> Any:
    """`${` is escaped, unless it reads the environment. System prompts are never interpolated."""
    return map_texts(
        written, lambda at, text: text if at[0] == "generation" or at in unresolved else escaped(text)
    )


def escaped(value: Any) -> Any:
    """With every `${` escaped, so that a spec reads it as text."""
    return map_texts(value, lambda _, text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text))
