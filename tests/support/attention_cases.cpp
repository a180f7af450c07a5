#include "support/attention_cases.h"

#include <cfloat>
#include <cmath>
#include <ostream>

#include "core/shapes.h"
#include "nybble/autodiff.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "nybble/ops/reduce.h"
#include "nybble/ops/shape.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

using Parts = AttentionParts;
using Sizes = AttentionSizes;

constexpr std::pair<const char*, Tensor Parts::*> kGradients[] = {
    {"dq", &Parts::dq}, {"dk", &Parts::dk}, {"dv", &Parts::dv}, {"dmask", &Parts::dmask}};

const std::vector<Sizes> kFloat32Sizes = {
    {32, 128, 128, 8, 8, 64}, {3, 61, 49, 13, 13, 191}, {1, 2, 1, 1, 1, 8}};
const std::vector<Sizes> kSetH = {{32, 160, 128, 8, 8, 48},  {32, 160, 128, 8, 8, 64},
                                  {12, 256, 128, 8, 8, 40},  {12, 256, 128, 8, 8, 96},
                                  {16, 128, 128, 8, 8, 160}, {1, 77, 128, 8, 8, 192},
                                  {2, 77, 128, 8, 8, 256},   {1, 5, 5, 32, 32, 128}};
const AttentionOptions kInt8{.precision = Precision::kInt8};

std::vector<Sizes> extended(std::vector<Sizes> sizes, const std::vector<Sizes>& more) {
  sizes.insert(sizes.end(), more.begin(), more.end());
  return sizes;
}

AttentionCase positive(const Sizes& sizes, DType dtype = DType::kFloat32) {
  return AttentionCase(sizes, dtype, 0, 1);
}
AttentionCase centered(const Sizes& sizes, DType dtype = DType::kFloat32) {
  return AttentionCase(sizes, dtype, -0.5, 0.5);
}

AttentionCase forward_only(AttentionCase x) {
  x.cotangents = {};
  return x;
}

auto output_within(double tolerance) {
  return [tolerance](const Parts& got, const Parts& want) {
    EXPECT_TRUE(within_abs(got.output, want.output, tolerance));
  };
}

auto gradients_within(double dq, double dk, double dv) {
  return [=](const Parts& got, const Parts& want) {
    EXPECT_TRUE(within_abs(got.dq, want.dq, dq));
    EXPECT_TRUE(within_abs(got.dk, want.dk, dk));
    EXPECT_TRUE(within_abs(got.dv, want.dv, dv));
    EXPECT_TRUE(tight(got.logsumexp, want.logsumexp));
  };
}

void expect_int8_gradients(const Parts& got, const Parts& want) {
  for (const auto& [name, part] : std::span(kGradients, 3)) {
    EXPECT_TRUE(within_rel(got.*part, want.*part, part == &Parts::dk ? 0.1 : 8e-2)) << name;
    EXPECT_TRUE(within_l2(got.*part, want.*part, 3e-2)) << name;
  }
  EXPECT_TRUE(within_l2(got.logsumexp, want.logsumexp, 1e-3));
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const AttentionSizes& sizes) {
  return out << "q " << sizes.q() << ", k " << sizes.k();
}

AttentionCase::AttentionCase(const AttentionSizes& sizes, DType dtype, double low, double high) {
  RandomData random;
  q = random.uniform(sizes.q(), low, high, dtype);
  k = random.uniform(sizes.k(), low, high, dtype);
  v = random.uniform(sizes.k(), low, high, dtype);
  cotangents.output = random.uniform(sizes.q(), low, high, dtype);
}

AttentionCase AttentionCase::ramps(const AttentionSizes& sizes) {
  AttentionCase x = forward_only(AttentionCase(sizes));
  for (Tensor* operand : {&x.q, &x.k, &x.v}) {
    const auto count = static_cast<double>(operand->size());
    *operand = tabulate(operand->shape(), [count](Index i) { return i / count; });
  }
  return x;
}

AttentionParts AttentionCase::got_parts(AttentionOptions options) const {
  std::vector<Tensor> x = {q, k, v};
  if (options.mask && options.mask->dtype() != DType::kBool) x.push_back(*options.mask);
  for (Tensor& operand : x) operand = variable(operand.to(target_device()));
  if (options.mask) options.mask = x.size() == 4 ? x[3] : options.mask->to(target_device());
  const auto [output, logarithms] = attention_with_logsumexp(x[0], x[1], x[2], options);
  Parts parts{output.detach(), logarithms.detach()};
  if (!cotangents.output.defined()) return parts;

  // In one loss, so that the kernel gets both cotangents at once.
  Tensor loss = sum(output * cotangents.output.to(target_device()));
  if (cotangents.logsumexp.defined()) {
    loss = loss + sum(where(isfinite(logarithms), logarithms, 0) *
                      cotangents.logsumexp.to(target_device()));
  }
  const std::vector<Tensor> gradients = grad(loss, x);
  for (std::size_t i = 0; i < x.size(); ++i) parts.*kGradients[i].second = gradients[i].detach();
  return parts;
}

void AttentionCase::compare(const AttentionOptions& options,
                            const std::function<void(const Parts&, const Parts&)>& check) const {
  const Parts wanted = want_parts(options);
  for (const Target& target : available_targets()) {
    SCOPED_TRACE(::testing::Message()
                 << target << ", " << q.dtype() << " q " << q.shape() << ", v " << v.shape());
    const ScopedTarget use(target);
    if (held_dtypes({q.dtype()}).empty()) continue;
    const Parts parts = got_parts(options);
    EXPECT_EQ(parts.output.dtype(), q.dtype());
    EXPECT_EQ(parts.logsumexp.dtype(), promote_types(q.dtype(), DType::kFloat32));
    check(parts, wanted);
  }
}

void expect_tight(const Parts& got, const Parts& want) {
  EXPECT_TRUE(tight(got.output, want.output));
  // A norm would be infinite where a query sees no key.
  EXPECT_TRUE(within_rel(got.logsumexp, want.logsumexp,
                         got.logsumexp.dtype() == DType::kFloat64 ? 1e-13 : 1e-5));
  for (const auto& [name, part] : kGradients) {
    if (!(want.*part).defined()) continue;
    EXPECT_TRUE(tight(got.*part, want.*part)) << name;
  }
}

void expect_same_bits(const Parts& got, const Parts& want) {
  EXPECT_TRUE(same_bits(got.output, want.output));
  EXPECT_TRUE(same_bits(got.logsumexp, want.logsumexp));
  for (const auto& [name, part] : kGradients) {
    if (!(want.*part).defined()) continue;
    EXPECT_TRUE(same_bits(got.*part, want.*part)) << name;
  }
}

void AttentionRows::float32_forward() const {
  for (const Sizes& sizes : kFloat32Sizes) {
    AttentionCase::ramps(shrink(sizes)).compare({}, output_within(1e-3));
    forward_only(centered(shrink(sizes))).compare({}, expect_tight);
  }
}

void AttentionRows::causal_flag() const {
  for (const Sizes& sizes :
       extended(kFloat32Sizes, {{32, 128, 128, 32, 8, 128}, {2, 6, 2, 3, 3, 4}})) {
    const Sizes s = shrink(sizes);
    const auto mask = [&s] {
      return tabulate({1, 1, s.queries, s.keys}, [&s](Index i) {
        return i % s.keys <= i / s.keys + s.keys - s.queries ? 0 : -FLT_MAX;
      });
    };
    for (const AttentionCase& x : {AttentionCase::ramps(s), forward_only(centered(s))}) {
      x.compare({.causal = true}, [&](const Parts& got, const Parts& want) {
        expect_tight(got, want);
        expect_same_bits(x.got_parts({.mask = mask()}), got);
      });
    }
  }
}

void AttentionRows::bfloat16_forward() const {
  for (const Sizes& sizes : extended(kSetH, {{16, 128, 128, 8, 4, 160}, {1, 77, 128, 8, 2, 192}})) {
    forward_only(positive(shrink(sizes), DType::kBFloat16)).compare({}, output_within(8e-3));
    forward_only(centered(shrink(sizes), DType::kBFloat16)).compare({}, expect_tight);
  }
}

void AttentionRows::float32_backward() const {
  for (const Sizes& sizes : extended(kFloat32Sizes, {{2, 6, 2, 3, 3, 4}})) {
    positive(shrink(sizes)).compare({}, gradients_within(5e-3, 5e-3, 5e-3));
    centered(shrink(sizes)).compare({}, expect_tight);
  }
}

void AttentionRows::half_float_backward() const {
  for (const Sizes& sizes : kSetH) {
    positive(shrink(sizes), DType::kFloat16).compare({}, gradients_within(1e-3, 3e-3, 6e-3));
    positive(shrink(sizes), DType::kBFloat16).compare({}, gradients_within(5e-3, 1e-2, 2e-2));
    for (const DType dtype : {DType::kFloat16, DType::kBFloat16})
      centered(shrink(sizes), dtype).compare({}, expect_tight);
  }
}

void AttentionRows::int8_forward() const {
  std::vector<Sizes> all = {{3, 128, 128, 8, 8, 64}, {3, 128, 128, 8, 8, 128}};
  for (const Index size : {64, 80, 128, 130, 160, 192, 224, 256})
    all.push_back({1, 128, 128, 24, 24, size});
  for (const Index keys : {130, 224}) {
    for (const Index size : {128, 130, 224}) all.push_back({1, 128, keys, 24, 24, size});
  }
  for (const Sizes& sizes : all) {
    for (const DType dtype : kThreeFloats) {
      forward_only(centered(shrink(sizes), dtype))
          .compare(kInt8, [](const Parts& got, const Parts& want) {
            EXPECT_TRUE(
                within_rel(got.output, want.output, 2e-2));  // The strictest of the rows' figures.
            EXPECT_TRUE(within_l2(got.output, want.output, 2e-2));
          });
    }
  }
}

void AttentionRows::int8_backward() const {
  std::vector<Sizes> all;
  for (const Index size : {64, 80, 96, 128}) all.push_back({2, 128, 128, 8, 8, size});
  for (const auto& [queries, keys] :
       {std::pair{32, 64}, {40, 72}, {80, 64}, {96, 88}, {64, 192}, {144, 64}}) {
    for (const Index size : {64, 128}) all.push_back({1, queries, keys, 8, 8, size});
  }
  for (const Sizes& sizes : all) {
    for (const DType dtype : kThreeFloats)
      centered(shrink(sizes), dtype).compare(kInt8, expect_int8_gradients);
  }
}

void AttentionRows::int8_peaked_rows() const {
  AttentionCase x = centered(shrink({1, 1536, 1536, 24, 24, 128}), DType::kFloat16);
  x.q = x.q * 2;
  x.k = x.q + x.k / 8;
  x.compare(kInt8, [](const Parts& got, const Parts& want) {
    expect_int8_gradients(got, want);
    for (const auto& [name, part] : std::span(kGradients, 3)) {
      const double ratio = max(abs(got.*part)).item<double>() / max(abs(want.*part)).item<double>();
      EXPECT_TRUE(ratio >= 0.5 && ratio <= 2) << name << ": " << ratio;
    }
  });
}

void AttentionRows::projection() const {
  const Sizes s = shrink({32, 128, 128, 8, 8, 64});
  const AttentionCase x = positive(s);
  RandomData random(1);
  const Projection w{random.uniform({512, s.heads * s.size}), random.uniform({512})};
  const Tensor heads = x.want();
  const Tensor want =
      reference::linear(reshape(heads, {s.batch, s.queries, -1}), w.weight, {w.bias});
  for (const Target& target : available_targets()) {
    const ScopedTarget use(target);
    const auto on = [&](const Tensor& operand) { return operand.to(target.device); };
    const ProjectedAttention got =
        projected_attention(on(x.q), on(x.k), on(x.v), {on(w.weight), on(*w.bias)});
    EXPECT_TRUE(within_rel(got.output, want, 2e-3)) << target;
    EXPECT_TRUE(tight(got.output, want)) << target;
    EXPECT_TRUE(tight(got.heads, heads)) << target;
  }
}

}  // namespace nybble::testing
