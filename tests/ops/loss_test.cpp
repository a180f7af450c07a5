#include <cmath>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/reference.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(Loss);

// The mean loss of a matrix of logits, and its gradient, in float64.
struct Expected {
  Expected(const Tensor& logits, const Tensor& targets) {
    std::vector<double> shares = reference::softmax(logits, -1).to_vector<double>();
    const std::vector<Index> ids = targets.to_vector<Index>();
    const Index classes = logits.shape(-1);
    const double count = std::ssize(ids) - std::ranges::count(ids, -100);
    for (Index i = 0; i < std::ssize(shares); ++i) {
      const Index target = ids[i / classes];
      if (target == i % classes) loss -= std::log(shares[i]) / count;
      shares[i] = target == -100 ? 0 : (shares[i] - (target == i % classes ? 1 : 0)) / count;
    }
    gradient = tensor(shares, logits.shape());
  }

  double loss = 0;
  Tensor gradient;
};

TEST_P(Loss, MatchesTheReferenceInEveryDType) {
  RandomData random;
  for (const DType dtype : held_dtypes({DType::kFloat32, DType::kBFloat16, DType::kFloat64})) {
    for (const Index classes : {2, 37, 2100}) {
      const Tensor logits = variable(random.normal({2, 3, classes}, dtype) * 8 + 100);
      const Tensor targets = with_element(random.integers({2, 3}, 0, classes - 1), 4, -100);
      const Expected want(logits, targets);
      const Tensor loss = cross_entropy(logits, targets);
      EXPECT_EQ(loss.dtype(), dtype == DType::kFloat64 ? dtype : DType::kFloat32);
      EXPECT_TRUE(tight(loss, {want.loss}));
      EXPECT_TRUE(tight(grad(loss, logits), want.gradient));
      EXPECT_TRUE(tight(cross_entropy(logits, targets, {Reduction::kSum}), {5 * want.loss}));
      const Tensor wide = logits.to("cpu").cast(DType::kFloat64);
      EXPECT_TRUE(tight(sum(cross_entropy(logits, targets, {Reduction::kNone}), 1),
                        sum(cross_entropy(wide, targets.to("cpu"), {Reduction::kNone}), 1)));
    }
  }
}

TEST_P(Loss, IgnoredRowsAndMaskedClassesStayFinite) {
  for (const DType dtype : held_dtypes({DType::kFloat32, DType::kFloat64})) {
    const Tensor logits = variable(from_values({0, -HUGE_VAL, 0, NAN, NAN, NAN}, {2, 3}, dtype));
    const Tensor loss =
        cross_entropy(logits, from_values({2, 7}, {2}, DType::kUInt8), {.ignore_index = 7});
    EXPECT_TRUE(tight(loss, {std::log(2)}));
    EXPECT_TRUE(exact(grad(loss, logits), {0.5, 0, -0.5, 0, 0, 0}));
    EXPECT_TRUE(exact(cross_entropy(logits, filled({2}, -100, DType::kInt32)), {0}));
    EXPECT_TRUE(exact(cross_entropy(filled({0, 3}, 0, dtype), filled({0}, 0, DType::kInt32)), {0}));
  }
}

TEST_P(Loss, TheFusedProductSpansChunksInAnyWeightLayout) {
  // So that a chunk has 64 rows. The reduced size is one chunk.
  const auto classes = full_or<Index>(66'000, 9'000);
  RandomData random;
  const Tensor x = variable(random.normal({2, 35, 4}));
  const Tensor bias = variable(random.normal({classes}));
  const Tensor targets = with_element(random.integers({2, 35}, 0, classes - 1), 66, -100);
  const Tensor q = variable(quantize(random.normal({classes, 4}), "int8"));
  const std::vector<Tensor> inputs = {x, q, bias};

  const Tensor want = cross_entropy(linear(x, q, {bias}), targets);
  const std::vector<Tensor> gradients = grad(want, inputs);
  for (const Tensor& w : {q.dequantize(), pack(q)}) {
    const Tensor loss = linear_cross_entropy(x, w, targets, {bias});
    EXPECT_TRUE(same_bits(loss, want));
    const std::vector<Tensor> got = grad(loss, inputs);
    for (std::size_t i = 0; i < got.size(); ++i)
      EXPECT_TRUE(within_l2(got[i], gradients[i], 1e-4)) << i;
  }
  const LinearOptions rounded{.activations = Activations::kInt8};
  EXPECT_TRUE(same_bits(linear_cross_entropy(x, q, targets, rounded),
                        cross_entropy(linear(x, q, rounded), targets)));
}

TEST_P(Loss, NamesOperandsThatDoNotFit) {
  const Tensor logits = filled({2, 5}, 0);
  for (const double target : {5, -1}) {
    const Tensor targets = filled({2}, target, DType::kInt32);
    EXPECT_ERROR(cross_entropy(logits, targets), IndexError, "for 5 classes");
    for (const DType dtype : held_dtypes({DType::kFloat16, DType::kFloat64}))
      EXPECT_THROW(cross_entropy(logits.cast(dtype), targets), IndexError);
  }
  const Tensor targets = filled({2}, 0, DType::kInt64);
  EXPECT_ERROR(cross_entropy(logits, targets[Slice{0, 1}]), ShapeError, "targets [1]");
  EXPECT_ERROR(cross_entropy(logits, filled({2}, 0)), DTypeError, "targets is float32");
  EXPECT_ERROR(linear_cross_entropy(logits, filled({7, 4}, 0), targets), ShapeError, "w [7, 4]");
  EXPECT_ERROR(linear_cross_entropy(logits, filled({0, 5}, 0), targets), ShapeError, "0 classes");
}

// The float64 derivatives come from decompositions, which finite differences check.
TEST_P(Loss, FusedLayerGradientsMatchFloat64) {
  const auto gradients = [](DType dtype) {
    RandomData random;
    const auto input = [&](const Shape& shape) {
      return variable((random.normal(shape) + 0.5).cast(dtype));
    };
    const std::vector<Tensor> in = {input({3, 47, 1061}), input({1061}), input({1061}),
                                    input({1061})};
    const Tensor y =
        swiglu(60 * rms_norm(in[0], in[1]), layer_norm(in[0], in[2], in[3])) + layer_norm(in[0]);
    return vjp(y, in, random.normal(y.shape()).cast(dtype));
  };
  const std::vector<Tensor> got = gradients(DType::kFloat32);
  const std::vector<Tensor> want = [&] {
    const ScopedTarget host({Device(), GetParam().isa});
    return gradients(DType::kFloat64);
  }();
  const ScopedThreads many(5);
  const std::vector<Tensor> threaded = gradients(DType::kFloat32);
  for (std::size_t i = 0; i < got.size(); ++i) {
    EXPECT_TRUE(tight(got[i], want[i])) << i;
    EXPECT_TRUE(same_bits(threaded[i], got[i])) << i;
  }
}

}  // namespace
}  // namespace nybble::testing
