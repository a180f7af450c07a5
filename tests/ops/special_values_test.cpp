// Vectorized functions against the C library, over the whole range of each float dtype.

#include <cmath>
#include <limits>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_TARGET_SUITE(SpecialValues);

template <class T>
std::vector<T> whole_range() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {0,
                           0.5,
                           1,
                           1.5,
                           2.5,
                           Limits::denorm_min(),
                           Limits::min(),
                           Limits::max(),
                           Limits::infinity(),
                           Limits::quiet_NaN()};
  for (int i = 0; i < 4000; ++i) {
    const T fraction = static_cast<T>(i) / 4000;
    values.push_back(std::exp2(
        std::lerp(T(Limits::min_exponent - Limits::digits), T(Limits::max_exponent), fraction)));
    values.push_back(fraction * T(1.1) * std::log(Limits::max()));
    values.push_back(fraction * 7);
  }
  for (std::size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  return values;
}

struct Function {
  const char* name;
  Tensor (*ours)(const Tensor&);
  long double (*exact)(long double);
  int ulps;
};

constexpr Function kFunctions[] = {
    {"negative", negative, [](long double x) { return -x; }, 0},
    {"abs", abs, fabsl, 0},
    {"floor", floor, floorl, 0},
    {"ceil", ceil, ceill, 0},
    {"trunc", trunc, truncl, 0},
    {"round", round, rintl, 0},
    {"sign", sign, [](long double x) { return x > 0   ? 1
                                              : x < 0 ? -1
                                                      : std::fabs(x); }, 0},
    {"sqrt", sqrt, sqrtl, 1},
    {"rsqrt", rsqrt, [](long double x) { return 1 / sqrtl(x); }, 2},
    {"exp", exp, expl, 4},
    {"expm1", expm1, expm1l, 4},
    {"log", log, logl, 4},
    {"log1p", log1p, log1pl, 4},
    {"sin", sin, sinl, 4},
    {"cos", cos, cosl, 4},
    {"tanh", tanh, tanhl, 4},
    {"erf", erf, erfl, 4},
    {"sigmoid", sigmoid, [](long double x) { return 1 / (1 + expl(-x)); }, 4},
};

template <class T>
void check_function(const Function& function) {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> x = whole_range<T>();
  const std::vector<T> got = function.ours(tensor(x).to(target_device())).template to_vector<T>();
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto want = static_cast<T>(function.exact(x[i]));
    const T slack = static_cast<T>(function.ulps) *
                    std::max(std::abs(want) * Limits::epsilon(), Limits::denorm_min());
    const bool same =
        got[i] == want && (function.ulps > 0 || std::signbit(got[i]) == std::signbit(want));
    const bool near = function.ulps > 0 && std::isfinite(want) && std::abs(got[i] - want) <= slack;
    ASSERT_TRUE(same || near || (std::isnan(want) && std::isnan(got[i])))
        << function.name << " of " << dtype_of<T>() << " " << x[i] << " is " << got[i] << ", not "
        << want;
  }
}

TEST_P(SpecialValues, FunctionsAreAccurateOverTheWholeRange) {
  for (const Function& function : kFunctions) {
    check_function<float>(function);
    if (target_device().holds(DType::kFloat64)) check_function<double>(function);
  }
}

TEST_P(SpecialValues, NanWinsEveryExtreme) {
  for (const Index position : {0, 7, 8, 300}) {
    const Tensor x = with_element(counting({301}), position, NAN);
    for (const Tensor& y : {max(x), min(x), max(maximum(x, 5)), max(minimum(5, x)),
                            max(clamp(x, 1, 2)), max(relu(x))}) {
      EXPECT_TRUE(std::isnan(y.item<float>())) << position;
    }
  }
}

TEST_P(SpecialValues, IntegersWrapAndNeverTrap) {
  const Tensor lowest = full({1}, std::numeric_limits<Index>::min(), {}, target_device());
  for (const Tensor& y : {-lowest, abs(lowest), floor_divide(lowest, -1), lowest * -1})
    EXPECT_TRUE(same_bits(y, lowest));
  EXPECT_TRUE(exact(rem(lowest, -1), {0}));
  EXPECT_TRUE(exact(left_shift(lowest + 1, 64), {0}));
  EXPECT_TRUE(exact(right_shift(lowest, 99), {-1}));
  EXPECT_TRUE(exact(filled({1}, 300, DType::kInt16) * filled({1}, 300, DType::kInt16), {24464}));
  EXPECT_ERROR(power(arange(3), -1), ValueError, "negative");
}

TEST_P(SpecialValues, NumbersDoNotWrapToFitATensor) {
  const Tensor bytes = from_values({0, 44, 255}, {3}, DType::kUInt8);
  EXPECT_TRUE(exact(bytes == 300, {0, 0, 0}));
  EXPECT_TRUE(exact(bytes > -1, {1, 1, 1}));
  EXPECT_ERROR(bytes + 300, ValueError, "300 does not fit uint8");
  // 70000 is past float16, but the product is not.
  EXPECT_TRUE(exact(filled({1}, 0.5, DType::kFloat16) * 70016, {35008}));
}

}  // namespace
}  // namespace nybble::testing
