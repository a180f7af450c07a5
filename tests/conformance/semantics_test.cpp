// S-1 to S-11, and the pitfalls of differentiation.

#include <cmath>
#include <numbers>

#include "conformance/autodiff_rows.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Semantics);
NYBBLE_CPU_SUITE(WideDtypeSemantics);

TEST_P(Semantics, WindowsClampButIndicesWrapOrRaise) {  // S-1
  const Tensor x = reals({1, 2, 3, 4});
  EXPECT_TRUE(exact(dynamic_slice(x, i64({-1}), {2}), {1, 2}));
  EXPECT_TRUE(exact(dynamic_slice(x, i64({9}), {2}), {3, 4}));
  EXPECT_TRUE(exact(dynamic_update_slice(x, reals({8, 9}), i64({3})), {1, 2, 8, 9}));
  EXPECT_TRUE(exact(gather(x, i64({-1, 7}, Shape{2, 1})), {1, 4}));
  EXPECT_THROW(dynamic_slice(x, i64({0}), {5}), ShapeError);

  EXPECT_TRUE(exact(x[i64({-1, 0})], {4, 1}));
  EXPECT_THROW(x[i64({4})], IndexError);
  EXPECT_THROW(embedding(matrix(), i64({-1})), IndexError);
}

TEST_P(Semantics, ScatterAddsAtClampedPositions) {  // S-2
  const Tensor x = reals({1, 1, 1});
  const Tensor updates = variable(reals({5, 7, 9}));
  const Tensor y = scatter(x, i64({-4, 0, 8}, Shape{3, 1}), updates);
  EXPECT_TRUE(exact(y, {13, 1, 10}));
  EXPECT_TRUE(exact(x, {1, 1, 1}));
  EXPECT_TRUE(exact(vjp(y, updates, reals({2, 3, 4})), {2, 2, 4}));
  EXPECT_THROW(scatter(x > 0, i64({0}, Shape{1, 1}), reals({1}) > 0), DTypeError);
}

TEST_P(Semantics, PadCropsAndAStaticSliceDoesNotClamp) {  // S-3
  const Tensor x = reals({1, 2, 3});
  EXPECT_TRUE(exact(pad(x, {{.low = -1, .high = 1, .interior = 1}}), {0, 2, 0, 3, 0}));
  EXPECT_TRUE(exact(pad(reals({}), {{.low = 1, .high = 1, .interior = 5}}), {0, 0}));
  EXPECT_THROW(pad(x, {{.interior = -1}}), ShapeError);
  EXPECT_THROW(pad(x, {{.low = -4}}), ShapeError);
  EXPECT_THROW(slice(x, 0, 0, 4), IndexError);
  EXPECT_THROW(slice(x, 0, 2, 1), IndexError);
  EXPECT_THROW(slice(x, 0, 0, 3, 0), IndexError);
}

TEST_P(Semantics, ConvertFollowsSafeCastingAndCastDropsWhatItMust) {  // S-4
  EXPECT_EQ(i64({1}).cast(DType::kInt16).convert(DType::kFloat32).dtype(), DType::kFloat32);
  EXPECT_THROW(i64({1}).cast(DType::kInt32).convert(DType::kFloat32), DTypeError);
  EXPECT_THROW(reals({1}).convert(DType::kFloat16), DTypeError);

  for (const double value : {128.0, -129.0, double{NAN}, double{INFINITY}}) {
    EXPECT_THROW(reals({value}).cast(DType::kInt8), ValueError) << value;
  }
  const Tensor x = variable(reals({1.5}));
  EXPECT_TRUE(same_bits(nabla(x.cast(DType::kFloat16) * 3, x), reals({3})));
  EXPECT_FALSE(x.cast(DType::kInt32).requires_grad());
}

TEST_P(WideDtypeSemantics, ConvertAndCastReachFloat64AndComplex) {  // S-4
  EXPECT_EQ(i64({1}).convert(DType::kFloat64).dtype(), DType::kFloat64);
  EXPECT_THROW(reals({1}).convert(DType::kFloat32), DTypeError);

  EXPECT_TRUE(exact(complex_scalar(1.5, 2).cast(DType::kFloat32), {1.5}));
  EXPECT_TRUE(exact(complex_scalar(0, 2).cast(DType::kBool), {1}));
  const Tensor x = variable(reals({1.5}));
  EXPECT_TRUE(same_bits(nabla(x.cast(DType::kComplex64).cast(DType::kFloat16) * 3, x), reals({3})));
}

TEST_P(WideDtypeSemantics, ComplexGradientsAreConjugate) {  // S-5
  const Tensor z = variable(complex_scalar(1, 2));
  const Tensor one = complex_scalar(1, 0);
  EXPECT_TRUE(exact(vjp(z * z, z, one), complex_scalar(2, -4)));
  EXPECT_TRUE(exact(jvp(z * z, z, one), complex_scalar(2, 4)));
  EXPECT_TRUE(within_abs(grad(square(abs(z)), z), complex_scalar(2, 4), 1e-14));
  EXPECT_EQ(abs(z).dtype(), DType::kFloat64);
  EXPECT_TRUE(exact(vjp(sign(z), z, one), complex_scalar(0, 0)));
}

TEST_P(Semantics, TiesShareTheGradient) {  // S-6
  const Tensor x = variable(reals({5, 5, 2}));
  EXPECT_TRUE(exact(grad(max(x), x), {0.5, 0.5, 0}));
  EXPECT_TRUE(exact(nabla(minimum(x, 5), x), {0.5, 0.5, 1}));
  EXPECT_TRUE(exact(nabla(clamp(x, 2, 5), x), {0, 0, 0}));
  const Tensor with_zero = variable(reals({2, 0, 5}));
  EXPECT_TRUE(exact(grad(prod(with_zero), with_zero), {0, 10, 0}));
}

TEST_P(Semantics, RemTakesTheDividendsSign) {  // S-7
  const Tensor a = variable(scalar(-7));
  const Tensor b = variable(scalar(3));
  EXPECT_TRUE(exact(stack({rem(a, b), remainder(a, b)}), {-1, 2}));
  EXPECT_TRUE(exact(stack(grad(rem(a, b), {a, b})), {1, 2}));
  EXPECT_TRUE(exact(rem(i64({-7}), 3), {-1}));
  EXPECT_ERROR(rem(i64({1}), 0), ValueError, "zero");
}

TEST_P(Semantics, TransformsComposeAndLeaveStoredGradientsAlone) {  // S-8
  const Tensor x = variable(reals({1, 2}));
  const Tensor y = sum(x * x * x) + prod(x);
  EXPECT_THROW(grad(x * x, x), ShapeError);
  EXPECT_TRUE(exact(jvp(grad(y, x), x, reals({1, 10})), {16, 121}));
  EXPECT_FALSE(x.grad());
  y.backward();
  EXPECT_TRUE(exact(*x.grad(), {5, 13}));
}

TEST_P(Semantics, AnUnrelatedInputHasNoGradient) {  // S-9
  const Tensor x = variable(scalar(1));
  const Tensor other = variable(scalar(2));
  EXPECT_ERROR(grad(x * 2, other), ContextError, "does not depend");
  EXPECT_ERROR(jvp(x * 2, other, scalar(1)), ContextError, "does not depend");
  EXPECT_FALSE(try_grad(x * 2, other));
  (x * 2).backward();
  EXPECT_FALSE(other.grad());
}

TEST_P(Semantics, AxesAreRowMajorAndBatchAxesLead) {  // S-10
  EXPECT_TRUE(exact(reshape(transpose(matrix()), {4}), {1, 2, 3, 4}));
  const Tensor y =
      dot_general(counting({3, 2, 5}), counting({5, 4, 2}), {.contracting = {2}, .batch = {1}},
                  {.contracting = {0}, .batch = {2}});
  EXPECT_EQ(y.shape(), (Shape{2, 3, 4}));
  EXPECT_TRUE(exact(y[{1, 0, 0}], {5 * 1 + 6 * 9 + 7 * 17 + 8 * 25 + 9 * 33}));
}

TEST_P(Semantics, RopeFrequenciesMayFollowTheWholeHead) {  // S-11
  const Tensor x = counting({1, 1, 8});
  EXPECT_TRUE(within_abs(rope(x, i64({1}), {.dims = 4, .frequency_dims = 8}),
                         {-0.841471, 0.540302, 1.690508, 3.184679, 4, 5, 6, 7}, 1e-5));
  EXPECT_TRUE(within_abs(rope(x, i64({1}), {.dims = 4}),
                         {-0.841471, 0.540302, 1.969901, 3.019850, 4, 5, 6, 7}, 1e-5));
}

NYBBLE_TARGET_SUITE(GradientPitfalls);

TEST_P(GradientPitfalls, ARowThatSeesNothingHasZeroGradients) {  // P-10
  const Tensor q = variable(filled({1, 2, 1, 1}, 0));
  const Tensor k = variable(filled({1, 4, 1, 1}, 0));
  const Tensor v = variable(counting({1, 4, 1, 1}, 1));
  for (const Tensor& mask :
       {from_values({1, 0}, {2, 1}, DType::kBool), from_values({0, -INFINITY}, {2, 1})}) {
    const Tensor y = attention(q, k, v, {.mask = mask});
    EXPECT_TRUE(exact(y, {2.5, 0}));
    EXPECT_TRUE(exact(nabla(y, v), {0.25, 0.25, 0.25, 0.25}));
    EXPECT_TRUE(exact(nabla(y, q), {0, 0}));
    EXPECT_TRUE(exact(nabla(y, k), {0, 0, 0, 0}));
  }
}

TEST_P(GradientPitfalls, GroupedHeadsSumTheirGradients) {  // P-12
  const Tensor k = variable(filled({1, 2, 2, 1}, 0));
  const Tensor v = variable(from_values({1, 10, 3, 30}, {1, 2, 2, 1}));
  const Tensor y = attention(filled({1, 1, 4, 1}, 1), k, v);
  EXPECT_TRUE(exact(y, {2, 2, 20, 20}));
  EXPECT_TRUE(exact(vjp(y, v, counting(y.shape(), 1)), {1.5, 3.5, 1.5, 3.5}));
  EXPECT_TRUE(exact(vjp(y, k, counting(y.shape(), 1)), {-1.5, -35, 1.5, 35}));
}

TEST_P(GradientPitfalls, FusedOperationsKeepTheGraph) {  // P-14
  const Tensor x = variable(from_values({3, 4}, {2}));
  EXPECT_TRUE(within_abs(grad(rms_norm(x, {}, 0)[0], x), {0.181019, -0.135765}, 1e-6));
  const Tensor logits = variable(filled({2}, 0));
  EXPECT_TRUE(exact(grad(softmax(logits)[0], logits), {0.25, -0.25}));
}

TEST_P(GradientPitfalls, AChangeInPlaceIsNoticed) {  // P-15
  for (const bool through_a_view : {false, true}) {
    const Tensor x = reals({1, 2}, Shape{1, 2});
    const Tensor w = variable(reals({1, 1}, Shape{2, 1}));
    const Tensor loss = sum(matmul(x, w));
    (through_a_view ? x[0] : x) += 10;
    EXPECT_ERROR(loss.backward(), ContextError, "changed in place");
    EXPECT_FALSE(w.grad());
  }
}

TEST_P(GradientPitfalls, PowersAreDifferentiableAtZero) {  // P-16
  const Tensor x = variable(reals({0, -3}));
  EXPECT_TRUE(exact(nabla(power(x, 2), x), {0, -6}));
  EXPECT_TRUE(exact(nabla(power(x, 0), x), {0, 0}));
  const Tensor a = variable(reals({0, 0, 2}));
  const Tensor b = variable(reals({2, 1, 3}));
  EXPECT_TRUE(exact(nabla(power(a, b), a), {0, 1, 12}));
  EXPECT_TRUE(
      within_abs(nabla(power(a, b), b), {0, 0, 8 * std::numbers::ln2}, widest_tolerance(1e-14)));
}

TEST_P(GradientPitfalls, BroadcastGradientsHaveTheirOperandsShapes) {  // P-17
  const Tensor a = variable(reals({1, 2, 3}, Shape{3, 1}));
  const Tensor b = variable(reals({10, 20, 30, 40}));
  EXPECT_TRUE(exact(nabla(a * b, a), filled({3, 1}, 100)));
  EXPECT_TRUE(exact(nabla(a * b, b), filled({4}, 6)));
}

TEST_P(WideDtypeSemantics, EveryOperationHasTheSameComplexConvention) {  // P-18
  const auto gradient = [](Tensor (*f)(const Tensor&), double x, double y) {
    const Tensor z = variable(complex_scalar(x, y));
    return grad(real(f(z)), z);
  };
  EXPECT_TRUE(within_abs(gradient(log, 1, 1), complex_scalar(0.5, 0.5), 1e-15));
  EXPECT_TRUE(within_abs(gradient(exp, 0, std::numbers::pi / 2), complex_scalar(0, -1), 1e-15));
  EXPECT_TRUE(within_abs(gradient(abs, 3, 4), complex_scalar(0.6, 0.8), 1e-15));
}

TEST_P(GradientPitfalls, DeepGraphsNeedNoDeepStack) {  // P-19
  const Tensor x = variable(scalar(0));
  const int depth = full_or(200'000, 2000);
  for (const bool differentiate : {true, false}) {
    Tensor y = x;
    for (int i = 0; i < depth; ++i) y = y + 1;
    if (differentiate) y.backward();
    EXPECT_TRUE(exact(y, scalar(depth)));
  }
  EXPECT_TRUE(exact(*x.grad(), {1}));
}

}  // namespace
}  // namespace nybble::testing
