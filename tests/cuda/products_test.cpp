// The ways to the tensor cores.

#include <cmath>

#include "nybble/nybble.h"
#include "ops/linear.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/reference.h"
#include "support/weight_types.h"

namespace nybble::testing {
namespace {

Target cuda_target() { return {Device("cuda"), cpu_targets().back().isa}; }

AssertionResult matches_reference(const Tensor& x, const Tensor& w, const LinearOptions& options) {
  const Tensor got = linear(x, w, options);
  const Tensor want = reference::linear(x, w, options);
  const AssertionResult result =
      within(got, want, reference::linear_error_bounds(x, w, options, got.dtype()));
  if (!result) return result;
  return same_bits(linear(x, pack(w), options), got) << " once packed";
}

using CudaWeights = WeightTypeTest;
INSTANTIATE_TEST_SUITE_P(, CudaWeights,
                         ::testing::Combine(::testing::Values(cuda_target()),
                                            ::testing::ValuesIn(weight_types())),
                         WeightTypeTest::name_of);

TEST_P(CudaWeights, MeetTheEdgesOfTiles) {
  RandomData random;
  for (const auto& [m, n, k] : {std::array<Index, 3>{9, 131, 300}, {129, 3, 1}, {9, 2, 0}}) {
    const Tensor x = random.normal({m, fit(k)});
    const Tensor w = stored(random.normal({n, fit(k)}));
    for (const Activations activations : {Activations::kFloat, Activations::kInt8})
      EXPECT_TRUE(matches_reference(x, w, {random.normal({n}), activations})) << Shape{m, n, k};
  }
}

class CudaProducts : public ::testing::Test {
 protected:
  RandomData random;

 private:
  ScopedTarget use_{cuda_target()};
};

TEST_F(CudaProducts, TakeBlocksOfAnyWidth) {
  for (const Index rows : {2, 9}) {
    for (const Index block : {6, 16, 48}) {
      const Tensor w = quantize(random.normal({5, 100}), "int8", {.block = block});
      EXPECT_TRUE(matches_reference(random.normal({rows, 100}), w, {})) << block;
      EXPECT_TRUE(matches_reference(random.normal({rows, 100}), w, {{}, Activations::kInt8}))
          << block;
    }
  }
}

TEST_F(CudaProducts, MultiplyFp8CodesAsTheyAre) {
  const std::pair<Format, Format> pairs[] = {{"fp8_e4m3", "fp8_e4m3"},
                                             {"fp8_e5m2", "fp8_e4m3"},
                                             {"fp8_block", "fp8_block2d"},
                                             {"mxfp8", "mxfp8_e5m2"},
                                             {"mxfp8_e5m2", "fp8_e5m2"}};
  for (const auto& [of_x, of_w] : pairs) {
    for (const Index rows : {1, 35}) {
      const Tensor x = quantize(random.normal({2, rows, 203}), of_x);
      const Tensor w = quantize(random.normal({130, 203}), of_w);
      const LinearOptions options{random.normal({130})};
      EXPECT_TRUE(runs_full_sizes() || multiplies_stored(x, w, Activations::kFloat));
      EXPECT_TRUE(within_l2(linear(x, w, options), reference::linear(x, w, options), 1e-5))
          << of_x << " by " << of_w;
    }
  }
}

TEST_F(CudaProducts, DifferentiateThroughOperandsThatStayAsStored) {
  const auto gradients = [&](Device device, DType dtype, bool is_fp8) {
    RandomData data;
    const Tensor x = variable(data.normal({9, 64}, dtype).to(device));
    const Tensor w = variable(data.normal({5, 64}, dtype).to(device));
    const Tensor y =
        is_fp8 ? linear(quantize(x, "mxfp8"), quantize(w, "mxfp8")) : linear(x, pack(w));
    return grad(sum(y * data.normal({9, 5}, dtype).to(device)), std::vector{x, w});
  };
  for (const DType dtype : kThreeFloats) {
    for (const bool is_fp8 : {false, true}) {
      const std::vector<Tensor> got = gradients("cuda", dtype, is_fp8);
      const std::vector<Tensor> want = gradients("cpu", dtype, is_fp8);
      for (const int i : {0, 1}) {
        EXPECT_EQ(got[i].dtype(), dtype);
        EXPECT_TRUE(tight(got[i], want[i]));
      }
    }
  }
}

TEST_F(CudaProducts, KeepEveryFloat32Exactly) {
  const Tensor x = random.normal({64, 64}) * power(2.0, random.uniform({64, 64}, -100, 120));
  const Tensor identity = tabulate({64, 64}, [](Index i) { return i % 65 == 0; });
  for (const Tensor& values : {x, with_element(x, 70, 0x1.FFFFFEp127)}) {
    EXPECT_TRUE(same_bits(matmul(values, identity), values));
    EXPECT_TRUE(same_bits(matmul(identity, values), values));
  }
}

TEST_F(CudaProducts, CarryInfinitiesThroughThePlanes) {
  const Tensor a = with_element(with_element(filled({64, 64}, 2), 3, -HUGE_VAL), 130, NAN);
  const Tensor b =
      with_element(with_element(filled({64, 64}, -1), 3 * 64 + 1, HUGE_VAL), 3 * 64 + 2, 0);
  EXPECT_TRUE(same_bits(matmul(a, b), matmul(a.to("cpu"), b.to("cpu"))));
}

// The tensor cores truncate, which would bias a long sum of one sign.
TEST_F(CudaProducts, RoundALongSumOutsideTheTensorCores) {
  const Tensor x = random.uniform({9, 16384}, 1, 2);
  const Tensor w = random.uniform({4, 16384}, 1, 2);
  EXPECT_TRUE(within_l2(linear(x, w), reference::linear(x, w), 2e-6));
}

TEST_F(CudaProducts, ExpandALargeWeightInSlabs) {
  constexpr Index kLong = 65540;
  const auto stored = [&](const Shape& shape) {
    Rng rng(1);
    return from_codes("int8", shape, randint(rng, -3, 4, shape, DType::kInt8, "cpu"),
                      {.scales = ones({shape[0]})});
  };
  const Tensor w = stored({257, kLong});
  const Tensor x = sign(random.normal({9, kLong})) * 127;
  const LinearOptions options{counting({257}), Activations::kInt8};
  EXPECT_TRUE(same_bits(linear(x, w.to("cuda"), options),
                        linear(x.to("cpu"), w, {options.bias->to("cpu"), Activations::kInt8})));

  const Tensor tall = stored({kLong, 257});
  const Tensor cotangent = sign(random.normal({1, kLong}));
  EXPECT_TRUE(same_bits(linear_transposed(cotangent, tall.to("cuda")),
                        linear_transposed(cotangent.to("cpu"), tall)));
}

}  // namespace
}  // namespace nybble::testing
