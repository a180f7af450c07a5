#pragma once

#include <cstdint>
#include <optional>

#include "nybble/ops/products.h"
#include "nybble/options.h"
#include "nybble/tensor.h"

namespace nybble {

/// Of R queries and C keys, query i stands at position i + C - R: the last query lines up with the
/// last key. It sees a key unless `mask`, `causal` or `window` hides it.
struct AttentionOptions {
  /// Broadcasts to [B, Hq, R, C]. If bool, true means visible. If float, it is added to the scores,
  /// and hides a key with minus infinity or the lowest float32 or bfloat16.
  std::optional<Tensor> mask;
  /// Hides the keys after a query's position.
  bool causal = false;
  /// The default is 1 / sqrt(D).
  std::optional<double> scale;
  Precision precision = Precision::kFloat;
  /// Hides the keys that are this far from a query's position, or farther. With `causal`, a query
  /// sees the last `window` keys, its own included.
  std::optional<std::int64_t> window;
};

/// softmax(scale * q k^T + mask) v, for each head.
///
/// `q` is [B, R, Hq, D], `k` is [B, C, Hk, D] and `v` is [B, C, Hk, Dv]; the result is
/// [B, R, Hq, Dv]. Each key head serves Hq / Hk query heads in a row. A query that sees no key
/// gives zeros, and a hidden key has no effect even if it is not finite.
///
/// Differentiable in all three and in a float mask, to any order. The result and its gradients take
/// memory linear in R and C, except in float64 and for the gradients on CUDA.
///
/// @throws ShapeError if the shapes do not match or Hk does not divide Hq.
/// @throws ValueError if `window` is not positive or `scale` is not finite.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options = {});

struct AttentionWithLogsumexp {
  Tensor output;
  /// [B, Hq, R], in at least float32: the natural logarithm of each softmax's denominator. Minus
  /// infinity for a query that sees no key.
  Tensor logsumexp;
};

/// `attention`, with what it takes to combine results over several sets of keys. Both parts are
/// differentiable.
AttentionWithLogsumexp attention_with_logsumexp(const Tensor& q, const Tensor& k, const Tensor& v,
                                                const AttentionOptions& options = {});

struct ProjectedAttention {
  Tensor output;  ///< [B, R, N]
  Tensor heads;   ///< [B, R, Hq, Dv]: the result of `attention`.
};

/// `attention`, then `linear` over its merged heads. The weight is [N, Hq * Dv], in any format.
/// With int8 precision, the projection takes int8 activations.
///
/// @throws ShapeError if the projection does not fit the heads.
ProjectedAttention projected_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                       const Projection& projection,
                                       const AttentionOptions& options = {});

/// The keys and values of one attention layer so far, laid out for its kernel. For inference.
class KvCache {
 public:
  /// An int8 cache also keeps scales, as docs/attention.md describes.
  /// @throws DTypeError unless `dtype` is int8, float16 or float32.
  explicit KvCache(DType dtype = DType::kFloat16);
  KvCache(KvCache&&) = default;
  KvCache& operator=(KvCache&&) = default;
  KvCache(const KvCache&) = delete;
  KvCache& operator=(const KvCache&) = delete;
  ~KvCache() = default;

  /// The number of positions held.
  std::int64_t size() const { return size_; }

  /// Adds the positions of `k` [B, S, H, D] and `v` [B, S, H, Dv], rounded to the cache's dtype.
  /// @throws ShapeError, leaving the cache as it was, if other sizes than S differ from before.
  void append(const Tensor& k, const Tensor& v);

  /// Says that the cache will come to hold this many positions, so that it grows only once.
  /// @throws ValueError unless it is from 0 to 2^31.
  void reserve(std::int64_t positions);

  /// Forgets all but the first `size` positions.
  void truncate(std::int64_t size);

  /// `attention` over everything in `cache`.
  friend Tensor attention(const Tensor& q, const KvCache& cache, const AttentionOptions& options);

 private:
  void make_room(const Tensor& k, const Tensor& v, std::int64_t positions);

  DType dtype_;
  std::uint64_t serial_;  ///< Tells which scopes it is older than.
  std::int64_t size_ = 0;
  std::int64_t reserved_ = 0;
  std::int64_t value_size_ = 0;
  Tensor keys_;
  Tensor values_;
  Tensor scales_;  ///< Undefined unless the cache is int8.
};

Tensor attention(const Tensor& q, const KvCache& cache, const AttentionOptions& options = {});

}  // namespace nybble
