#pragma once

#include "support/reference.h"

namespace nybble::testing {

/// What attention gives. The gradients are undefined unless they were asked for.
struct AttentionParts {
  Tensor output;
  Tensor logsumexp;
  Tensor dq;
  Tensor dk;
  Tensor dv;
  Tensor dmask;  ///< Of a float mask.
};

/// Cotangents of the output and the log-sum-exp. Either may be undefined.
struct AttentionCotangents {
  Tensor output;
  Tensor logsumexp;
};

namespace reference {

/// Gives gradients if the output has a cotangent. Never reads a hidden key, and ignores
/// `precision`.
AttentionParts attention_parts(const Tensor& q, const Tensor& k, const Tensor& v,
                               const AttentionOptions& options = {},
                               const AttentionCotangents& cotangents = {});

}  // namespace reference
}  // namespace nybble::testing
