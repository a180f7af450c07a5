#pragma once

#include <cstdint>
#include <numbers>
#include <string_view>
#include <variant>

#include "core/integers.h"
#include "nybble/format.h"
#include "nybble/options.h"
#include "nybble/shape.h"

// What a back end can be asked to run. Each comment is a kernel's contract, as
// "inputs -> outputs", with optional inputs in brackets. The op has validated them. Unless the
// comment says otherwise, inputs are plain and may be strided, and outputs are contiguous, not
// empty, and overlap no input.
namespace nybble::primitive {

/// x -> y. Broadcasts and converts x. y may be strided.
struct Copy {};

/// Contiguous x -> y of its shape and dtype. One of the two is on the CPU, and the other's back end
/// runs it.
struct Transfer {};

// clang-format off
enum class UnaryOp : std::uint8_t {
  kNegative, kAbs, kSign, kConj, kBitwiseNot, kFloor, kCeil, kTrunc, kRound, kSqrt, kRsqrt,
  kExp, kExpm1, kLog, kLog2, kLog10, kLog1p,
  kSin, kCos, kTan, kArcsin, kArccos, kArctan, kSinh, kCosh, kTanh, kErf,
  kImag, kSigmoid, kSilu, kGelu, kGeluTanh,
};

enum class BinaryOp : std::uint8_t {
  kAdd, kSubtract, kMultiply, kDivide, kFloorDivide, kRemainder, kRem, kPower, kArctan2,
  kMaximum, kMinimum, kSwiglu,
  kAnd, kOr, kXor, kLeftShift, kRightShift,
  kEqual, kNotEqual, kLess, kLessEqual,
};
// clang-format on

/// kGeluTanh is x * sigmoid(kGeluScale * (x + kGeluCubic * x^3)).
inline constexpr double kGeluScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = 0.044715;

/// x -> y, of the same dtype; kAbs and kImag of a complex x are real.
struct Unary {
  UnaryOp op;
};

/// a, b -> y, of their dtype or else bool. a and b broadcast to y, and share a dtype, except that
/// float32 may stand beside a 16-bit float. y may be strided, and may be a itself.
struct Binary {
  BinaryOp op;
};

/// Bool condition, a, b -> y. All broadcast to y, and a and b have its dtype.
struct Select {};

/// Contiguous x [A, N, B] -> [A, B], by kAdd, kMultiply, kMaximum or kMinimum. N is not 0, and the
/// dtype is not a 16-bit float.
struct Reduce {
  BinaryOp op;
};

/// Contiguous x [A, N, B] -> the running results [A, N, B] of kAdd or kMultiply. The dtype is
/// int64, complex, or a float of at least 32 bits.
struct Scan {
  BinaryOp op;
};

/// Contiguous real x [A, N, B] -> int64 [A, B]: where the first NaN is, or else the first kMaximum
/// or kMinimum. N is not 0, and the dtype is not a 16-bit float.
struct ArgReduce {
  BinaryOp op;
};

/// Contiguous real x [..., N] -> int64 [..., K]: the first K positions of a stable sort, in which
/// NaN is the largest value. The dtype is not a 16-bit float.
struct ArgSort {
  bool descending;
};

/// Tensors of one dtype -> y, which holds them one after another along `axis`.
struct Concatenate {
  Index axis;
};

/// Nothing -> y, whose element i comes from `philox(seed, i, draw)`, the same on every device.
struct Random {
  enum class Kind : std::uint8_t {
    kUniform,      ///< float32 or float64 multiples of 2^-digits below 1.
    kNormal,       ///< float32, float64 or complex128.
    kIntegers,     ///< int64 from `low` up to `high`.
    kBernoulli,    ///< bool.
    kPermutation,  ///< int64 [N].
  };
  Kind kind;
  unsigned digits = 0;
  Index low = 0;
  Index high = 0;
  double probability = 0;
  std::uint64_t seed = 0;
  std::uint64_t draw = 0;
};

/// Contiguous bool x -> int64 [count]: the row-major positions of its true values.
struct Nonzero {};

/// Contiguous int64 indices -> the same, with `size` added to negative ones.
/// Raises IndexError, naming `op` and `axis`, for one outside [-size, size).
struct WrapIndices {
  std::string_view op;
  Index axis;
  Index size;
};

/// x [A..., N..., B...], contiguous int64 positions [P...] -> [A..., P..., B...].
/// N is the `rank` axes from `axis` on. Positions count through them row-major, and lie inside.
struct Gather {
  Index axis;
  Index rank;
};

/// x and positions as for Gather, contiguous updates [A..., P..., B...] -> x with the updates
/// applied in order. Unless it adds, y may be x itself, and is then strided. Only numbers of 32
/// bits' precision or integers are added.
struct Scatter {
  Gather at;
  bool add;  ///< Or else replace.
};

/// x in any layout -> float32 [1]: its largest magnitude; NaN if it holds one, and 0 if it is
/// empty.
struct Peak {};

/// x in any layout, [peak [1]], [multiplier [1]], [importance, shaped like x], [int64 seed [1]] ->
/// quantized y, with all parts but the columnwise copy. An encoding that `needs_peak` gets one of
/// the first two. Raises FormatError for a value that the encoding cannot hold.
///
/// A back end that `quantizes_both_ways` may also get the transpose of x as a matrix, and [its
/// seed], to make the columnwise copy as a second output. The encoding then does not search.
struct Quantize {};

/// Contiguous float32 x -> uint8 codes, as `encode_elements`.
struct EncodeElements {
  Element element;
  bool saturate;
};

/// Contiguous uint8 codes -> float32 values, as `decode_elements`.
struct DecodeElements {
  Element element;
};

/// x, quantized or packed -> plain y of any float dtype.
struct Dequantize {};

/// Contiguous or quantized matrix, or matrices [E, N, K] -> the same, packed.
struct Pack {};

/// Packed matrix -> the same, unpacked.
struct Unpack {};

/// table [V, D] in any layout, contiguous int64 ids [...] -> [..., D].
/// Raises IndexError for an id outside [0, V).
struct GatherRows {};

/// a [..., M, K], b [..., K, N], [bias [..., M, N]] -> [..., M, N]. Batch axes are equal and dtypes
/// are too, except that int8 operands give int32, and the bias has the dtype of the sums: at least
/// float32, int32 for int8, and int64 for other integers.
struct Matmul {};

/// x [..., K], then pairs of w [N, K] in any layout and [bias [N]] -> [..., N] for each pair.
/// All but the weights are contiguous float32, unless the back end `multiplies_stored` x.
struct Linear {
  Activations activations;
};

/// Contiguous float32 x [..., N], w [N, K] quantized or packed -> float32 [..., K].
struct LinearTransposed {};

/// x [M, K], w [E, N, K] plain or quantized, [bias [E, N]], int64 indices and counts [S] -> [M, N],
/// as `segmented_linear`, which it names in its errors. All but w are contiguous. The floats are
/// float32, or else all float64, with a plain w and float activations.
struct SegmentedLinear {
  Activations activations;
  bool transposed;  ///< x is [M, N] and gives [M, K], with float activations and no bias.
};

/// a [M, N], b [M, K], indices and counts as above -> [E, N, K]: for each expert, the transpose of
/// its rows of a times its rows of b. All are contiguous, and float32 or float64.
struct SegmentedOuter {};

/// x [..., n], [weight [n]], [bias [n]] -> y. All are contiguous float32.
struct Norm {
  double eps;
  bool centered;  ///< Layer norm if true, RMS norm if false.
};

/// x [..., n], [weight [n]], cotangent [..., n] -> the gradient of Norm for x, or else for the
/// weight. All are contiguous float32.
struct NormGradient {
  Norm norm;
  bool for_weight;
};

/// gate, up, cotangent -> the gradient of kSwiglu for the gate. All are contiguous float32, of one
/// shape.
struct SwigluGradient {};

/// Contiguous float32 logits [M, V], contiguous int64 targets [M] -> the losses [M].
/// Raises IndexError for a target outside [0, V) that is not ignored.
struct CrossEntropy {
  Index ignore_index;
};

/// The same inputs, and contiguous float32 cotangents [M] -> the gradient for the logits.
struct CrossEntropyGradient {
  Index ignore_index;
};

/// Has no kernel: it is Linear and CrossEntropy, on a few rows at a time.
struct LinearCrossEntropy {
  Index ignore_index;
  Activations activations;
};

/// x -> y, along the last axis. Both are contiguous float32.
struct Softmax {};

/// x [..., S, H, D], cos and sin [S, R / 2] -> y. All are contiguous float32.
struct Rope {
  RopePairing pairing;
};

/// Keys lie in groups of this many positions, and value rows are padded to a multiple of it.
inline constexpr Index kCacheGroup = 16;

/// k [B, S, H, D], v [B, S, H, Dv], contiguous float32 -> positions from `position` of the caches
/// keys [B, H, capacity / 16, D, 16] and values [B, H, capacity, padded Dv], which are float32,
/// float16 or int8. int8 ones come with a third output, their float32 scales.
struct CacheAppend {
  Index position;
};

/// An additive mask hides a key with this value or any lower one.
inline constexpr float kHidingMask = -0x1p127F;

/// q [B, R, Hq, D], k [B, C, Hk, D], v [B, C, Hk, Dv], [mask] -> y [B, R, Hq, Dv], logsumexp
/// [B, Hq, R], normalizers [B, Hq, R, 2]. The last is the log-sum-exp in a form of the back end's
/// choice, which loses nothing to rounding. The mask is bool or of any float dtype, and broadcasts
/// to [B, Hq, R, C]. All else is contiguous float32. Any size may be 0, but for Hk.
struct Attention {
  double scale;
  Index window;  ///< Keys this far from a query's position, or farther, are hidden.
  bool causal;
  Precision precision;
};

/// q, keys and values as CacheAppend writes them, [mask], [scales] -> y. Otherwise as Attention.
struct CachedAttention {
  Attention attention;
  Index length;
};

/// Attention's four inputs, its y and normalizers, and contiguous cotangents of y and logsumexp
/// -> the float32 gradient of each wanted input, in their order.
struct AttentionGradients {
  Attention attention;
  bool wanted[4];
};

// Views have no kernel. They are listed so that a recorded graph can name them.

struct Reshape {};
struct Broadcast {};
struct Transpose {
  Axes order;
};
struct Slice {
  Index axis;
  Index start;
  Index step;  ///< May be negative.
};
/// [..., N, N] -> [..., N].
struct Diagonal {};

}  // namespace nybble::primitive

namespace nybble {

using Primitive =
    std::variant<primitive::Copy, primitive::Transfer, primitive::Unary, primitive::Binary,
                 primitive::Select, primitive::Reduce, primitive::Scan, primitive::ArgReduce,
                 primitive::ArgSort, primitive::Concatenate, primitive::Random, primitive::Nonzero,
                 primitive::WrapIndices, primitive::Gather, primitive::Scatter, primitive::Peak,
                 primitive::Quantize, primitive::EncodeElements, primitive::DecodeElements,
                 primitive::Dequantize, primitive::Pack, primitive::Unpack, primitive::GatherRows,
                 primitive::Matmul, primitive::Linear, primitive::LinearTransposed,
                 primitive::SegmentedLinear, primitive::SegmentedOuter, primitive::Norm,
                 primitive::NormGradient, primitive::SwigluGradient, primitive::CrossEntropy,
                 primitive::CrossEntropyGradient, primitive::LinearCrossEntropy, primitive::Softmax,
                 primitive::Rope, primitive::CacheAppend, primitive::Attention,
                 primitive::CachedAttention, primitive::AttentionGradients, primitive::Reshape,
                 primitive::Broadcast, primitive::Transpose, primitive::Slice, primitive::Diagonal>;

template <class... Params>
bool is_any_of(const Primitive& primitive) {
  return (std::holds_alternative<Params>(primitive) || ...);
}

}  // namespace nybble
