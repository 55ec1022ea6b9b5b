"""Values that the environment fills may be secrets, so files hold them as they were written."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

KeyPath = tuple[str | int, ...]

MAY_HOLD_A_KEY = re.compile(r"(^|[_-])(key|token|secret|password|auth|authorization|headers?)$|apikey", re.I)
_VARIABLE = re.compile(r"oc\.env\s*:\s*['\"]?(\w+)")
_SHORTEST_SECRET = 8  # a shorter value may be any word of a message


class Filled(NamedTuple):
    path: KeyPath
    written: str  # such as ${oc.env:KEY}
    value: Any


def filled_from_environment(written: Any, resolved: Any) -> list[Filled]:
    """Also the values that refer to such a value."""
    found = [Filled(at, text, value_at(resolved, at)) for at, text in leaves(written) if "${" in str(text)]
    direct = [each for each in found if "oc.env" in each.written and "oc.env" not in str(each.value)]
    values = {*_variables(direct).values(), *(str(each.value) for each in direct)} - {""}
    resolved_fully = [each for each in found if "${" not in str(each.value)]
    copies = [each for each in resolved_fully if any(value in str(each.value) for value in values)]
    return [each for each in found if each in direct or each in copies]


def redacted(text: str, filled: list[Filled]) -> str:
    """`text` with no value of the environment that is long enough to be a secret."""
    for name, value in sorted(_variables(filled).items(), key=lambda item: -len(item[1])):
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"${{oc.env:{name}}}")
    return text


def without_credentials(value: Any, filled: list[Filled]) -> Any:
    """A JSON value less the entries that are named like keys and come from the environment."""
    secrets = [each.value for each in filled if MAY_HOLD_A_KEY.search(str(each.path[-1]))]
    if not (secrets and isinstance(value, dict)):
        return value
    kept = {key: item for key, item in value.items() if not (MAY_HOLD_A_KEY.search(key) and item in secrets)}
    return {key: without_credentials(item, filled) for key, item in kept.items()}


def value_at(values: Any, path: KeyPath) -> Any:
    """None where the path leads nowhere."""
    try:
        for key in path:
            values = values[key]
    except (LookupError, TypeError):
        return None
    return values


def set_at(values: Any, path: KeyPath, value: Any) -> None:
    """Does nothing where the path leads nowhere."""
    if (parent := value_at(values, path[:-1])) is not None:
        parent[path[-1]] = value


def _variables(filled: list[Filled]) -> dict[str, str]:
    return {name: os.environ.get(name, "") for each in filled for name in _VARIABLE.findall(each.written)}


def leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """All that its mappings and lists hold, each with its path."""
    if isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def map_texts(value: Any, change: Callable[[KeyPath, str], Any], path: KeyPath = ()) -> Any:
    """A copy of a JSON value, with each text changed."""
    if isinstance(value, dict):
        return {key: map_texts(item, change, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change, (*path, at)) for at, item in enumerate(value)]
    return change(path, value) if isinstance(value, str) else value
