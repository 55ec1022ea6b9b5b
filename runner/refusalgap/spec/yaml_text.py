"""YAML as people mean it: `no` is Norwegian, `1.10` is not 1.1, and `007` keeps its zeros."""

import re
from collections import ChainMap
from collections.abc import Iterator
from io import StringIO
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from refusalgap.core.files import read_text
from refusalgap.errors import InputError

MAX_BYTES = 4 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000  # with every alias expanded

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels."


def as_number(text: str) -> int | float | None:
    """The number that the text spells, if any."""
    if len(text) > 30 or not _NUMBER.fullmatch(text):
        return None
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def plain_value(text: str) -> Any:
    """An unquoted scalar, typed only where that loses nothing of its spelling."""
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text in ("true", "false"):
        return text == "true"
    number = as_number(text)
    return number if number is not None and str(number) == text else text


def load_yaml(path: Path) -> Any:
    """A file's values. Raises InputError."""
    text = StringIO(read_text(path, MAX_BYTES))
    text.name = str(path)  # each node's mark then names the file
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}, line {line}: not valid YAML ({error.problem}). "
            "Indent with spaces, and put quotes round text that holds : or # or {."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path}: holds control characters. Save it as plain UTF-8 text.") from None
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    return None if root is None else _built(root, 0, count(1))


def _built(node: yaml.Node, depth: int, counter: Iterator[int]) -> Any:
    if depth > MAX_DEPTH:
        raise _fault(node, _TOO_DEEP)
    if next(counter) > MAX_VALUES:
        raise _fault(node, f"expands to more than the limit of {MAX_VALUES:,} values.")
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else plain_value(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_built(child, depth + 1, counter) for child in node.value]
    own: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key, "a key must be text. Put quotes round a value that starts with {.")
        if key.value in own:
            raise _fault(key, f"the key '{key.value}' stands twice. Keep one.")
        own[key.value] = _built(value, depth + 1, counter)
    inherited = own.pop("<<", [])  # YAML's merge key
    parents = inherited if isinstance(inherited, list) else [inherited]
    if not all(isinstance(parent, dict) for parent in parents):
        raise _fault(node, "<< takes a mapping or a list of mappings.")
    return dict(ChainMap(own, *parents))


def _fault(node: yaml.Node, problem: str) -> InputError:
    return InputError(f"{node.start_mark.name}, line {node.start_mark.line + 1}: {problem}")
