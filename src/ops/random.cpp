#include "nybble/random.h"

#include <cmath>
#include <random>

#include "nybble/autodiff.h"
#include "ops/elementwise.h"
#include "tensor/capture.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

using Distribution = primitive::Random::Kind;

Tensor generate(std::string_view op, Rng& rng, primitive::Random params, const TensorSpec& spec,
                Device device) {
  check_shape(op, spec.shape);
  const Rng::Key key = rng.next_key();
  params.seed = key.seed;
  params.draw = key.draw;
  Capture* capture = capture_of(key);
  Array array = allocate_array(op, spec, device.backend(), capture);
  launch({op, params, device.backend(), {}, std::array<const Array*, 1>{&array}}, capture);
  return wrap(std::move(array));
}

Tensor deliver(const Tensor& values, DType dtype) {
  const NoGrad constant;
  return values.cast(dtype);
}

}  // namespace

Rng::Key Rng::next_key() {
  return Watch::draw<Key>([this] {
    Capture* capture = thread_route().capture;
    return capture != nullptr ? capture->draw(*this) : Key{seed_, draws_++};
  });
}

Rng& default_rng() {
  static Rng rng(std::uint64_t{std::random_device{}()} << 32U | std::random_device{}());
  return rng;
}

Tensor uniform(Rng& rng, const Shape& shape, DType dtype, Device device) {
  require_floating("uniform", "dtype", dtype);
  // No more digits than the dtype holds, or rounding would reach 1.
  const unsigned narrow = dtype == DType::kFloat16 ? 11 : 8;
  const unsigned digits = dtype == DType::kFloat64 ? 53 : dtype == DType::kFloat32 ? 24 : narrow;
  return deliver(generate("uniform", rng, {.kind = Distribution::kUniform, .digits = digits},
                          {shape, widened(dtype)}, device),
                 dtype);
}

Tensor normal(Rng& rng, const Shape& shape, DType dtype, Device device) {
  if (!is_complex(dtype)) require_floating("normal", "dtype", dtype);
  const DType drawn = is_complex(dtype) ? DType::kComplex128 : widened(dtype);
  return deliver(generate("normal", rng, {Distribution::kNormal}, {shape, drawn}, device), dtype);
}

Tensor randint(Rng& rng, Index low, Index high, const Shape& shape, DType dtype, Device device) {
  require_integer("randint", "dtype", dtype);
  if (low >= high || !holds(dtype, low) || !holds(dtype, high - 1)) {
    throw ValueError(message("randint: got ", low, " up to ", high, "; expected a range of ", dtype,
                             " that is not empty"));
  }
  return deliver(
      generate("randint", rng, {.kind = Distribution::kIntegers, .low = low, .high = high},
               {shape, DType::kInt64}, device),
      dtype);
}

Tensor bernoulli(Rng& rng, double probability, const Shape& shape, Device device) {
  if (std::isnan(probability) || probability < 0 || probability > 1) {
    throw ValueError(message("bernoulli: the probability is ", probability, "; expected 0 to 1"));
  }
  return generate("bernoulli", rng, {.kind = Distribution::kBernoulli, .probability = probability},
                  {shape, DType::kBool}, device);
}

Tensor permutation(Rng& rng, Index count, Device device) {
  return generate("permutation", rng, {Distribution::kPermutation}, {{count}, DType::kInt64},
                  device);
}

}  // namespace nybble
