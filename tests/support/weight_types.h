#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/integers.h"
#include "nybble/quantize.h"
#include "support/targets.h"

namespace nybble::testing {

inline std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const Format format : formats()) names.emplace_back(format.name());
  return names;
}

/// Every way to store a weight matrix: the three floats, and each format.
inline std::vector<std::string> weight_types() {
  std::vector<std::string> names = format_names();
  names.insert(names.begin(), {"f32", "f16", "bf16"});
  return names;
}

/// The fixture of tests that run for each target and way to store weights.
class WeightTypeTest : public ::testing::TestWithParam<std::tuple<Target, std::string>> {
 public:
  static std::string name_of(const ::testing::TestParamInfo<ParamType>& info) {
    return std::get<0>(info.param).name() + "_" + std::get<1>(info.param);
  }

 protected:
  static const std::string& type() { return std::get<1>(GetParam()); }
  static bool is_format() { return std::ranges::count(format_names(), type()) > 0; }
  static Format format() { return type(); }

  /// Whether to run the kernel for many rows, which a software driver takes seconds to compile for
  /// each type. It shares its decoders with that for few rows, so one type of each kind will do.
  static bool runs_many_rows() {
    constexpr std::string_view kKinds[] = {"f32", "f16", "int8", "nvfp4", "q4_0", "palette4"};
    return runs_full_sizes() || std::ranges::count(kKinds, type()) > 0;
  }

  static Tensor stored(const Tensor& w) {
    return is_format() ? quantize(w, format()) : w.cast(parse_dtype(type()));
  }

  /// The shortest row of at least `length` values that can be stored.
  static Index fit(Index length) {
    return round_up(length, is_format() ? format().row_multiple() : 1);
  }

 private:
  ScopedTarget use_{std::get<0>(GetParam())};
};

}  // namespace nybble::testing

/// Declares a suite whose TEST_Ps run on every target for each of `types`, which is
/// `format_names()` or `weight_types()`.
// NOLINTBEGIN(bugprone-macro-parentheses): `Suite` is a name, not an expression.
#define NYBBLE_WEIGHT_SUITE(Suite, types)                                             \
  using Suite = ::nybble::testing::WeightTypeTest;                                    \
  INSTANTIATE_TEST_SUITE_P(                                                           \
      , Suite,                                                                        \
      ::testing::Combine(::testing::ValuesIn(::nybble::testing::available_targets()), \
                         ::testing::ValuesIn(types)),                                 \
      ::nybble::testing::WeightTypeTest::name_of)
// NOLINTEND(bugprone-macro-parentheses)
