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
      // Name, description, values and bytes in a block, GGUF's type number, codec.
      FormatSpec{"q4_0", "GGUF: 4 bits, a scale for 32", 32, 18, 2, gguf::kQ4_0},
      FormatSpec{"q4_1", "GGUF: 4 bits, a scale and an offset for 32", 32, 20, 3, gguf::kQ4_1},
      FormatSpec{"q5_0", "GGUF: 5 bits, a scale for 32", 32, 22, 6, gguf::kQ5_0},
      FormatSpec{"q5_1", "GGUF: 5 bits, a scale and an offset for 32", 32, 24, 7, gguf::kQ5_1},
      FormatSpec{"q8_0", "GGUF: 8 bits, a scale for 32", 32, 34, 8, gguf::kQ8_0},
      FormatSpec{"q2_k", "GGUF: 2 bits, a 4-bit scale and offset for 16", 256, 84, 10, gguf::kQ2_K},
      FormatSpec{"q3_k", "GGUF: 3 bits, a 6-bit scale for 16", 256, 110, 11, gguf::kQ3_K},
      FormatSpec{"q4_k", "GGUF: 4 bits, a 6-bit scale and offset for 32", 256, 144, 12,
                 gguf::kQ4_K},
      FormatSpec{"q5_k", "GGUF: 5 bits, a 6-bit scale and offset for 32", 256, 176, 13,
                 gguf::kQ5_K},
      FormatSpec{"q6_k", "GGUF: 6 bits, an 8-bit scale for 16", 256, 210, 14, gguf::kQ6_K},
      FormatSpec{"iq4_nl", "GGUF: 4-bit table indices, a scale for 32", 32, 18, 20, gguf::kIq4Nl},
      FormatSpec{"iq4_xs", "GGUF: 4-bit table indices, a 6-bit scale for 32", 256, 136, 23,
                 gguf::kIq4Xs},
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
