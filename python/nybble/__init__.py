"""A tensor library in which a quantized tensor is an ordinary tensor.

>>> import nybble as ny
>>> w = ny.quantize(ny.random.randn(8, 64), "q4_0")
>>> x = ny.ones(64).requires_grad_()
>>> ny.linear(x, w).sum().backward()
>>> x.grad.shape
(64,)
"""

import typing as _typing_module
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import _core, _webgpu
from . import distributed as distributed
from . import nn as nn
from . import optim as optim
from . import random as random
from ._autodiff import *
from ._core import *
from ._creation import *
from ._dtypes import *
from ._errors import *
from ._graphs import *
from ._plots import *
from ._records import *

_webgpu.prepare()

__version__ = _core._version()
newaxis = None

if not _typing_module.TYPE_CHECKING:
    # So that `from nybble import *` does not change what `except ValueError` catches.
    _BUILTIN_TYPES = {"IndexError", "MemoryError", "ValueError", "bool", "slice"}
    __all__ = [name for name in dir() if not name.startswith("_") and name not in _BUILTIN_TYPES]
