"""`KEY=VALUE` overrides in Hydra's grammar, and the sweeps of `--multirun`."""

import math
import re
from collections.abc import Sequence
from itertools import islice, product
from typing import TYPE_CHECKING, Any, NamedTuple

from refusalgap.errors import InputError
from refusalgap.spec.yaml_text import plain_value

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
