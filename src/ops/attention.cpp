#include "nybble/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "ops/checks.h"

namespace nybble {
namespace {

using primitive::kCacheGroup;

const Op kAttention{.name = "attention"};
const Op kCacheAppend{.name = "KvCache.append"};

void check_keys_and_values(std::string_view op, const Tensor& k, const Tensor& v) {
  if (k.ndim() != 4 || v.ndim() != 4 ||
      !std::equal(k.shape().begin(), k.shape().end() - 1, v.shape().begin())) {
    throw ShapeError(message(op, ": got k ", k.shape(), " and v ", v.shape(),
                             "; expected [B, C, Hk, D] and [B, C, Hk, Dv]"));
  }
  require_floating(op, "k", k.dtype());
  require_floating(op, "v", v.dtype());
}

void check_queries(const Tensor& q, const Shape& k) {
  if (q.ndim() != 4 || q.shape(0) != k[0] || q.shape(3) != k[3] || k[2] == 0 ||
      q.shape(2) % k[2] != 0) {
    throw ShapeError(message("attention: got q ", q.shape(), " and k ", k,
                             "; expected [B, R, Hq, D] and [B, C, Hk, D], where Hk divides Hq"));
  }
  require_floating("attention", "q", q.dtype());
}

// The mask as [B, Hq, R, C], bool or of `dtype`; undefined if there is none.
Tensor full_mask(const std::optional<Tensor>& mask, const Tensor& q, Index keys, DType dtype) {
  if (!mask) return {};
  const Shape scores = {q.shape(0), q.shape(2), q.shape(1), keys};
  if (!broadcasts_to(mask->shape(), scores)) {
    throw ShapeError(message("attention: got mask ", mask->shape(),
                             "; it must broadcast to [B, Hq, R, C], here ", scores));
  }
  if (mask->dtype() == DType::kBool) return broadcast_to(*mask, scores);
  require_floating("attention", "a mask that is not bool", mask->dtype());
  return broadcast_to(mask->cast(dtype), scores);
}

}  // namespace

KvCache::KvCache(DType dtype) : dtype_(dtype) {
  if (dtype != DType::kFloat16 && dtype != DType::kFloat32) {
    throw DTypeError(message("KvCache: got ", dtype, "; expected float16 or float32"));
  }
}

void KvCache::reserve(const Tensor& k, const Tensor& v, Index positions) {
  if (values_.defined() && positions <= values_.shape(2)) return;
  // Growing by half keeps appending linear in time.
  const Index capacity = round_up(std::max(positions, size_ + size_ / 2), kCacheGroup);
  const auto allocate = [&](const Shape& shape) {
    return wrap(allocate_array(kCacheAppend.name, {shape, dtype_}, k.device().backend()));
  };
  Tensor keys = allocate({k.shape(0), k.shape(2), capacity / kCacheGroup, k.shape(3), kCacheGroup});
  Tensor values = allocate({v.shape(0), v.shape(2), capacity, round_up(v.shape(3), kCacheGroup)});
  if (size_ > 0) {
    const auto carry = [](const Tensor& from, const Tensor& to, Index count) {
      dispatch_into(kCacheAppend, primitive::Copy{}, {slice(from, 2, 0, count)},
                    {slice(to, 2, 0, count)});
    };
    carry(keys_, keys, ceil_div(size_, kCacheGroup));
    carry(values_, values, size_);
  }
  keys_ = std::move(keys);
  values_ = std::move(values);
  value_size_ = v.shape(3);
}

void KvCache::append(const Tensor& k, const Tensor& v) {
  check_keys_and_values(kCacheAppend.name, k, v);
  if (keys_.defined()) {
    const Shape held = {keys_.shape(0), keys_.shape(1), keys_.shape(3), value_size_};
    if (held != Shape{k.shape(0), k.shape(2), k.shape(3), v.shape(3)}) {
      throw ShapeError(message(kCacheAppend.name, ": got k ", k.shape(), " and v ", v.shape(),
                               "; the cache holds B, H, D, Dv of ", held));
    }
  }
  reserve(k, v, size_ + k.shape(1));
  dispatch_into(kCacheAppend, primitive::CacheAppend{size_},
                {dense(k, DType::kFloat32), dense(v, DType::kFloat32)}, {keys_, values_});
  size_ += k.shape(1);
}

void KvCache::truncate(Index size) {
  if (size < 0 || size > size_) {
    throw IndexError(
        message("KvCache.truncate: got ", size, "; the cache holds ", size_, " positions"));
  }
  size_ = size;
}

Tensor attention(const Tensor& q, const KvCache& cache, const AttentionOptions& options) {
  if (!cache.keys_.defined())
    throw ShapeError("attention: the cache is new; append keys and values first");
  check_queries(q, {cache.keys_.shape(0), cache.size_, cache.keys_.shape(1), cache.keys_.shape(3)});
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(q.shape(3))));
  const primitive::Attention params{cache.size_, static_cast<float>(scale), options.causal};
  const DType dtype = DType::kFloat32;
  return dispatch(kAttention, params,
                  {dense(q, dtype), cache.keys_, cache.values_,
                   full_mask(options.mask, q, cache.size_, dtype)},
                  {{q.shape(0), q.shape(1), q.shape(2), cache.value_size_}, dtype})
      .cast(q.dtype());
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options) {
  check_keys_and_values("attention", k, v);
  KvCache cache(promote_types(k.dtype(), v.dtype()) == DType::kFloat16 ? DType::kFloat16
                                                                       : DType::kFloat32);
  cache.append(k, v);
  return attention(q, cache, options);
}

}  // namespace nybble
