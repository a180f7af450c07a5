// operations and their gradients.

#include <cmath>

#include "conformance/autodiff_rows.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(EagerOps);
NYBBLE_CPU_SUITE(EagerComplexOps);

TEST_P(EagerOps, VariablesAreTrackedAndConstantsAreNot) {
  const Tensor x = variable(scalar(2));
  EXPECT_TRUE((-x).requires_grad());
  EXPECT_FALSE((-scalar(2)).requires_grad());
  EXPECT_TRUE(exact(-x, scalar(-2)));
  EXPECT_TRUE(exact(-(-x), {2}));
  EXPECT_TRUE(exact(conj(x), {2}));
  EXPECT_TRUE(within_abs(exp(-x), {std::exp(-2.0)}, widest_tolerance(1e-12)));
  const Tensor length = abs(-x);
  EXPECT_TRUE(exact(length, {2}));
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_TRUE(exact(grad(-x, x), {-1}));
    EXPECT_TRUE(exact(grad(length, x), {1}));
  }
}

TEST_P(EagerOps, ElementaryFunctions) {
  const Tensor x = variable(scalar(2));
  EXPECT_TRUE(exact(sign(x), {1}));
  EXPECT_TRUE(
      within_abs(stack({log(x), sqrt(x), rsqrt(x), sin(x), cos(x), tanh(x), expm1(x), log1p(x)}),
                 {std::log(2), std::sqrt(2), 1 / std::sqrt(2), std::sin(2), std::cos(2),
                  std::tanh(2), std::expm1(2), std::log1p(2)},
                 widest_tolerance(1e-12)));
  EXPECT_TRUE(within_abs(grad(sin(x) + log(x), x), {std::cos(2) + 0.5}, widest_tolerance(1e-12)));
}

TEST_P(EagerOps, ContextsNeverMix) {
  const Context ours;
  const Context theirs;
  const Tensor x = ours.variable(matrix());
  const Tensor foreign = theirs.variable(matrix());
  const Tensor index = theirs.constant(i64({0, 1}, Shape{2, 1}));

  // A result keeps its operand's context through any operation.
  for (const Tensor& derived : {-foreign, scale(foreign, 2), reshape(foreign, {2, 2}),
                                tril(foreign), diag_embed(foreign[0]), foreign.detach()}) {
    EXPECT_TRUE(theirs.owns(derived));
    EXPECT_ERROR(x + derived, ContextError, "two contexts");
  }
  EXPECT_THROW(x / foreign, ContextError);
  EXPECT_THROW(matmul(x, foreign), ContextError);
  EXPECT_THROW(dot_general(x, foreign, {.contracting = {1}}, {.contracting = {0}}), ContextError);
  EXPECT_THROW(concatenate({x, foreign}), ContextError);
  EXPECT_THROW(stack({x, foreign}), ContextError);
  EXPECT_THROW(gather(x, index), ContextError);
  EXPECT_THROW(scatter(x, index, x), ContextError);
  EXPECT_THROW(dynamic_slice(x, reshape(index, {2}), {1, 1}), ContextError);
  EXPECT_THROW(grad(sum(x), foreign), ContextError);
  EXPECT_TRUE(exact(nabla(x * matrix(), x), matrix()));
}

TEST_P(EagerOps, ExtractsAndEmbedsADiagonal) {
  const Tensor m = variable(matrix());
  const Tensor d = diagonal(m, 0, 0, 1);
  EXPECT_TRUE(exact(d, reals({1, 4})));
  EXPECT_TRUE(exact(diag_embed(d), reals({1, 0, 0, 4}, Shape{2, 2})));
  EXPECT_TRUE(exact(nabla(diag_embed(d), m), {1, 0, 0, 1}));
}

TEST_P(EagerOps, GathersConcatenatesAndStacks) {
  const Tensor x = variable(reals({10, 20, 30}));
  const Tensor picked = gather(x, i64({2, 0}, Shape{2, 1}));
  EXPECT_TRUE(exact(concatenate({picked, picked}), reals({30, 10, 30, 10})));
  EXPECT_TRUE(exact(stack({picked, picked}), reals({30, 10, 30, 10}, Shape{2, 2})));
  EXPECT_TRUE(exact(nabla(concatenate({picked, picked}), x), {2, 0, 2}));
  EXPECT_TRUE(exact(nabla(stack({picked, picked}), x), {2, 0, 2}));
  EXPECT_THROW(concatenate({}), ShapeError);
  EXPECT_THROW(stack({}), ShapeError);
}

TEST_P(EagerOps, ScalesByARealNumber) {  // A-6, S-4
  const Tensor x = variable(reals({1, 2}));
  EXPECT_TRUE(exact(nabla(scale(x, 2.5), x), {2.5, 2.5}));
  EXPECT_ERROR(scale(i64({1, 2}), NAN), ValueError, "int64");
  EXPECT_TRUE(same_bits(scale(i64({1, 2}), 2.7), i64({3, 6})));
}

TEST_P(EagerOps, MultipliesMatrices) {
  const Tensor m = variable(matrix());
  const Tensor column = reals({5, 6}, Shape{2, 1});
  EXPECT_TRUE(exact(matmul(m, column), reals({23, 34}, Shape{2, 1})));
  EXPECT_TRUE(exact(nabla(matmul(m, column), m), {5, 6, 5, 6}));
  EXPECT_ERROR(matmul(column, m), ShapeError, "[2, 1] and [2, 2]");
}

TEST_P(EagerOps, ReducesByProductMaximumAndMinimum) {
  const Tensor x = variable(reals({2, 3, 5}));
  EXPECT_TRUE(exact(stack({prod(x), max(x), min(x)}), {30, 5, 2}));
  EXPECT_TRUE(exact(grad(prod(x), x), {15, 10, 6}));
  EXPECT_TRUE(exact(grad(max(x), x), {0, 0, 1}));
  EXPECT_TRUE(exact(grad(min(x), x), {1, 0, 0}));
}

TEST_P(EagerOps, ValidatesAxes) {
  EXPECT_ERROR(sum(matrix(), {0, 0}), ShapeError, "duplicate axis 0");
  EXPECT_ERROR(sum(reals({1, 2}), 1), ShapeError, "axis 1");
  EXPECT_ERROR(transpose(matrix(), Axes{0, 0}), ShapeError, "duplicate axis 0");
  EXPECT_ERROR(dot_general(matrix(), matrix(), {.contracting = {2}}, {.contracting = {0}}),
               ShapeError, "axis 2");
}

TEST_P(EagerOps, KeepsTriangles) {
  const Tensor m = variable(matrix());
  EXPECT_TRUE(exact(tril(m), {1, 0, 2, 4}));
  EXPECT_TRUE(exact(nabla(tril(m), m), {1, 0, 1, 1}));
  EXPECT_TRUE(exact(triu(m), {1, 3, 0, 4}));
  EXPECT_TRUE(exact(triu(m, 1), {0, 3, 0, 0}));
}

TEST_P(EagerOps, PadsThenReverses) {
  const Tensor x = variable(reals({1, 2}));
  const Tensor y = reverse(pad(x, {{.low = 1, .high = 1, .interior = 1}}));
  EXPECT_TRUE(exact(y, {0, 2, 0, 1, 0}));
  EXPECT_TRUE(exact(nabla(y, x), {1, 1}));
}

TEST_P(EagerOps, SlicesFromATensorStart) {
  const Tensor x = variable(reals({1, 2, 3, 4}));
  const Tensor y = dynamic_slice(x, i64({1}), {2});
  EXPECT_TRUE(exact(y, {2, 3}));
  EXPECT_TRUE(exact(nabla(y, x), {0, 1, 1, 0}));
}

TEST_P(EagerOps, Scatters) {
  const Tensor updates = variable(reals({5, 7}));
  const Tensor y = scatter(reals({0, 0, 0, 0}), i64({1, 3}, Shape{2, 1}), updates);
  EXPECT_TRUE(exact(y, {0, 5, 0, 7}));
  EXPECT_TRUE(exact(nabla(y, updates), {1, 1}));
}

TEST_P(EagerComplexOps, DotConjugatesEitherOperand) {
  const Tensor a = reshape(complex_scalar(1, 2), {1, 1});
  const Tensor b = reshape(complex_scalar(3, 4), {1, 1});
  for (const Tensor& left : {a, variable(a)}) {
    const auto product = [&](bool first, bool second) {
      const Tensor y = dot_general(left, b, {.contracting = {1}, .conjugate = first},
                                   {.contracting = {0}, .conjugate = second});
      EXPECT_EQ(y.requires_grad(), left.requires_grad());
      return y.item<std::complex<double>>();
    };
    EXPECT_EQ(product(false, false), std::complex(-5.0, 10.0));
    EXPECT_EQ(product(true, false), std::complex(11.0, -2.0));
    EXPECT_EQ(product(true, true), std::complex(-5.0, -10.0));
  }
}

TEST_P(EagerOps, DotContractsListedAxes) {
  const Tensor m = variable(matrix());
  const Tensor y =
      dot_general(m, reals({5, 7, 6, 8}, Shape{2, 2}), {.contracting = {1}}, {.contracting = {0}});
  EXPECT_TRUE(exact(y, {23, 31, 34, 46}));
  EXPECT_TRUE(exact(nabla(y, m), {12, 14, 12, 14}));
}

TEST_P(EagerOps, BroadcastsSumsAndProducts) {
  const Tensor x = variable(reals({1, 2}));
  const Tensor s = variable(scalar(3));
  EXPECT_TRUE(exact(stack({x + s, x - s, x * s}), {4, 5, -2, -1, 3, 6}));
  EXPECT_TRUE(exact(sum(x * s), {9}));
  EXPECT_TRUE(exact(nabla(x * s, x), {3, 3}));
  EXPECT_TRUE(exact(nabla(x * s, s), scalar(3)));

  const Tensor cotangent = reals({1, 1});
  EXPECT_TRUE(exact(vjp(x + s, x, cotangent), {1, 1}));
  EXPECT_TRUE(exact(vjp(x + s, s, cotangent), scalar(2)));
  EXPECT_TRUE(exact(vjp(x * s, s, cotangent), scalar(3)));
}

TEST_P(EagerOps, BroadcastsQuotientsPowersAndExtremes) {
  const Tensor x = variable(reals({6, 8}));
  const Tensor s = variable(scalar(2));
  EXPECT_TRUE(exact(stack({x / s, rem(x, s), power(x, s), maximum(x, s), minimum(x, s)}),
                    {3, 4, 0, 0, 36, 64, 6, 8, 2, 2}));
  EXPECT_TRUE(exact(nabla(x / s, x), {0.5, 0.5}));
  EXPECT_TRUE(exact(nabla(x / s, s), {-3.5}));
}

TEST_P(EagerOps, ComparesSelectsAndClamps) {
  const Tensor x = variable(reals({-2, 0.5, 5}));
  EXPECT_TRUE(exact(where(x > 0, x, 0), {0, 0.5, 5}));
  EXPECT_TRUE(exact(nabla(where(x > 0, x, 0), x), {0, 1, 1}));
  const Tensor clamped = clamp(x, scalar(-1), scalar(4));
  EXPECT_TRUE(exact(clamped, {-1, 0.5, 4}));
  EXPECT_TRUE(exact(nabla(clamped, x), {0, 1, 0}));
}

TEST_P(EagerOps, ConvertIsCheckedAndCastIsLossy) {
  const Tensor x = reals({1.2, -2.8});
  EXPECT_ERROR(x.convert(DType::kInt32), DTypeError, "int32");
  EXPECT_TRUE(exact(x.cast(DType::kInt32), {1, -2}));
}

TEST_P(EagerComplexOps, RealsConvertToComplex) {
  EXPECT_EQ(reals({1.2, -2.8}).convert(DType::kComplex128).to_vector<std::complex<double>>(),
            (std::vector<std::complex<double>>{1.2, -2.8}));
}

TEST_P(EagerOps, TransposesThenSlices) {
  const Tensor m = variable(matrix());
  const Tensor y = slice(transpose(m), {0, 0}, {2, 1}, {1, 1});
  EXPECT_TRUE(exact(y, reals({1, 3}, Shape{2, 1})));
  EXPECT_TRUE(exact(nabla(y, m), {1, 1, 0, 0}));
}

TEST_P(EagerOps, ReshapesAndBroadcastsByAnAxisMap) {
  EXPECT_TRUE(exact(reshape(reals({1, 2}), {1, 2}), reals({1, 2}, Shape{1, 2})));
  EXPECT_TRUE(exact(broadcast_to(reals({1, 2}), {2, 2}, {0}), reals({1, 1, 2, 2}, Shape{2, 2})));
}

}  // namespace
}  // namespace nybble::testing
