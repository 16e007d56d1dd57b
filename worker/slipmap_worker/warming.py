"""Do ahead of need what would otherwise delay a process's first job."""

import importlib
import pkgutil
import sys
from collections.abc import Iterator
from typing import Any

from numba.core.dispatcher import Dispatcher

import slipmap_core

# The core imports these only when it needs them, to keep the CLI and the API quick to start.
_SLOW_IMPORTS = ("scipy.cluster.vq", "scipy.sparse.csgraph", "scipy.special", "sklearn.tree")
_CONFINED = "slipmap_core.inputs.reader"


def warm_up() -> Iterator[None]:
    """Import slow libraries and load compiled kernels, in steps so that a job need not wait."""
    core = pkgutil.walk_packages(slipmap_core.__path__, "slipmap_core.")
    ours = [module.name for module in core if not module.name.startswith(_CONFINED)]
    for name in *ours, *_SLOW_IMPORTS:
        importlib.import_module(name)
        yield
    yield from load_kernels()


def load_kernels() -> Iterator[None]:
    """Load what numba has cached. Nothing is compiled: any other kernel may never be needed."""
    modules = [module for name, module in sys.modules.items() if name.startswith("slipmap_core.")]
    found = [value for module in modules for value in vars(module).values()]
    for kernel in {value for value in found if isinstance(value, Dispatcher)}:
        for signature in _cached_signatures(kernel):
            kernel.compile(signature)
            yield


def _cached_signatures(kernel: Any) -> list[Any]:
    # numba has no public way to list its cache. Entries for other processors are left alone.
    index_file = getattr(kernel._cache, "_cache_file", None)
    index = index_file._load_index() if index_file else {}
    this_processor = kernel.targetctx.codegen().magic_tuple()
    return [signature for signature, processor, _ in index if processor == this_processor]
