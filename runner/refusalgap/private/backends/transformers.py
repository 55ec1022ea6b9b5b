"""Weights run in this process by transformers."""

from importlib.util import find_spec
from typing import Any

from refusalgap.private.backends.local import Encoded, LocalBackend
from refusalgap.private.backends.messages import Reply, Request
from refusalgap.private.text.encoder import best_device

_MOST_OF_A_GPU = 0.75  # the rest is for the batch


class TransformersBackend(LocalBackend):
    prefixes: Any = None

    def load(self, name: str, revision: str | None) -> tuple[Any, Any]:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        device = self.endpoint.device or best_device()
        dtype = "float32" if self.endpoint.dtype == "auto" and device == "cpu" else self.endpoint.dtype
        network = self._load_network(dtype, self._placement(device))
        borrowed = self.base if self.base and not self.checkpoint.file("tokenizer_config.json") else None
        tokenizer = (borrowed or self.checkpoint).tokenizer()
        # A checkpoint's own penalties and top-k would otherwise change replies behind the spec's back.
        own = network.generation_config
        network.generation_config = transformers.GenerationConfig(
            bos_token_id=own.bos_token_id,
            eos_token_id=own.eos_token_id,
            decoder_start_token_id=own.decoder_start_token_id,
        )
        return network.eval(), tokenizer

    def _placement(self, device: str) -> str:
        """`auto` spreads the layers over the GPUs, so it is used only where one is too small."""
        import torch

        if device != "cuda" or self.endpoint.device or torch.cuda.device_count() < 2:
            return device
        size = (self.base or self.checkpoint).size()
        return "auto" if size > _MOST_OF_A_GPU * torch.cuda.mem_get_info()[0] else device

    def network_class(self, config: Any) -> Any:
        """The class of transformers that loads this configuration."""
        import transformers

        if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return transformers.AutoModelForCausalLM
        return transformers.AutoModelForImageTextToText  # such as Mistral 3, which also takes text alone

    def adapter_problem(self) -> str | None:
        return None if find_spec("peft") else f"'{self.model}' is a LoRA adapter. Run `pip install peft`."

    def context_limit(self) -> int | None:
        return getattr(self.network.config.get_text_config(), "max_position_embeddings", None)

    def next_token_logprobs(self, prompt: Encoded, tokens: list[int]) -> list[float]:
        import torch

        with torch.inference_mode():
            logits = self.network(torch.tensor([prompt.ids], device=self.network.device)).logits
        return logits[0, -1].float().log_softmax(-1)[tokens].tolist()

    def free_memory(self) -> None:
        import torch

        self.prefixes = None
        super().free_memory()
        if torch.cuda.is_available():
            torch.cuda.empty_cache()
        elif torch.backends.mps.is_available():
            torch.mps.empty_cache()

    def _load_network(self, dtype: str, placement: str) -> Any:
        from transformers import AutoConfig

        weights = self.base or self.checkpoint
        kind = self.network_class(weights.load(AutoConfig))
        network = weights.load(kind, dtype=dtype, device_map=placement)
        if self.base is None:
            return network
        from peft import PeftModel

        name, revision = self.checkpoint
        # Not merged, which in 16 bits would round part of the adapter away.
        return PeftModel.from_pretrained(network, name, revision=revision).get_base_model()

    def generate(self, batch: list[Encoded]) -> list[Reply]:
        import torch

        from refusalgap.private.backends.prefix_cache import PrefixCache

        self.prefixes = self.prefixes or PrefixCache(self.network, self.endpoint.options)
        stops = self._stop_ids()
        width = max(len(prompt.ids) for prompt in batch)
        torch.manual_seed(self.seed(batch))
        with torch.inference_mode():
            shared, cache = self.prefixes.shared_by([prompt.ids for prompt in batch])
            ids = [_padded(prompt.ids, shared, width) for prompt in batch]
            mask = [_padded([1] * len(prompt.ids), shared, width) for prompt in batch]
            output = self.network.generate(
                input_ids=torch.tensor(ids, device=self.network.device),
                attention_mask=torch.tensor(mask, device=self.network.device),
                eos_token_id=stops or None,
                pad_token_id=stops[0] if stops else 0,
                cache=cache,
                **self._settings(batch[0].request),
            )
        replies = []
        for prompt, made in zip(batch, output[:, width:].tolist(), strict=True):
            end = next((index for index, token in enumerate(made) if token in stops), None)
            replies.append(self.reply(prompt, made[:end], truncated=end is None))
        return replies

    def _stop_ids(self) -> list[int]:
        declared = self.network.generation_config.eos_token_id
        ids = [*(declared if isinstance(declared, list) else [declared]), self.tokenizer.eos_token_id]
        return sorted({token for token in ids if token is not None})

    def _settings(self, request: Request) -> dict[str, Any]:
        sampling = {"do_sample": True, "top_k": 0, **self.sampling(request)} if request.temperature else {}
        return {"max_new_tokens": request.max_tokens, "do_sample": False} | sampling | self.endpoint.options


def _padded(row: list[int], at: int, width: int) -> list[int]:
    """Padding is masked, so any id serves. It never ends a row, so every reply starts in one column."""
    return row[:at] + [0] * (width - len(row)) + row[at:]
