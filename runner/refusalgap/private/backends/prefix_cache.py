"""Computes the opening that prompts share, such as a judge's rubric, once instead of once a prompt."""

from copy import deepcopy
from itertools import takewhile
from typing import Any

import torch
from transformers import DynamicCache, DynamicLayer

SHORTEST = 16  # tokens of an opening that is worth keeping
SPARE = 64  # tokens of room to grow


class PrefixCache:
    def __init__(self, network: Any, options: dict[str, Any]) -> None:
        self._network = network
        # Options such as beams change the shape of the cache.
        self._usable = not options and _attends_to_everything(network)
        self._ids: list[int] = []
        self._cache: Any = None

    def shared_by(self, prompts: list[list[int]]) -> tuple[int, Any]:
        """How many tokens open all the prompts, and a cache that holds them for each, or None."""
        # Generation needs at least one token of its own.
        shared = _opening([ids[:-1] for ids in prompts])
        known = len(_opening([shared, self._ids]))
        if self._usable and len(prompts) > 1 and len(shared) - known >= SHORTEST:
            tokens = torch.tensor([shared], device=self._network.device)
            computed = self._network.base_model(input_ids=tokens, cache=self._new_cache(), use_cache=True)
            self._ids, self._cache = shared, computed.cache
            known = len(shared)
        if known < SHORTEST:
            return 0, self._new_cache()
        cache = deepcopy(self._cache)
        if surplus := len(self._ids) - known:
            cache.crop(-surplus)
        cache.batch_repeat_interleave(len(prompts))
        return known, cache

    def _new_cache(self) -> Any:
        # Copying is what costs on a CPU, and no other device has been measured.
        if not self._usable or self._network.device.type != "cpu":
            return None
        cache = DynamicCache(config=self._network.config)
        cache.layers = [RoomyLayer() for _ in cache.layers]
        return cache


class RoomyLayer(DynamicLayer):
    """The usual layer copies all that it holds for every new token. This one has room to grow."""

    keys: Any
    values: Any
    _key_room: Any
    _value_room: Any
    _lent: Any = None  # `keys` as `update` left it; cropping and batching replace it

    def update(self, key_states: Any, value_states: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        start = self.get_seq_length()
        end = start + key_states.shape[-2]
        if self.keys is not self._lent or end > self._key_room.shape[-2]:
            self._key_room = _room(self.keys, key_states, end + SPARE)
            self._value_room = _room(self.values, value_states, end + SPARE)
        self._key_room[..., start:end, :] = key_states
        self._value_room[..., start:end, :] = value_states
        self.keys = self._lent = self._key_room[..., :end, :]
        self.values = self._value_room[..., :end, :]
        return self.keys, self.values


def _room(held: Any, new: Any, tokens: int) -> Any:
    room = new.new_empty(*new.shape[:-2], tokens, new.shape[-1])
    if held.numel():
        room[..., : held.shape[-2], :] = held
    return room


def _opening(rows: list[list[int]]) -> list[int]:
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))]


def _attends_to_everything(network: Any) -> bool:
    """Padding then stands after the prefix, which a sliding window or a recurrent layer would count."""
    config = network.config
    if config.is_encoder_decoder or config.get_text_config() is not config:
        return False
    rotary = getattr(config, "rope_parameters", None) or {}
    if rotary.get("rope_type", "dynamic") in ("dynamic", "longrope"):  # these depend on the whole length
        return False
    return all(type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers)
