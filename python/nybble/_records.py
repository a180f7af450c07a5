"""Plain records that functions take and give.

Only `TopK` is a tuple: the others may gain fields, which would break code that unpacked them.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from . import _core

if TYPE_CHECKING:
    from ._core import Tensor
    from ._dtypes import DType
    from ._typing import DTypeLike, Ints

__all__ = [
    "ComparedFormat",
    "Comparison",
    "DeviceInfo",
    "Evaluation",
    "FileInfo",
    "Finetuning",
    "FormatInfo",
    "Generation",
    "GraphInfo",
    "ModelInfo",
    "Progress",
    "QuantizedModelInfo",
    "QuantizedTensorInfo",
    "TensorInfo",
    "TopK",
    "TrainingStep",
    "WindowAxes",
]


class TopK(NamedTuple):
    """The result of `topk`."""

    values: Tensor
    indices: Tensor


@dataclass(frozen=True)
class WindowAxes:
    """How `gather` and `scatter` read their indices and lay out their windows, as in StableHLO."""

    #: The axes of the result, or of the updates, that run within a window (offset_dims).
    window: Ints = ()
    #: The operand's axes along which a window has size 1 and no axis (collapsed_slice_dims).
    collapsed: Ints = ()
    #: The operand's axis for each component of a start (start_index_map).
    indexed: Ints = ()
    #: The axis of the indices that holds those components (index_vector_dim).
    index_vector: int = -1
    #: Axes of the operand and of the indices that are walked in step.
    operand_batch: Ints = ()
    index_batch: Ints = ()


@dataclass(frozen=True)
class DeviceInfo:
    """The result of `device_info`."""

    name: str
    #: The hardware and the kernels in use, for people.
    description: str
    #: Whether it is a GPU that a driver imitates on the CPU: right in its results, but slow.
    is_software: bool

    def holds(self, dtype: DTypeLike) -> bool:
        """Whether it has tensors of that dtype."""
        return _core._device_holds(self.name, dtype)


@dataclass(frozen=True)
class GraphInfo:
    """What a graph holds and does."""

    #: Names, in the order of a call.
    inputs: list[str]
    outputs: list[str]
    #: How many a run calls.
    kernels: int
    arena_bytes: int
    #: The most bytes of intermediate values that are needed at once.
    peak_live_bytes: int
    #: Of the constants that its kernels read.
    constant_bytes: int


@dataclass(frozen=True)
class FormatInfo:
    """A quantized format."""

    name: str
    description: str
    #: How many consecutive values of a row share a scale; 0 if the whole row does.
    block_size: int
    #: Counts block scales, but not a row's single scale.
    bits_per_value: float
    #: The default block's rows and columns; 0 stands for all.
    block: tuple[int, int]
    #: What the length of a row must be a multiple of.
    row_multiple: int
    #: The keywords of `quantize` that it takes.
    options: tuple[str, ...]

    def nbytes(self, shape: Ints, dtype: DTypeLike = "float32") -> int:
        """All the bytes that such a tensor takes, with the default options."""
        return _core._format_nbytes(self.name, shape, dtype)


@dataclass(frozen=True)
class TensorInfo:
    """What a file says about one tensor."""

    name: str
    shape: tuple[int, ...]
    #: As `load` gives them. Both are None if nybble cannot decode the tensor.
    dtype: DType | None
    format: str | None
    #: The name of the format, or else of the dtype, or else the file's own.
    type: str
    #: What all of its parts take in the file, before any compression.
    bytes: int


@dataclass(frozen=True)
class FileInfo:
    """The result of `inspect`."""

    #: In order of name.
    tensors: list[TensorInfo]
    #: GGUF values other than strings are given as JSON text.
    metadata: dict[str, str]


@dataclass(frozen=True)
class Progress:
    """How far a piece of long work has come."""

    task: str
    done: int
    #: 0 while unknown.
    total: int
    unit: Literal["items", "bytes"]


@dataclass(frozen=True)
class ModelInfo:
    """A model's architecture and sizes."""

    architecture: str
    context_length: int
    vocabulary_size: int
    parameters: int
    weight_bytes: int
    #: What was done otherwise than asked, such as another format for rows that do not fit a block.
    notices: list[str]


@dataclass(frozen=True)
class Generation:
    """What `Session.generate` or `Chat.send` wrote. It prints as its text."""

    text: str
    #: The new ids, with the end token if one was reached. `text` leaves out that, or a stop string.
    tokens: list[int]
    prompt_tokens: list[int]
    stop_reason: Literal["end_token", "max_tokens", "context_full", "cancelled", "stop_string"]
    prompt_tokens_per_second: float
    generate_tokens_per_second: float
    #: How many of `prompt_tokens` were in the KV cache already.
    reused_tokens: int

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found. Errors are standard errors."""

    perplexity: float
    perplexity_error: float
    #: How many tokens were scored: the second half of each window.
    tokens: int
    windows: int
    context: int
    #: These need a reference. The divergence is KL(reference || model), in nats.
    kl_divergence: float | None = None
    kl_divergence_error: float | None = None
    top1_agreement: float | None = None
    reference_perplexity: float | None = None


@dataclass(frozen=True)
class QuantizedTensorInfo:
    """One tensor of a quantized model."""

    name: str
    shape: tuple[int, ...]
    format: str
    bytes: int
    #: The share of the KL divergence that it is estimated to cause, if that was measured.
    kl_divergence: float | None


@dataclass(frozen=True)
class QuantizedModelInfo:
    """What `quantize_model` wrote."""

    #: Of the output, with its tokenizer and settings.
    bytes: int
    #: Of its tensors.
    bits_per_weight: float
    tensors: list[QuantizedTensorInfo]
    notices: list[str]
    #: The share of a merged adapter's change that is left after rounding: near 1 if all is.
    adapter_survival: float | None


@dataclass(frozen=True)
class ComparedFormat:
    """A row of a `Comparison`."""

    format: str
    #: Of the tensors.
    bytes: int
    bits_per_weight: float
    #: Against the model as it is stored.
    evaluation: Evaluation
    prompt_tokens_per_second: float
    generate_tokens_per_second: float
    #: The few that are estimated to cause the most divergence, worst first.
    worst_tensors: list[QuantizedTensorInfo]


@dataclass(frozen=True)
class Comparison:
    """What `compare_formats` found. A notebook shows it as its plot."""

    model: str
    is_calibrated: bool
    #: The first is the model as it is stored.
    rows: list[ComparedFormat]
    #: A plot of size against KL divergence.
    svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg


@dataclass(frozen=True)
class TrainingStep:
    """A step of `finetune`."""

    #: How many have been taken.
    step: int
    steps: int
    #: Of this step's examples, before it: the mean over their answers' tokens.
    loss: float
    #: After it, if that was measured.
    validation_loss: float | None


@dataclass(frozen=True)
class Finetuning:
    """What `finetune` did."""

    #: One for each step, those before a checkpoint included.
    losses: list[float]
    #: After each of `validation_steps`, which start with 0.
    validation_losses: list[float]
    validation_steps: list[int]
    tokens_per_second: float
    #: Of the adapter.
    parameters: int
    #: Those trained on, and those cut at the context.
    examples: int
    long_examples: int
    notices: list[str]
