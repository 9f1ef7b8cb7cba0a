"""Compilation of the sequential loops that numpy cannot express."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

_compile = partial(numba.njit, nogil=True, error_model="numpy")


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code for the next start.

    The cache notices changes to the function's own file only, so a compiled function should not call
    one from another module.
    """
    dispatcher = _compile(function)
    try:
        dispatcher._cache = _cache_class()(function)
    except Exception:  # numba may change these private names; then use its ordinary cache
        with suppress(RuntimeError):  # numba's own cache needs a folder that it can write to
            dispatcher = _compile(function, cache=True)
    return cast(Function, dispatcher)


@cache
def _cache_class() -> Any:
    """A cache that also works in a read-only folder, as in the image. Numba's own would be ignored there."""
    from numba.core import caching

    class Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
        def ensure_cache_path(self) -> None:
            with suppress(OSError):
                super().ensure_cache_path()

    class Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = (caching.UserProvidedCacheLocator, Locator)

    class Cache(caching.FunctionCache):  # type: ignore[misc]
        _impl_class = Storage

        def save_overload(self, *arguments: object, **options: object) -> None:
            with suppress(OSError):  # read-only: the code stays in memory
                super().save_overload(*arguments, **options)

    return Cache
