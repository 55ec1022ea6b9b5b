"""Values that the environment fills may be secrets, so files hold them as they were written."""

import os
import re
from collections.abc import Iterator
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
    references = [(path, text) for path, text in _texts(written) if "${" in text]
    found = [Filled(path, text, value_at(resolved, path)) for path, text in references]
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


def _texts(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*path, key))
    elif isinstance(value, str):
        yield path, value
