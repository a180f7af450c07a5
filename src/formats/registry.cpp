#include <array>
#include <ostream>

#include "core/ascii.h"
#include "core/message.h"
#include "formats/codecs.h"
#include "nybble/error.h"

namespace nybble {
namespace {

const auto& registry() {
  static const std::array kFormats = {
      FormatSpec{.name = "int8",
                 .description = "8-bit integers, one float32 scale a row",
                 .block_size = 0,
                 .block_bytes = 1,
                 .codec = kInt8Codec},
      FormatSpec{.name = "q4_0",
                 .description = "GGUF: 4-bit integers, one float16 scale for 32",
                 .block_size = 32,
                 .block_bytes = 18,
                 .gguf_type = 2,
                 .codec = kQ4Codec},
      FormatSpec{.name = "q8_0",
                 .description = "GGUF: 8-bit integers, one float16 scale for 32",
                 .block_size = 32,
                 .block_bytes = 34,
                 .gguf_type = 8,
                 .codec = kQ8Codec},
  };
  return kFormats;
}

const FormatSpec& find_format(std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  for (const FormatSpec& spec : registry()) {
    if (spec.name == wanted) return spec;
  }
  throw FormatError(message("unknown format '", name, "'; expected one of ",
                            join_names(registry(), [](const FormatSpec& f) { return f.name; })));
}

}  // namespace

Format::Format(std::string_view name) : spec_(&find_format(name)) {}

std::string_view Format::name() const { return spec_->name; }
std::string_view Format::description() const { return spec_->description; }
std::int64_t Format::block_size() const { return spec_->block_size; }

double Format::bits_per_value() const {
  return 8.0 * static_cast<double>(spec_->block_bytes) /
         static_cast<double>(std::max<Index>(spec_->block_size, 1));
}

std::vector<Format> formats() { return {registry().begin(), registry().end()}; }

std::ostream& operator<<(std::ostream& out, Format format) { return out << format.name(); }

}  // namespace nybble
