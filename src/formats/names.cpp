// The names of elements and scale rules.

#include <array>
#include <ostream>

#include "core/ascii.h"
#include "core/message.h"
#include "nybble/error.h"
#include "nybble/format.h"

namespace nybble {
namespace {

struct ElementNames {
  std::string_view own;
  std::string_view ml_dtypes;
};

constexpr std::array<ElementNames, 8> kElementNames = {{
    {"e4m3", "float8_e4m3fn"},
    {"e5m2", "float8_e5m2"},
    {"e2m3", "float6_e2m3fn"},
    {"e3m2", "float6_e3m2fn"},
    {"e2m1", "float4_e2m1fn"},
    {"e8m0", "float8_e8m0fnu"},
    {"int8", "int8"},
    {"int4", "int4"},
}};

}  // namespace

std::string_view name(Element element) {
  return kElementNames[static_cast<std::size_t>(element)].own;
}

Element parse_element(std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  for (std::size_t i = 0; i < kElementNames.size(); ++i) {
    if (wanted == kElementNames[i].own || wanted == kElementNames[i].ml_dtypes) {
      return static_cast<Element>(i);
    }
  }
  throw FormatError(message("unknown element '", name, "'; expected one of ",
                            join_names(kElementNames, [](ElementNames e) { return e.own; })));
}

std::string_view name(ScaleRule rule) { return rule == ScaleRule::kFloor ? "floor" : "up"; }

ScaleRule parse_scale_rule(std::string_view name) {
  for (const ScaleRule rule : {ScaleRule::kFloor, ScaleRule::kUp}) {
    if (to_lower(trim(name)) == nybble::name(rule)) return rule;
  }
  throw FormatError(message("unknown scale rule '", name, "'; expected floor or up"));
}

std::ostream& operator<<(std::ostream& out, Element element) { return out << name(element); }

std::ostream& operator<<(std::ostream& out, BlockShape block) {
  return out << block.rows << 'x' << block.columns;
}

}  // namespace nybble
