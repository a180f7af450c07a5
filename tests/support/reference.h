#pragma once

#include <optional>
#include <vector>

#include "nybble/ops/attention.h"
#include "nybble/ops/layers.h"
#include "nybble/ops/products.h"

// The operations as plain loops. They use the library only to read operands and to hold their
// result, which is float64 (complex128 for complex operands) on the CPU.
namespace nybble::testing::reference {

/// Both operands have at least two axes.
Tensor matmul(const Tensor& a, const Tensor& b);

/// Whether int32 `c` is exactly `a` [M, K] times the transpose of `b` [N, K], both int8.
/// Freivalds' check modulo 2^64, which takes no longer than reading the operands.
bool is_int8_product(const Tensor& c, const Tensor& a, const Tensor& b);

/// Reads the decoded weights, so that their rounding cannot hide a fault, and rounds int8
/// activations by the documented rule.
Tensor linear(const Tensor& x, const Tensor& w, const LinearOptions& options = {});

/// For each output of `linear`, the largest error that summing in float32, in any order, and then
/// rounding to `dtype` can make.
std::vector<double> linear_error_bounds(const Tensor& x, const Tensor& w,
                                        const LinearOptions& options, DType dtype);

Tensor rms_norm(const Tensor& x, const std::optional<Tensor>& weight = {}, double eps = 1e-5);
Tensor layer_norm(const Tensor& x, const std::optional<Tensor>& weight = {},
                  const std::optional<Tensor>& bias = {}, double eps = 1e-5);
Tensor softmax(const Tensor& x, std::int64_t axis = -1);

Tensor silu(const Tensor& x);
Tensor gelu(const Tensor& x, GeluForm form = GeluForm::kExact);
/// In these two, the operands have one shape.
Tensor swiglu(const Tensor& gate, const Tensor& up);
Tensor add(const Tensor& a, const Tensor& b);

Tensor rope(const Tensor& x, const Tensor& positions, const RopeOptions& options = {});
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options = {});

}  // namespace nybble::testing::reference
