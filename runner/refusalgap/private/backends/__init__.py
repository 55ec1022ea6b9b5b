"""What runs a model. Providers' libraries are imported only by the backend that needs them."""

from refusalgap.core.entry_points import load
from refusalgap.errors import InputError
from refusalgap.private.backends.base import Backend, Unavailable
from refusalgap.spec.endpoints import Endpoint

__all__ = ["Backend", "Unavailable", "make_backend"]


def make_backend(endpoint: Endpoint) -> Backend:
    """It loads and contacts nothing yet."""
    if endpoint.backend is None or endpoint.model is None:
        raise InputError(f"{endpoint.key}: it needs both backend and model. Add them.")
    backend = load("backends", endpoint.backend)(endpoint)
    if endpoint.mode == "batch" and not backend.uses_jobs:
        raise InputError(f"{endpoint.key}.mode: only the backends openai and anthropic have a batch API.")
    return backend
