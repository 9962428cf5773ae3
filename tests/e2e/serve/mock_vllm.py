"""Lets the real `ray.serve.llm` run without vLLM. As `sitecustomize.py`, it is loaded by every Python.

Once Ray's LLM code is being imported, each library that the image lacks becomes a module of empty models.
"""

import dataclasses
import importlib.abc
import importlib.machinery
import sys
import types

LIBRARIES = ("vllm", "transformers", "huggingface_hub", "pyarrow", "httpx", "python_multipart")


class Module(types.ModuleType):
    __version__ = "1.0.0"

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        from pydantic import BaseModel

        arguments = name.endswith("Args")
        empty = type(name, () if arguments else (BaseModel,), {"__module__": self.__name__})
        setattr(self, name, dataclasses.dataclass(empty) if arguments else empty)
        return getattr(self, name)


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] in LIBRARIES and "ray.llm" in sys.modules:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return Module(spec.name)

    def exec_module(self, module):
        pass


class Engine:
    """It starts and is healthy, and generates nothing."""

    def __init__(self, llm_config):
        pass

    async def start(self):
        pass

    async def check_health(self):
        pass

    async def shutdown(self):
        pass

    def routing_stats(self):
        return {}


sys.meta_path.append(Finder())
