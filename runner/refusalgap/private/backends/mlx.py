"""Weights run in this process by mlx-lm, which is made for Apple silicon."""

from importlib.util import find_spec
from typing import Any

from refusalgap.private.backends.base import Unavailable
from refusalgap.private.backends.local import Encoded, LocalBackend
from refusalgap.private.backends.messages import Reply, Request


class MlxBackend(LocalBackend):
    _config: dict[str, Any]
    _wrapper: Any

    def library_problem(self) -> str | None:
        if find_spec("mlx_lm"):
            return None
        return (
            "mlx-lm is not installed. Run `pip install mlx-lm` on Apple silicon or "
            "`pip install 'mlx-lm[cpu]'` on Linux, or use the backend transformers."
        )

    def adapter_problem(self) -> str:
        return (
            f"'{self.model}' is a LoRA adapter, which mlx cannot load. "
            f"Set {self.key}.backend=transformers, or merge it into its base first."
        )

    def load(self, name: str, revision: str | None) -> tuple[Any, Any]:
        import mlx.core as mx
        import mlx_lm

        network, self._wrapper, self._config = mlx_lm.load(
            name, {"trust_remote_code": False, "mistral_format": False}, return_config=True, revision=revision
        )
        if self.endpoint.dtype != "auto":
            network.set_dtype(getattr(mx, self.endpoint.dtype))
        elif mx.default_device() == mx.cpu:
            network.set_dtype(mx.float32)
        # The wrapper's chat template would switch thinking on by itself.
        tokenizer = self.checkpoint.tokenizer()
        if tokenizer.eos_token:  # an instruct model may end its turn with one that config.json omits
            self._wrapper.add_eos_token(tokenizer.eos_token)
        return network, tokenizer

    def context_limit(self) -> int | None:
        return self._config.get("text_config", self._config).get("max_position_embeddings")

    def generate(self, batch: list[Encoded]) -> list[Reply]:
        import mlx.core as mx
        from mlx_lm import batch_generate

        # mlx-lm's Gemma 2 fails on a batch's mask, or at some sizes applies it to the wrong rows.
        if len(batch) > 1 and self._config.get("model_type") == "gemma2":
            return [reply for prompt in batch for reply in self.generate([prompt])]
        request = batch[0].request
        mx.random.seed(self.seed(batch))
        made = batch_generate(
            self.network,
            self._wrapper,
            [prompt.ids for prompt in batch],
            max_tokens=request.max_tokens,
            sampler=self._sampler(request),
            completion_batch_size=len(batch),
            return_token_ids=True,
        )
        # The stop token counts towards the limit and is left out, so only a cut reply reaches it.
        return [
            self.reply(prompt, ids, truncated=len(ids) >= request.max_tokens)
            for prompt, ids in zip(batch, made.token_ids, strict=True)
        ]

    def next_token_logprobs(self, prompt: Encoded, tokens: list[int]) -> list[float]:
        import mlx.core as mx

        logits = self.network(mx.array([prompt.ids]))[0, -1].astype(mx.float32)
        return (logits - mx.logsumexp(logits))[mx.array(tokens)].tolist()

    def free_memory(self) -> None:
        import mlx.core as mx

        super().free_memory()
        mx.clear_cache()

    def _sampler(self, request: Request) -> Any:
        from mlx_lm.sample_utils import make_sampler

        settings = {"temp": request.temperature, "top_p": self.sampling(request).get("top_p", 1.0)}
        try:
            return make_sampler(**settings | self.endpoint.options)
        except TypeError:
            raise Unavailable(
                f"{self.key}.options: mlx takes only its sampler's settings, such as top_k and min_p."
            ) from None
