// The encoders that improve on a format's own rule: `search`, `importance` and `input_moments`.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/storage.h"
#include "nybble/nybble.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

std::vector<Format> searching_formats() {
  std::vector<Format> found = formats();
  std::erase_if(found, [](Format f) { return std::ranges::count(f.options(), "search") == 0; });
  return found;
}

// Ragged where the format allows it.
Index columns_for(Format format) { return format.row_multiple() == 1 ? 261 : 256; }

// Of inputs that are mostly mixtures of a few sources, and of uneven size.
Tensor correlated_moments(RandomData& random, Index columns) {
  const Tensor mixed = matmul(random.normal({400, 24}), random.normal({24, columns}));
  const Tensor inputs = (mixed + random.normal({400, columns})) * exp(random.normal({columns}) / 2);
  return matmul(transpose(inputs), inputs);
}

Tensor error_of(const Tensor& q, const Tensor& x) {
  return q.dequantize(DType::kFloat64) - x.cast(DType::kFloat64);
}

double output_error(const Tensor& q, const Tensor& x, const Tensor& moments) {
  const Tensor error = error_of(q, x);
  return sum(matmul(error, moments.cast(DType::kFloat64)) * error).item<double>();
}

std::vector<double> block_errors(const Tensor& q, const Tensor& x, const Tensor& weights) {
  const Index columns = x.shape(1);
  const Index height = q.block().rows == 0 ? x.shape(0) : q.block().rows;
  const Index width = q.block().columns == 0 ? columns : q.block().columns;
  const auto terms = (power(error_of(q, x), 2) * weights).to_vector<double>();
  std::vector<double> sums(ceil_div(x.shape(0), height) * ceil_div(columns, width));
  for (Index i = 0; i < x.size(); ++i) {
    sums[i / columns / height * ceil_div(columns, width) + i % columns / width] += terms[i];
  }
  return sums;
}

// GPTQ as first published, in float64: after each rounding, the other values move along a row of
// the inverse of the damped moments, from which that column is then eliminated. Each `group` of
// columns is rounded together.
Tensor textbook_gptq(const Tensor& x, const Tensor& moments, const Tensor& steps, double lowest,
                     double highest, Index group = 1) {
  const Index n = x.shape(1);
  auto h = moments.to_vector<double>();
  const auto diagonal_of = diagonal(moments).to_vector<double>();
  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return -diagonal_of[i]; });
  const double median = diagonal_of[order[(n - 1) / 2]];
  const auto totals = sum(reshape(diagonal(moments), {n / group, group}), 1).to_vector<double>();
  std::ranges::stable_sort(order, {}, [&](Index i) { return -totals[i / group]; });
  for (Index i = 0; i < n; ++i) h[i * n + i] += 0.1 * median + 0.01 * diagonal_of[i];

  // Gauss-Jordan, in place.
  for (Index p = 0; p < n; ++p) {
    const double pivot = std::exchange(h[p * n + p], 1);
    for (Index j = 0; j < n; ++j) h[p * n + j] /= pivot;
    for (Index i = 0; i < n; ++i) {
      const double factor = i == p ? 0 : std::exchange(h[i * n + p], 0);
      for (Index j = 0; j < n; ++j) h[i * n + j] -= factor * h[p * n + j];
    }
  }

  auto w = x.to_vector<double>();
  const auto step = broadcast_to(steps, x.shape()).to_vector<double>();
  std::vector<double> rounded(w.size());
  for (const Index p : order) {
    const std::vector<double> along(&h[p * n], &h[p * n] + n);
    for (Index first = 0; first < x.size(); first += n) {
      const Index at = first + p;
      rounded[at] = step[at] * std::clamp(std::rint(w[at] / step[at]), lowest, highest);
      const double error = (w[at] - rounded[at]) / along[p];
      for (Index j = 0; j < n; ++j) w[first + j] -= error * along[j];
    }
    for (Index i = 0; i < n * n; ++i) h[i] -= along[i / n] * along[i % n] / along[p];
  }
  return from_values(rounded, x.shape());
}

class Fitting : public ::testing::TestWithParam<Format> {
 protected:
  Format format = GetParam();
  Index columns = columns_for(format);
  RandomData random;
  Tensor x = random.normal({19, columns}) * exp(random.normal({19, 1}));
  Tensor moments = correlated_moments(random, columns);
};

INSTANTIATE_TEST_SUITE_P(, Fitting, ::testing::ValuesIn(searching_formats()),
                         ::testing::PrintToStringParamName());

TEST_P(Fitting, ASearchMakesNoBlockWorse) {
  const Tensor plain = quantize(x, format);
  for (const bool is_weighted : {false, true}) {
    const Tensor weights = exp((is_weighted ? 2 : 0) * random.normal(x.shape()));
    const Tensor q = is_weighted ? quantize(x, format, {.importance = weights})
                                 : quantize(x, format, {.search = true});
    const std::vector<double> before = block_errors(plain, x, weights);
    const std::vector<double> after = block_errors(q, x, weights);
    for (std::size_t i = 0; i < before.size(); ++i) EXPECT_LE(after[i], before[i] * (1 + 1e-5));
    // Another power of two gives an element with a wide range the same values.
    if (format.bits_per_value() < 6) {
      EXPECT_LT(std::reduce(after.begin(), after.end()), std::reduce(before.begin(), before.end()));
    }
  }
}

TEST_P(Fitting, CompensationHalvesTheErrorOfTheProducts) {
  const Tensor weighted = quantize(x, format, {.importance = diagonal(moments)});
  const Tensor q = quantize(x, format, {.input_moments = moments});
  EXPECT_EQ(q.nbytes(), weighted.nbytes());
  EXPECT_LT(output_error(q, x, moments), 0.5 * output_error(weighted, x, moments));
}

// P-2
TEST_P(Fitting, ZerosAndTinyValuesAreHarmless) {
  const Tensor plain = quantize(x, format);
  EXPECT_TRUE(same_bits(quantize(x, format, {.importance = filled({}, 0)}), plain));
  const Tensor unit = eye(columns);
  const Tensor uninformed = quantize(x, format, {.input_moments = unit * 0});
  EXPECT_LE(output_error(uninformed, x, unit), output_error(plain, x, unit) * (1 + 1e-5));
  for (const QuantizeOptions& options :
       {QuantizeOptions{.search = true}, QuantizeOptions{.input_moments = moments}}) {
    EXPECT_TRUE(exact(quantize(x * 0, format, options), x * 0));
    for (const double size : {1e-11, 1e-30}) {
      EXPECT_TRUE(within_abs(quantize(x * size, format, options), x * size, 100 * size));
    }
    EXPECT_EQ(quantize(zeros({0, columns}), format, options).shape(), (Shape{0, columns}));
  }
}

TEST_P(Fitting, DeadInputsFewSamplesAndAnyMagnitudeOfMomentsWork) {
  const Tensor inputs = random.normal({3, columns}) * (random.normal({columns}) > 0);
  const Tensor few = matmul(transpose(inputs), inputs);
  const double plain = output_error(quantize(x, format), x, few);
  for (const double size : {1e-30, 1.0, 1e30}) {
    const Tensor q = quantize(x, format, {.input_moments = few * size});
    EXPECT_LT(output_error(q, x, few), 0.5 * plain) << size;
    EXPECT_TRUE(within_l2(q, x, 0.5)) << size;
  }
}

TEST_P(Fitting, NeitherThreadsNorLayoutChangeABit) {
  const Tensor stacked = random.normal({2, 50, columns}, DType::kBFloat16);
  const Tensor strided = swapaxes(contiguous(swapaxes(stacked, 0, 2)), 0, 2);
  for (const QuantizeOptions& options :
       {QuantizeOptions{.search = true}, QuantizeOptions{.input_moments = moments}}) {
    const auto on_threads = [&](int count, const Tensor& values) {
      const ScopedThreads threads(count);
      return quantize(values, format, options);
    };
    const Tensor alone = on_threads(1, stacked);
    EXPECT_EQ(alone.dtype(), stacked.dtype());
    EXPECT_TRUE(same_storage(on_threads(3, strided), alone));
  }
}

TEST(Compensation, MatchesTheTextbookUnderTheSameScales) {
  RandomData random;
  const Tensor x = random.normal({40, 150});
  const Tensor moments = correlated_moments(random, 150);
  for (const auto& [format, lowest, highest] : {std::tuple{"int4", -8, 7}, {"int8", -127, 127}}) {
    const Tensor q = quantize(x, format, {.input_moments = moments});
    const Tensor want = textbook_gptq(x, moments, reshape(*q.scales(), {40, 1}), lowest, highest);
    // A value at a tie may round the other way in float32, and the rest of its row follows.
    EXPECT_GE(sum(max(abs(q - want), 1) < 1e-5).item<Index>(), 36) << format;
  }
}

TEST(Compensation, ScalesChosenOnTheWayBeatFixedOnesInTheSameOrder) {
  RandomData random;
  const Tensor x = random.normal({40, 160});
  const Tensor moments = correlated_moments(random, 160);
  const Tensor blocks = reshape(x, {40, 5, 32});
  const Tensor peaks = where(max(blocks, 2) > -min(blocks, 2), max(blocks, 2), min(blocks, 2));
  for (const auto& [format, half] : {std::pair{"q4_0", 8}, {"q5_0", 16}}) {
    const Tensor want =
        textbook_gptq(x, moments, repeat(peaks / -half, 32, 1), -half, half - 1, 32);
    EXPECT_LT(output_error(quantize(x, format, {.input_moments = moments}), x, moments),
              0.9 * output_error(want, x, moments))
        << format;
  }
}

TEST(Search, GivesTheLargestNvfp4BlockRoomToPutItsPeakOnFour) {
  const Tensor x = tile(from_values({4, 3, -3, 1.5}, {4}), {4});
  EXPECT_FALSE(within_abs(quantize(x, "nvfp4"), x, 0.3));
  EXPECT_TRUE(within_rel(quantize(x, "nvfp4", {.search = true}), x, 0.05));
}

TEST(Search, LeavesABlockThatIsNotFiniteAsItIs) {
  const Tensor x = with_element(RandomData().normal({2, 32}), 3, NAN);
  for (const Format format : {"mxfp4", "fp8_block"}) {
    EXPECT_TRUE(same_bits(quantize(x, format, {.search = true}).codes()[0],
                          quantize(x, format).codes()[0]));
  }
}

NYBBLE_TARGET_SUITE(FittingOnDevices);

TEST_P(FittingOnDevices, TheResultIsWhereTheValuesAre) {
  RandomData random;
  const Tensor x = random.normal({3, 64});
  const Tensor moments = correlated_moments(random, 64);
  for (const Format format : {"q4_0", "nvfp4"}) {
    const Tensor q = quantize(x, format, {.input_moments = moments});
    EXPECT_EQ(q.device(), x.device());
    EXPECT_TRUE(
        same_storage(q, quantize(x.to(Device()), format, {.input_moments = moments.to(Device())})));
    EXPECT_TRUE(same_storage(quantize(x, format, {.search = true}),
                             quantize(x.to(Device()), format, {.search = true})));
  }
}

TEST(Compensation, NamesWhatIsWrongWithItsInput) {
  const Tensor x = RandomData().normal({2, 32});
  const Tensor unit = eye(32);
  const auto with = [&](const Tensor& h) { return quantize(x, "q4_0", {.input_moments = h}); };
  EXPECT_ERROR(with(eye(31)), ShapeError, "expected [32, 32]");
  EXPECT_ERROR(with(ones({32})), ShapeError, "[32]");
  EXPECT_ERROR(with(with_element(unit, 1, NAN)), ValueError, "not finite");
  EXPECT_ERROR(with(with_element(unit, 33, -1)), ValueError, "-1 on its diagonal, at 1");
  EXPECT_ERROR(with(100 - 99 * unit), ValueError, "semidefinite");
  // Indefinite, but within reach of more damping.
  EXPECT_TRUE(within_l2(with(1.5 - 0.5 * unit), x, 0.3));
  EXPECT_ERROR(quantize(with_element(x, 0, NAN), "mxfp4", {.input_moments = unit}), FormatError,
               "NaN");
  EXPECT_ERROR(quantize(x, "palette4", {.input_moments = unit}), FormatError, "'input_moments'");
  EXPECT_ERROR(quantize(x, "q4_0", {.importance = x * x, .input_moments = unit}), FormatError,
               "place of importance");
  EXPECT_ERROR(quantize(x, "nvfp4", {.stochastic = true, .input_moments = unit}), FormatError,
               "stochastic");
  EXPECT_ERROR(quantize(x, "fp8_e4m3", {.multiplier = 2, .search = true}), FormatError,
               "multiplier");
  EXPECT_ERROR(quantize(x, "int8", {.refine = true, .search = true}), FormatError, "refine");
  EXPECT_ERROR(quantize(x, "mxfp4", {.columnwise = true, .search = true}), FormatError,
               "columnwise");
}

}  // namespace
}  // namespace nybble::testing
