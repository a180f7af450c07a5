#pragma once

#include <cstdint>
#include <optional>

#include "nybble/tensor.h"

namespace nybble {

struct AttentionOptions {
  /// Broadcasts to [B, Hq, R, C]. Added to the scores if float; true means visible if bool.
  std::optional<Tensor> mask;
  /// Query i sees the keys up to i + C - R: the last query lines up with the last key.
  bool causal = false;
  /// The default is 1 / sqrt(D).
  std::optional<double> scale;
};

/// softmax(scale * q k^T + mask) v, for each head, without storing the scores.
///
/// `q` is [B, R, Hq, D], `k` is [B, C, Hk, D] and `v` is [B, C, Hk, Dv]; the result is
/// [B, R, Hq, Dv]. Each key head serves Hq / Hk query heads in a row. A query that sees no key
/// gives zeros.
///
/// @throws ShapeError if the shapes do not match or Hk does not divide Hq.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options = {});

/// The keys and values of one attention layer so far, laid out for its kernel. For inference.
class KvCache {
 public:
  /// @throws DTypeError unless `dtype` is float16 or float32.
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

  /// Forgets all but the first `size` positions.
  void truncate(std::int64_t size);

  /// `attention` over everything in `cache`.
  friend Tensor attention(const Tensor& q, const KvCache& cache, const AttentionOptions& options);

 private:
  void reserve(const Tensor& k, const Tensor& v, std::int64_t positions);

  DType dtype_;
  std::int64_t size_ = 0;
  std::int64_t value_size_ = 0;
  Tensor keys_;
  Tensor values_;
};

Tensor attention(const Tensor& q, const KvCache& cache, const AttentionOptions& options = {});

}  // namespace nybble
