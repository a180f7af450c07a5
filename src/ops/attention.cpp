#include "nybble/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "backends/backend.h"
#include "backends/cache_scales.h"
#include "ops/attention_formula.h"
#include "ops/axes.h"
#include "ops/copy.h"
#include "ops/int8_limit.h"
#include "tensor/capture.h"
#include "tensor/launch.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

using primitive::kCacheGroup;

constexpr std::size_t kOperands = 4;  // q, k, v and the mask.

Tensor decompose_gradient(const Primitive& primitive, Tensors inputs) {
  const auto& params = std::get<primitive::AttentionGradients>(primitive);
  const auto index =
      static_cast<std::size_t>(std::ranges::find(params.wanted, true) - params.wanted);
  return attention_gradient_formula(params.attention, inputs.first(kOperands),
                                    inputs.subspan(kOperands), index);
}

// As recorded: the operands and the two cotangents -> one gradient.
const Op kAttentionGradient{.name = "attention_gradient", .decomposition = decompose_gradient};

// One kernel gives all the gradients. Each is then recorded on its own, for higher derivatives.
std::vector<Tensor> attention_gradients(const Call& c, Tensors cotangents) {
  const std::vector<Tensor> x = c.inputs();
  const Tensor of_output = dense(cotangents[0]);
  const Tensor of_logsumexp = dense(cotangents[1]);
  primitive::AttentionGradients all{c.params<primitive::Attention>()};
  std::vector<TensorSpec> specs;
  for (std::size_t i = 0; i < kOperands; ++i) {
    all.wanted[i] = c.needs(i);
    if (c.needs(i)) specs.push_back({c.shape(i), DType::kFloat32});
  }
  if (!x[0].device().backend().supports(all, DType::kFloat32)) {
    std::vector<Tensor> gradients(kOperands);
    for (std::size_t i = 0; i < kOperands; ++i) {
      if (!c.needs(i)) continue;
      gradients[i] =
          attention_gradient_formula(all.attention, x, std::array{of_output, of_logsumexp}, i);
    }
    return gradients;
  }
  const std::vector<Tensor> computed = [&] {
    const ScopedRecording off(false);
    const std::array inputs{x[0],        x[1],        x[2],      x[3],
                            c.output(0), c.output(2), of_output, of_logsumexp};
    return dispatch_many(kAttentionGradient, all, inputs, specs);
  }();

  std::vector<Tensor> gradients(kOperands);
  auto next = computed.begin();
  for (std::size_t i = 0; i < kOperands; ++i) {
    if (!c.needs(i)) continue;
    primitive::AttentionGradients one{all.attention};
    one.wanted[i] = true;
    gradients[i] = dispatch_composite(kAttentionGradient, one,
                                      {x[0], x[1], x[2], x[3], of_output, of_logsumexp},
                                      [&] { return *next++; });
  }
  return gradients;
}

const Op kAttention{.name = "attention", .joint = {kInputs | kOutputs, attention_gradients}};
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

void check_mask(const Tensor& mask, const Shape& scores) {
  if (!broadcasts_to(mask.shape(), scores)) {
    throw ShapeError(message("attention: got mask ", mask.shape(),
                             "; it must broadcast to [B, Hq, R, C], here ", scores));
  }
  if (mask.dtype() != DType::kBool)
    require_floating("attention", "a mask that is not bool", mask.dtype());
}

primitive::Attention checked_params(const Tensor& q, Index keys, Index value_size,
                                    const AttentionOptions& options) {
  if (options.mask) check_mask(*options.mask, {q.shape(0), q.shape(2), q.shape(1), keys});
  if (options.window && *options.window < 1) {
    throw ValueError(message("attention: got window ", *options.window, "; expected at least 1"));
  }
  if (options.scale && !std::isfinite(*options.scale)) {
    throw ValueError(
        message("attention: got scale ", *options.scale, "; expected a finite number"));
  }
  if (options.precision == Precision::kInt8)
    check_int8_depth("attention", std::max(q.shape(3), value_size));

  const auto head_size = static_cast<double>(std::max<Index>(q.shape(3), 1));
  const Index unlimited = q.shape(1) + keys + 1;
  return {options.scale.value_or(1 / std::sqrt(head_size)),
          std::min(options.window.value_or(unlimited), unlimited), options.causal,
          options.precision};
}

}  // namespace

KvCache::KvCache(DType dtype) : dtype_(dtype), serial_(next_serial()) {
  if (dtype != DType::kInt8 && dtype != DType::kFloat16 && dtype != DType::kFloat32) {
    throw DTypeError(message("KvCache: got ", dtype, "; expected int8, float16 or float32"));
  }
}

void KvCache::reserve(Index positions) {
  if (positions < 0 || positions > Index{1} << 31)
    throw ValueError(message("KvCache: got ", positions, " positions; expected 0 to 2^31"));
  reserved_ = positions;
}

void KvCache::make_room(const Tensor& k, const Tensor& v, Index positions) {
  if (values_.defined() && positions <= values_.shape(2)) return;
  // Growing by half keeps appending linear in time.
  const Index capacity = round_up(std::max({positions, reserved_, size_ + size_ / 2}), kCacheGroup);
  const auto allocate = [&](const Shape& shape) {
    return allocate_target(kCacheAppend, {k, v}, {shape, dtype_});
  };
  Tensor keys = allocate({k.shape(0), k.shape(2), capacity / kCacheGroup, k.shape(3), kCacheGroup});
  Tensor values = allocate({v.shape(0), v.shape(2), capacity, round_up(v.shape(3), kCacheGroup)});
  Tensor scales;
  if (dtype_ == DType::kInt8) {
    const Index blocks = primitive::cache_blocks(k.shape(3), v.shape(3));
    const Shape shape = {2, k.shape(0), k.shape(2), capacity / kCacheGroup, blocks * kCacheGroup};
    scales = allocate_target(kCacheAppend, {k, v}, {shape, DType::kFloat32});
  }
  if (size_ > 0) {
    const auto carry = [](const Tensor& from, const Tensor& to, Index axis, Index count) {
      copy_into(slice(to, axis, 0, count), slice(from, axis, 0, count));
    };
    carry(keys_, keys, 2, ceil_div(size_, kCacheGroup));
    carry(values_, values, 2, size_);
    if (scales.defined()) carry(scales_, scales, 3, ceil_div(size_, kCacheGroup));
  }
  keys_ = std::move(keys);
  values_ = std::move(values);
  scales_ = std::move(scales);
  value_size_ = v.shape(3);
}

void KvCache::append(const Tensor& k, const Tensor& v) {
  check_keys_and_values(kCacheAppend.name, k, v);
  const Capture* compiling = thread_route().capture;
  const bool gets_symbols = is_symbolic(array_of(k)) || is_symbolic(array_of(v));
  if (compiling != nullptr ? serial_ < compiling->scope()
                           : gets_symbols && keys_.defined() && !is_symbolic(array_of(keys_))) {
    throw ContextError(
        message(kCacheAppend.name,
                ": a graph cannot append to a cache from outside it; append before the run"));
  }
  if (Watch::replays_after(serial_)) {
    throw ContextError(
        message(kCacheAppend.name, ": checkpoint would append a second time; append outside it"));
  }
  if (keys_.defined()) {
    const Shape held = {keys_.shape(0), keys_.shape(1), keys_.shape(3), value_size_};
    if (held != Shape{k.shape(0), k.shape(2), k.shape(3), v.shape(3)}) {
      throw ShapeError(message(kCacheAppend.name, ": got k ", k.shape(), " and v ", v.shape(),
                               "; the cache holds B, H, D, Dv of ", held));
    }
  }
  make_room(k, v, size_ + k.shape(1));
  const auto write = [&](std::initializer_list<Tensor> targets) {
    dispatch_into(kCacheAppend, primitive::CacheAppend{size_},
                  {dense(k, DType::kFloat32), dense(v, DType::kFloat32)}, targets);
  };
  scales_.defined() ? write({keys_, values_, scales_}) : write({keys_, values_});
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

  const primitive::CachedAttention params{
      checked_params(q, cache.size_, cache.value_size_, options), cache.size_};
  const Shape shape = {q.shape(0), q.shape(1), q.shape(2), cache.value_size_};
  return dispatch(kCachedAttention, params,
                  {dense(q, DType::kFloat32), cache.keys_, cache.values_,
                   options.mask.value_or(Tensor()), cache.scales_},
                  {shape, DType::kFloat32})
      .cast(q.dtype());
}

AttentionWithLogsumexp attention_with_logsumexp(const Tensor& q, const Tensor& k, const Tensor& v,
                                                const AttentionOptions& options) {
  check_keys_and_values("attention", k, v);
  check_queries(q, k.shape());
  primitive::Attention params = checked_params(q, k.shape(1), v.shape(3), options);
  const DType result = promote_types(q.dtype(), promote_types(k.dtype(), v.dtype()));
  const DType dtype = options.precision == Precision::kInt8 ? DType::kFloat32 : widened(result);
  std::array inputs{dense(q, dtype), dense(k, dtype), dense(v, dtype),
                    options.mask.value_or(Tensor())};
  const Backend& backend = q.device().backend();
  if (params.precision == Precision::kInt8 && !backend.supports(params, dtype)) {
    for (Tensor& operand : std::span(inputs).first(3)) operand = with_int8_values(operand);
    params.precision = Precision::kFloat;
  }
  if (!backend.supports(params, dtype)) {
    const auto [output, logarithms] = attention_formula(params, inputs);
    return {output.cast(result), logarithms};
  }

  const Shape rows = {q.shape(0), q.shape(2), q.shape(1)};
  const TensorSpec specs[] = {{{q.shape(0), q.shape(1), q.shape(2), v.shape(3)}, dtype},
                              {rows, dtype},
                              {joined(rows, {2}), dtype}};
  const std::vector<Tensor> outputs = dispatch_many(kAttention, params, inputs, specs);
  return {outputs[0].cast(result), outputs[1].cast(widened(result))};
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options) {
  return attention_with_logsumexp(q, k, v, options).output;
}

ProjectedAttention projected_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                       const Projection& projection,
                                       const AttentionOptions& options) {
  check_keys_and_values("projected_attention", k, v);
  check_queries(q, k.shape());
  const Index width = q.shape(2) * v.shape(3);
  const Tensor& weight = projection.weight;
  if (weight.ndim() != 2 || weight.shape(1) != width) {
    throw ShapeError(message("projected_attention: got weight ", weight.shape(), " for ",
                             q.shape(2), " heads of ", v.shape(3), " values; expected [N, ", width,
                             "]"));
  }
  const Tensor heads = attention(q, k, v, options);
  const Activations activations =
      options.precision == Precision::kInt8 ? Activations::kInt8 : Activations::kFloat;
  return {linear(reshape(heads, {q.shape(0), q.shape(1), width}), weight,
                 {projection.bias, activations}),
          heads};
}

}  // namespace nybble
