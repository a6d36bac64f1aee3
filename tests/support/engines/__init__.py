"""The engines that ``tests/adapters`` runs on. Each module here lists its own in ``ENGINES``."""

import pkgutil
from importlib import import_module


def all_engines():
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return [engine for module in modules for engine in getattr(module, "ENGINES", ())]
