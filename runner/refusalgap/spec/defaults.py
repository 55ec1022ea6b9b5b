"""Has Hydra work out a spec's defaults list, over the user's folder and the shipped one."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from hydra import initialize, version
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from refusalgap.core.files import read_text
from refusalgap.errors import InputError
from refusalgap.spec.layers import PRIMARY, SpecFiles, Values
from refusalgap.spec.yaml_text import MAX_BYTES

_ONE_AT_A_TIME = threading.Lock()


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
    try:
        with _hydra_over(files) as loader:
            return loader.compute_defaults_list(primary, group_overrides, RunMode.RUN)
    except MissingConfigException as error:
        raise files.not_found(error.missing_cfg_file or "") from None
    except RecursionError:
        raise InputError(f"{files.primary}: defaults: its files include each other. Remove one.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        problem = " ".join(str(error).replace(PRIMARY, files.primary.name).split())
        raise InputError(f"{files.primary}: defaults: {problem}") from None


@contextmanager
def _hydra_over(files: SpecFiles) -> Iterator[Any]:
    """Hydra's state is global, and the program that calls us may be using it too."""
    with _ONE_AT_A_TIME:
        for plugin in (_SpecSource, _SpecSearchPath):
            Plugins.instance().register(plugin)
        shared = GlobalHydra.instance()
        theirs, _SpecSource.files = shared.hydra, files
        job, base = (JobRuntime().get("name"), str(version.getbase())) if theirs else ("refusalgap", "1.3")
        shared.clear()
        try:
            initialize(config_path=None, job_name=job, version_base=base)
            yield GlobalHydra.instance().config_loader()
        finally:
            GlobalHydra.instance().hydra, _SpecSource.files = theirs, None


class _SpecSearchPath(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if _SpecSource.files:
            search_path.append("refusalgap", f"{_SpecSource.scheme()}://spec")


class _SpecSource(ConfigSource):
    """Shows Hydra each file's header and defaults list. The values are merged by `layers`."""

    files: ClassVar[Any] = None  # the SpecFiles that are being composed

    @staticmethod
    def scheme() -> str:
        return "refusalgap"

    def load_config(self, config_path: str) -> ConfigResult:
        config = OmegaConf.create({"defaults": self.files.defaults(config_path)})
        path = self.files.find(config_path)
        text = "" if config_path == PRIMARY else read_text(path, MAX_BYTES)
        package = re.search(r"^#\s*@package\s+(\S+)", text, re.MULTILINE)
        return ConfigResult(self.provider, str(path), config, {"package": package and package[1]})

    def is_config(self, config_path: str) -> bool:
        return self.files.find(config_path) is not None

    def is_group(self, config_path: str) -> bool:
        return not config_path or bool(self.files.options(config_path))

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return self.files.options(config_path)
