"""Compilation of the sequential loops that numpy cannot express."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code for the next start.

    The cache notices changes to the function's own file only, so a compiled function should not call
    one from another module.
    """
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Numba ignores a cache it cannot write to, which would make a read-only image compile at each start."""

    @classmethod
    def from_function(cls, function: object, path: str) -> "_ReadOnlyLocator":
        return cls(function, path)


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (caching.UserProvidedCacheLocator, _ReadOnlyLocator)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Storage

    def save_overload(self, signature: object, result: object) -> None:
        try:
            super().save_overload(signature, result)
        except OSError:
            return  # read-only: the code stays in memory
