#include "nybble/ops/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/backend.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/layers.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "nybble/ops/products.h"
#include "nybble/ops/reduce.h"
#include "ops/axes.h"
#include "ops/copy.h"

namespace nybble {
namespace {

using primitive::kCacheGroup;

// [B, S, Hk * G, D] as [B, Hk, G, S, D].
Tensor by_key_head(const Tensor& x, Index key_heads) {
  return transpose(
      reshape(x, {x.shape(0), x.shape(1), key_heads, x.shape(2) / key_heads, x.shape(3)}),
      Axes{0, 2, 3, 1, 4});
}

Tensor decompose_attention(const Primitive& params, Tensors inputs) {
  const auto& options = std::get<primitive::Attention>(params);
  const Tensor& q = inputs[0];
  const Index key_heads = inputs[1].shape(2);
  const Index queries = q.shape(1);
  const auto positions = [&](Index first, Index end) {
    return arange(first, end, 1, {}, q.device());
  };

  Tensor scores = matmul(by_key_head(q * options.scale, key_heads),
                         swapaxes(by_key_head(inputs[1], key_heads), -1, -2));
  Tensor visible = ones({1}, DType::kBool, q.device());
  if (options.causal) {
    visible = positions(0, inputs[1].shape(1)) <=
              reshape(positions(inputs[1].shape(1) - queries, inputs[1].shape(1)), {queries, 1});
  }
  if (inputs[3].defined()) {
    const Tensor mask = reshape(inputs[3], scores.shape());
    const bool is_bool = mask.dtype() == DType::kBool;
    visible = visible & (is_bool ? mask : ~(mask <= std::numeric_limits<float>::lowest()));
    if (!is_bool) scores = scores + mask;
  }
  // A row that sees nothing takes its softmax over zeros, which is then discarded, to avoid NaN.
  const Tensor sees_any = any(visible, -1, true);
  scores = where(sees_any, where(visible, scores, -std::numeric_limits<double>::infinity()), 0);
  const Tensor mixed =
      matmul(where(sees_any, softmax(scores), 0), by_key_head(inputs[2], key_heads));
  return as_result(reshape(transpose(mixed, Axes{0, 3, 1, 2, 4}),
                           {q.shape(0), queries, q.shape(2), inputs[2].shape(3)}));
}

const Op kAttention{.name = "attention", .decomposition = decompose_attention};
const Op kCachedAttention{.name = "attention over a KvCache"};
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

primitive::Attention attention_params(const Tensor& q, Index keys,
                                      const AttentionOptions& options) {
  const auto head_size = static_cast<double>(std::max<Index>(q.shape(3), 1));
  return {options.scale.value_or(1 / std::sqrt(head_size)), q.shape(1) + keys, options.causal,
          Precision::kFloat};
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
      copy_into(slice(to, 2, 0, count), slice(from, 2, 0, count));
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

  const DType dtype = DType::kFloat32;
  return dispatch(
             kCachedAttention,
             primitive::CachedAttention{attention_params(q, cache.size_, options), cache.size_},
             {dense(q, dtype), cache.keys_, cache.values_,
              full_mask(options.mask, q, cache.size_, dtype)},
             {{q.shape(0), q.shape(1), q.shape(2), cache.value_size_}, dtype})
      .cast(q.dtype());
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options) {
  check_keys_and_values("attention", k, v);
  check_queries(q, k.shape());
  const DType stored = promote_types(k.dtype(), v.dtype());
  const DType result = promote_types(q.dtype(), stored);
  const DType dtype = widened(result);
  const primitive::Attention params = attention_params(q, k.shape(1), options);
  const std::initializer_list<Tensor> inputs = {dense(q, dtype), dense(k, dtype), dense(v, dtype),
                                                full_mask(options.mask, q, k.shape(1), dtype)};
  if (!q.device().backend().supports(params, dtype))
    return decompose_attention(params, inputs).cast(result);

  const auto through_cache = [&] {
    KvCache cache(stored == DType::kFloat16 ? stored : dtype);
    cache.append(inputs.begin()[1], inputs.begin()[2]);
    return attention(inputs.begin()[0], cache, options);
  };
  return dispatch_composite(kAttention, params, inputs, through_cache).cast(result);
}

}  // namespace nybble
