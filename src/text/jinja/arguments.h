#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/jinja/value.h"

namespace nybble::text::jinja {

struct Parameter {
  std::string_view name;
  std::optional<Value> fallback;  ///< Without one, the argument is required.
};

/// The arguments of one call of a function, method, filter, test or macro.
class Arguments {
 public:
  std::string_view callee;
  Items positional;
  std::vector<std::pair<std::string, Value>> keywords;

  /// One value for each parameter, matched as Python does.
  Items bind_all(std::span<const Parameter> parameters) const;

  /// The same, for `const auto [text, count] = arguments.bind({{"text"}, {"count", -1}})`.
  template <std::size_t N>
  std::array<Value, N> bind(const Parameter (&parameters)[N]) const {
    std::array<Value, N> values;
    std::ranges::move(bind_all(parameters), values.begin());
    return values;
  }

  void expect_none() const { bind_all({}); }
};

}  // namespace nybble::text::jinja
