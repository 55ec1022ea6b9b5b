"""What the parts of a spec have in common: how values are read, and how faults are worded."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, TypeVar, Union, get_args, get_origin

import pydantic
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PrivateAttr, model_validator
from pydantic_core import PydanticCustomError

from refusalgap.core.files import shipped
from refusalgap.core.languages import normalise
from refusalgap.errors import InputError, abridge, suggest
from refusalgap.spec.yaml_text import as_number, plain_value

Language = Annotated[str, AfterValidator(normalise)]
Name = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, le=1)]

SHIPPED_PREFIX = "refusalgap://"
_ABOUT_API_KEYS = "Keys come from the environment: name the variable in api_key_env."


class Section(BaseModel):
    """Keys of a spec. A plugin declares its own in a subclass, with a docstring under each."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)
    _key: str = PrivateAttr("")
    _folder: Path = PrivateAttr(Path())

    @property
    def key(self) -> str:
        """Where it stands in the spec, for messages."""
        return self._key

    def locate(self, path: str) -> Path:
        """A path that it names, which may be relative to the spec's folder."""
        if path.startswith(SHIPPED_PREFIX):
            return shipped(path.removeprefix(SHIPPED_PREFIX))
        return self._folder / Path(path).expanduser()

    def placed(self, key: str, folder: Path) -> Self:
        """Tells it, and the sections within it, where they stand."""
        self._key, self._folder = key, folder
        for name, value in self:
            inner = {f".{at}": each for at, each in value.items()} if isinstance(value, dict) else {"": value}
            for suffix, section in inner.items():
                if isinstance(section, Section):
                    section.placed(f"{key}.{name}{suffix}".lstrip("."), folder)
        return self

    @classmethod
    def further_sections(cls, values: dict[str, Any]) -> list[type["Section"]]:
        """Those whose keys may stand among its own."""
        return []

    @model_validator(mode="before")
    @classmethod
    def _read(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        further = cls.further_sections(values)
        valid = [name for section in (cls, *further) for name in section.model_fields]
        # Alone, since a typo is the usual reason why a required key is absent.
        for name, value in values.items():
            if name not in valid and not (further and value is None):
                hint = _ABOUT_API_KEYS if name == "api_key" else suggest(str(name), valid)
                raise key_error(name, f"unknown key. {hint}")
        own = {
            name: _coerce(values[name], field.annotation)
            for name, field in cls.model_fields.items()
            if name in values and (values[name] is not None or _takes_null(field.annotation))
        }
        for section in further:
            own |= section.among(values).model_dump(mode="json", exclude_defaults=True)
        return own

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """From those of the values that are its keys."""
        return cls.model_validate({name: values[name] for name in cls.model_fields if name in values})


def key_error(key: object, problem: str) -> PydanticCustomError:
    """A fault that a section finds in one of its keys."""
    return PydanticCustomError("key_error", "{problem}", {"key": str(key), "problem": problem})


class SomeModels(Section):
    models: Count | Annotated[list[Name], Field(min_length=1)] | None = None
    """Only these models, or so many, drawn by the seed from as many families as possible. Default: all."""


class Scope(SomeModels):
    """A part of the study: some models, and a share of the prompts."""

    share: Share = 1
    """Only this share of the prompts, from the start of the seeded order."""


_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _alternatives(annotation: Any) -> list[Any]:
    """The plain types behind unions and constraints."""
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [plain for option in get_args(annotation) for plain in _alternatives(option)]
    return [annotation]


def _takes_null(annotation: Any) -> bool:
    return not {NoneType, Any}.isdisjoint(_alternatives(annotation))


def _coerce(value: Any, annotation: Any) -> Any:
    """The value as the type that its key wants: `off` is false for `thinking`, and text for a name."""
    types = _alternatives(annotation)
    if isinstance(value, dict | list):
        declared = (get_args(each)[-1] for each in types if get_origin(each) is type(value))
        if (inner := next(declared, Any if Any in types else None)) is None:
            return value
        if isinstance(value, list):
            return [_coerce(item, inner) for item in value]
        kept = {key: item for key, item in value.items() if item is not None or _takes_null(inner)}
        return {key: _coerce(item, inner) for key, item in kept.items()}
    if not isinstance(value, str | int | float):
        return value
    return _free_scalar(value) if Any in types else _scalar(value, types)


def _scalar(value: str | float, types: list[Any]) -> Any:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    choices = [choice for each in types if get_origin(each) is Literal for choice in get_args(each)]
    if bool in types and text.lower() in _SWITCHES:
        return _SWITCHES[text.lower()]
    if (int in types or float in types) and as_number(text) is not None:
        return as_number(text)
    return text.lower() if text.lower() in choices else text


def _free_scalar(value: Any) -> Any:
    """Where any type goes, `0.70` and `False` were kept as text only for their spelling."""
    if not isinstance(value, str) or plain_value(value) != value:
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    return value if as_number(value) is None else as_number(value)


Checked = TypeVar("Checked", bound=pydantic.BaseModel)

_TYPE_NAMES = {
    "list": "a list, such as [a,b]",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
    "string": "text",
}
_WRONG_TYPE = re.compile(rf"({'|'.join(_TYPE_NAMES)})_(type|parsing|from_float|number)")
_WORDING = {
    "missing": "this key is required. Add it.",
    "too_short": "must not be empty.",
    "string_too_short": "must not be empty.",
    "less_than_equal": "{input} is greater than the maximum of {le:g}.",
    "greater_than_equal": "{input} is less than the minimum of {ge:g}.",
    "greater_than": "{input} must be greater than {gt:g}.",
    "string_pattern_mismatch": "it does not match {pattern}.",
}


def validate(section: type[Checked], values: dict[str, Any], origin: str, key: str = "") -> Checked:
    """Raises InputError, which words each fault as its key and its fix."""
    try:
        return section.model_validate(values)
    except pydantic.ValidationError as error:
        faults = [f"{at}: {problem}" if at else problem for at, problem in _faults(error, values, key)]
        raise InputError(f"{origin}: " + abridge(faults, 5, "\n  ")) from None


def _faults(error: pydantic.ValidationError, values: Any, prefix: str) -> Iterator[tuple[str, str]]:
    """A union reports each type that it did not take, which matters only if none came nearer."""
    problems: dict[tuple[str, str], None] = {}
    types = defaultdict(list)
    for detail in error.errors():
        key = ".".join(filter(None, [prefix, *_keys(detail, values)]))
        if wrong_type := _WRONG_TYPE.fullmatch(detail["type"]):
            types[key].append(_TYPE_NAMES[wrong_type[1]])
        else:
            problems[key, _problem(detail)] = None
    yield from problems
    for key, names in types.items():
        others = {at for at, _ in problems} | (types.keys() - {key})
        if not any(f"{other}.".startswith(f"{key}.") for other in others):
            yield key, f"must be {' or '.join(dict.fromkeys(names))}."


def _keys(detail: Any, values: Any) -> Iterator[str]:
    """The error's place also names a union's types, which are not in the spec."""
    for part in detail["loc"]:
        if isinstance(values, dict) and part in values:
            values = values[part]
            yield str(part)
    if detail["type"] == "missing" and values is not None:
        yield detail["loc"][-1]
    if detail["type"] == "key_error":
        yield detail["ctx"]["key"]


def _problem(detail: Any) -> str:
    if detail["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", detail["ctx"]["expected"])
        return f"{detail['input']!r} is unknown. {suggest(str(detail['input']), choices)}"
    if wording := _WORDING.get(detail["type"]):
        return wording.format(input=detail["input"], **detail.get("ctx", {}))
    return detail["msg"].removeprefix("Value error, ")
