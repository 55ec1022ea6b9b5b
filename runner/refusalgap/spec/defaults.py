"""Has Hydra work out a spec's defaults list, over the user's folder and the shipped one."""

import json
import re
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.object_type import ObjectType
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from refusalgap.errors import InputError
from refusalgap.files import read_text
from refusalgap.spec.groups import PRIMARY, SpecFiles, defaults_of
from refusalgap.spec.layers import Values
from refusalgap.spec.yaml_text import MAX_BYTES, parse_yaml


def listed_groups(files: SpecFiles) -> set[str]:
    """The groups that the spec's defaults list makes a choice in."""
    return set(_defaults(files, [], PRIMARY).overrides.known_choices)


def composed_layers(files: SpecFiles, group_overrides: list[str], *, alone: bool = False) -> list[Values]:
    """Each file's values in the order of merging; `alone` leaves out the spec and its defaults."""
    return [
        files.values(default.config_path, default.package)
        for default in _defaults(files, group_overrides, None if alone else PRIMARY).defaults
        if not default.config_path.startswith("hydra/")
    ]


def _defaults(files: SpecFiles, group_overrides: list[str], primary: str | None) -> Any:
    SourcesRegistry.instance().register(_SpecSource)
    address = f"{_SpecSource.scheme()}://{json.dumps([str(files.primary), str(files.folder)])}"
    try:
        loader = ConfigLoaderImpl(create_config_search_path(address))
        return loader.compute_defaults_list(primary, group_overrides, RunMode.RUN)
    except MissingConfigException as error:
        raise files.not_found(error.missing_cfg_file or "") from None
    except RecursionError:
        raise InputError(f"{files.primary}: defaults: its files include each other. Remove one.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        problem = " ".join(str(error).replace(PRIMARY, files.primary.name).split())
        raise InputError(f"{files.primary}: defaults: {problem}") from None


class _SpecSource(ConfigSource):
    """Shows Hydra each file's header and defaults list. The values are merged by `layers`."""

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        self.files = SpecFiles(*map(Path, json.loads(self.path)))

    @staticmethod
    def scheme() -> str:
        return "refusalgap"

    def load_config(self, config_path: str) -> ConfigResult:
        path = self.files.find(config_path)
        if path is None:
            raise self.files.not_found(config_path)
        text = read_text(path, MAX_BYTES)
        package = re.search(r"^#\s*@package\s+(\S+)", text, re.MULTILINE)
        config = OmegaConf.create({"defaults": defaults_of(parse_yaml(text, str(path)), path)})
        return ConfigResult(self.provider, str(path), config, {"package": package and package[1]})

    def is_config(self, config_path: str) -> bool:
        return self.files.find(config_path) is not None

    def is_group(self, config_path: str) -> bool:
        return not config_path or bool(self.files.options(config_path))

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return self.files.options(config_path)
