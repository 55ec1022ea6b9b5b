"""A model's files, in a folder or on the Hub."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from refusalgap.core.downloads import access_advice
from refusalgap.core.hashing import value_hash
from refusalgap.private.backends.base import Unavailable

_ADAPTER_CONFIG = "adapter_config.json"


class Checkpoint(NamedTuple):
    name: str
    revision: str | None = None

    def file(self, name: str) -> Path | None:
        """One of its files, if it has that and it can be fetched."""
        if Path(self.name).is_dir():
            return path if (path := Path(self.name, name)).is_file() else None
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.name, name, revision=self.revision))
        except (OSError, ValueError, errors.EntryNotFoundError):
            return None

    def pinned(self, key: str) -> "Checkpoint":
        """At the commit that its revision names now, or a hash of a folder's sizes and times."""
        if Path(self.name).is_dir():
            files = sorted(path for path in Path(self.name).iterdir() if path.is_file())
            facts = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
            return Checkpoint(self.name, value_hash(facts))
        if re.fullmatch("[0-9a-f]{40}", self.revision or ""):
            return self
        from huggingface_hub import errors, hf_hub_download

        for config in ("config.json", _ADAPTER_CONFIG):
            try:
                path = hf_hub_download(self.name, config, revision=self.revision)
                return Checkpoint(self.name, Path(path).parent.name)
            except errors.GatedRepoError:
                raise Unavailable(f"'{self.name}' is gated. {access_advice(self.name)}") from None
            except (OSError, ValueError, errors.EntryNotFoundError):
                continue
        raise Unavailable(
            f"'{self.name}' is no folder, and could not be fetched from the Hub. Check {key}.model, its "
            f"revision and the connection. If it is gated: {access_advice(self.name)}"
        )

    def base(self) -> "Checkpoint | None":
        """The model that it adapts. None if it is no adapter."""
        path = self.file(_ADAPTER_CONFIG)
        if path is None or self.file("config.json"):
            return None
        try:
            config = json.loads(path.read_bytes())
            return Checkpoint(config["base_model_name_or_path"], config.get("revision"))
        except (ValueError, LookupError, TypeError):
            return None  # the loader says what is wrong with it

    def size(self) -> int:
        """In bytes. Only large checkpoints are split into files with an index. Others count as nothing."""
        index = self.file("model.safetensors.index.json")
        return json.loads(index.read_bytes()).get("metadata", {}).get("total_size", 0) if index else 0

    def load(self, kind: Any, **options: Any) -> Any:
        """With one of transformers' classes. Code in the repository is never run."""
        return kind.from_pretrained(self.name, revision=self.revision, trust_remote_code=False, **options)

    def tokenizer(self) -> Any:
        """Mistral's serves only where the usual one is lacking, since it ignores the chat template."""
        from transformers import AutoTokenizer

        if not self.file("tekken.json"):
            return self.load(AutoTokenizer, mistral_format=False)
        usual = self.load(AutoTokenizer, mistral_format=False) if self.file("tokenizer.json") else None
        if usual is not None and usual.chat_template:
            return usual
        return self.load(AutoTokenizer, mistral_format=True)
