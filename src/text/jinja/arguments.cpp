#include "text/jinja/arguments.h"

namespace nybble::text::jinja {

Items Arguments::bind_all(std::span<const Parameter> parameters) const {
  charge_items((parameters.size() + 1) * (keywords.size() + 1));
  if (positional.size() > parameters.size()) {
    fail("'", callee, "' got ", positional.size(), " arguments; expected at most ",
         parameters.size());
  }
  const auto remaining = parameters.subspan(positional.size());
  for (const auto& [name, value] : keywords) {
    if (std::ranges::find(remaining, name, &Parameter::name) == remaining.end()) {
      fail("'", callee, "' got the unexpected argument '", name, "'");
    }
  }

  Items values = positional;
  for (const Parameter& parameter : remaining) {
    const auto given = std::ranges::find_if(
        keywords, [&](const auto& keyword) { return keyword.first == parameter.name; });
    if (given == keywords.end() && !parameter.fallback) {
      fail("'", callee, "' needs the argument '", parameter.name, "'");
    }
    values.push_back(given == keywords.end() ? *parameter.fallback : given->second);
  }
  return values;
}

}  // namespace nybble::text::jinja
