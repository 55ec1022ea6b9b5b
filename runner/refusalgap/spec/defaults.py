"""Has Hydra work out a spec's defaults list. It is slow to load, so a flat spec does without this module."""

import re
import threading
from typing import Any

from hydra import initialize, version
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from refusalgap.core.files import read_text
from refusalgap.errors import InputError
from refusalgap.spec.layers import PRIMARY, SpecFiles, Values
from refusalgap.spec.yaml_text import MAX_BYTES

_ONE_AT_A_TIME = threading.Lock()


class Defaults:
    def __init__(self, files: SpecFiles) -> None:
        self._files = files
        with _ONE_AT_A_TIME:  # Hydra's state is global, and the program that calls us may be using it too
            theirs = GlobalHydra.instance().hydra
            job = JobRuntime().get("name") if theirs else "refusalgap"
            GlobalHydra.instance().clear()
            try:
                initialize(None, job, version_base=str(version.getbase()) if theirs else "1.3")
                self._loader = GlobalHydra.instance().config_loader()
            finally:
                GlobalHydra.instance().hydra = theirs
        self._loader.get_sources().append(_SpecSource(files))

    def groups(self) -> set[str]:
        """Those that the list makes a choice in."""
        return set(self._computed(PRIMARY, []).overrides.known_choices)

    def layers(self, choices: list[str], primary: str | None = PRIMARY) -> list[Values]:
        """Each file's values in the order of merging. With no `primary`, those of the choices alone."""
        listed = self._computed(primary, choices).defaults
        own = [each for each in listed if not each.config_path.startswith("hydra/")]
        return [self._files.values(each.config_path, each.package) for each in own]

    def _computed(self, primary: str | None, choices: list[str]) -> Any:
        try:
            return self._loader.compute_defaults_list(primary, choices, RunMode.RUN)
        except MissingConfigException as error:
            raise self._files.not_found(error.missing_cfg_file or "") from None
        except RecursionError:
            problem = "its files include each other. Remove one."
        except (HydraException, OmegaConfBaseException, ValueError) as error:
            problem = " ".join(str(error).replace(PRIMARY, self._files.primary.name).split())
        raise InputError(f"{self._files.primary}: defaults: {problem}")


class _SpecSource(ConfigSource):
    """Shows Hydra each file's package and defaults list. The values are merged by `layers`."""

    def __init__(self, files: SpecFiles) -> None:
        super().__init__("refusalgap", "refusalgap://spec")
        self.files = files

    @staticmethod
    def scheme() -> str:
        return "refusalgap"

    def load_config(self, config_path: str) -> ConfigResult:
        config = OmegaConf.create({"defaults": self.files.defaults(config_path)})
        path = None if config_path == PRIMARY else self.files.find(config_path)
        header = path and re.search(r"^#\s*@package\s+(\S+)", read_text(path, MAX_BYTES), re.MULTILINE)
        return ConfigResult(self.provider, config_path, config, {"package": header[1] if header else None})

    def is_config(self, config_path: str) -> bool:
        return self.files.find(config_path) is not None

    def is_group(self, config_path: str) -> bool:
        return not config_path or bool(self.files.options(config_path))

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: object) -> list[str]:
        return self.files.options(config_path)
