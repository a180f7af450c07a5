#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Contractions);
NYBBLE_CPU_SUITE(ComplexContractions);

TEST_P(Contractions, DotGeneralGivesBatchThenLeftThenRightAxes) {
  const Tensor a = counting({3, 2, 4});
  const Tensor b = counting({5, 3, 2});
  const Tensor want = sum(expand_dims(a, 3) * expand_dims(moveaxis(b, 0, -1), 2), 0);
  EXPECT_TRUE(exact(dot_general(a, b, {{0}, {1}}, {{-2}, {2}}), want));
}

TEST_P(Contractions, HaveNumPysShorthands) {
  const Tensor a = counting({2, 3});
  EXPECT_TRUE(exact(dot(a, a[1]), {14, 50}));
  EXPECT_EQ(dot(a, counting({4, 3, 5})).shape(), (Shape{2, 4, 5}));
  EXPECT_TRUE(exact(dot(a, filled({}, 2)), a * 2));
  EXPECT_TRUE(exact(tensordot(a, a), {55}));
  EXPECT_TRUE(exact(tensordot(a, a, {0}, {0}), matmul(transpose(a), a)));
  EXPECT_TRUE(exact(outer(a[1], counting({2}, 1)), from_values({3, 6, 4, 8, 5, 10}, {3, 2})));
  EXPECT_TRUE(exact(dot(counting({2, 0}), counting({0})), {0, 0}));
  EXPECT_TRUE(exact(vdot(a, a), {55}));
}

TEST_P(ComplexContractions, VdotConjugatesItsLeftOperand) {
  using Complex = std::complex<double>;
  EXPECT_TRUE(exact(vdot(full({1}, Complex(1, 2)), full({1}, Complex(3, 4))),
                    std::vector{Complex(11, -2)}));
}

TEST_P(Contractions, EinsumFollowsNumPysNotation) {
  const Tensor m = counting({3, 3}, 1);
  const Tensor a = counting({2, 3});
  const Tensor batch = counting({4, 1, 2, 3});
  const Tensor other = counting({5, 3, 2});
  const Tensor row = counting({1, 3}, 2);
  const struct {
    const char* equation;
    std::vector<Tensor> operands;
    Tensor want;
  } kCases[] = {
      {"ii", {m}, trace(m)},
      {"ii->i", {m}, diagonal(m)},
      {"aB", {a}, transpose(a)},
      {" ij , jk ", {a, m}, matmul(a, m)},
      {"ij,jk->", {a, m}, sum(matmul(a, m))},
      {"ij,kl,jk->li", {a, m, m}, transpose(matmul(matmul(a, m), m))},
      {"i,i,i->i", {m[0], m[1], m[2]}, prod(m, 0)},
      {"i,i,i", {m[0], m[1], m[2]}, sum(prod(m, 0))},
      {"...ij,...jk", {batch, other}, matmul(batch, other)},
      {"i...j->...ji", {other}, moveaxis(other, 0, -1)},
      {"ij,ij->j", {a, row}, sum(a * row, 0)},
      {"ij,ij->j", {counting({0, 3}), row}, filled({3}, 0)},
      {"iji,->j", {counting({2, 3, 2}), filled({}, 2)}, from_values({14, 22, 30}, {3})},
  };
  for (const auto& [equation, operands, want] : kCases) {
    EXPECT_TRUE(exact(einsum(equation, operands), want)) << equation;
  }
}

TEST_P(Contractions, EinsumAvoidsLargeIntermediates) {
  const Tensor v = filled({1 << 20}, 1);  // From the left, the first product would take 4 TiB.
  EXPECT_TRUE(exact(einsum("i,j,i,j", {v, v, v, v}), {0x1p40}));
}

TEST_P(Contractions, Int8GivesExactInt32) {
  const Tensor x = filled({3}, -128, DType::kInt8);
  EXPECT_TRUE(same_bits(dot(x, x), filled({}, 49152, DType::kInt32)));
  EXPECT_TRUE(same_bits(einsum("i,j->", {x, x}), filled({}, 147456, DType::kInt32)));
  EXPECT_TRUE(same_bits(einsum("i,i,i", {x, x, x}), filled({}, -6291456, DType::kInt32)));
}

TEST_P(Contractions, RejectBadArguments) {
  const Tensor a = counting({2, 3});
  EXPECT_ERROR(dot(a, a), ShapeError, "dot: got contracting axes [1] of [2, 3] and [0]");
  EXPECT_ERROR(dot_general(a, a, {{0}, {0}}, {{0}, {1}}), ShapeError, "duplicate axis");
  EXPECT_ERROR(dot_general(a, a, {{2}}, {{0}}), ShapeError, "out of range");
  EXPECT_ERROR(dot_general(a, a, {{}, {0}}, {}), ShapeError, "batch");
  EXPECT_ERROR(tensordot(a, a, 3), ShapeError, "expected 0 to 2");

  EXPECT_ERROR(einsum("", {}), ValueError, "0 operands");
  for (const char* equation : {"i1", "i..", "......", "ij->ii", "ij->k", "ij->i->j", "...j->j"}) {
    EXPECT_ERROR(einsum(equation, {a}), ValueError, "einsum") << equation;
  }
  for (const char* equation : {"i", "ijk...", "ii"}) {
    EXPECT_ERROR(einsum(equation, {a}), ShapeError, "einsum") << equation;
  }
  EXPECT_ERROR(einsum("ij,jk", {a, a}), ShapeError, "'j' has sizes 3 and 2");
}

}  // namespace
}  // namespace nybble::testing
