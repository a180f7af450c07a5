"""The errors that nybble raises. Each is also the built-in one that fits."""

import builtins

__all__ = [
    "Cancelled",
    "ContextError",
    "DTypeError",
    "DeviceError",
    "Error",
    "FormatError",
    "HubUnreachable",
    "IndexError",
    "IoError",
    "MemoryError",
    "ModelNotFound",
    "ShapeError",
    "ValueError",
]


class Error(Exception):
    """The base of nybble's errors. Operands and files are left as they were."""


class ValueError(Error, builtins.ValueError):
    """An argument outside the range that the operation takes."""


class ShapeError(Error, builtins.ValueError):
    """Shapes, axes or sizes that do not fit the operation."""


class IndexError(ShapeError, builtins.IndexError):
    """An index outside its axis."""


class DTypeError(Error, TypeError):
    """A dtype, or a type of argument, that the operation does not take."""


class DeviceError(Error, RuntimeError):
    """A device that is missing, lacks an operation, or is mixed with another."""


class MemoryError(DeviceError, builtins.MemoryError):
    """A device that cannot allocate the memory asked for."""


class ContextError(Error, RuntimeError):
    """Mixed contexts, a freed graph, a saved tensor changed in place, or an object in use."""


class FormatError(Error, builtins.ValueError):
    """An unknown format, a value that a format cannot hold, or a file that is invalid."""


class IoError(Error, OSError):
    """A file or server that cannot be read or written."""


class ModelNotFound(IoError):
    """The hub answered, but does not serve the model: it is missing, private or gated."""


class HubUnreachable(IoError):
    """The hub cannot be reached, and the model is not in the cache."""


class Cancelled(Error):
    """Long work whose progress callback returned False."""


for _name in __all__:
    globals()[_name].__module__ = "nybble"  # As tracebacks show it.
