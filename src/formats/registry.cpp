#include <algorithm>
#include <array>
#include <ostream>

#include "core/ascii.h"
#include "core/message.h"
#include "core/shapes.h"
#include "formats/elements.h"
#include "formats/encoding.h"
#include "formats/gguf/codec.h"
#include "nybble/error.h"

namespace nybble {
namespace {

FormatSpec palette(std::string_view name, std::string_view description, Index bits) {
  return {name, description, Family::kPalette, Element{}, 64 << bits, {}, bits};
}

FormatSpec blocks(std::string_view name, std::string_view description,
                  const gguf::BlockCodec& codec) {
  return {name, description, Family::kGguf, Element{}, codec.values, {}, 0, &codec};
}

const auto& registry() {
  using enum Element;
  using enum Family;
  constexpr BlockShape kTensor{0, 0};
  constexpr BlockShape kRow{1, 0};
  constexpr EncodeRule kPow2{.pow2 = true};
  constexpr EncodeRule kUp{.scale_rule = ScaleRule::kUp};
  // clang-format off
  static const auto kFormats = std::to_array<FormatSpec>({
      {"fp8_e4m3",    "FP8 E4M3, one scale",                      kFp8, kE4M3, kTensor},
      {"fp8_e5m2",    "FP8 E5M2, one scale",                      kFp8, kE5M2, kTensor},
      {"fp8_block",   "FP8, a scale for 128",                     kFp8, kE4M3, 128, kPow2},
      {"fp8_block2d", "FP8, a scale for 128 by 128",              kFp8, kE4M3, {128, 128}, kPow2},
      {"mxfp8",       "MX: E4M3, a power of two for 32",          kMx, kE4M3, 32, kUp},
      {"mxfp8_e5m2",  "MX: E5M2, a power of two for 32",          kMx, kE5M2, 32, kUp},
      {"mxfp6_e2m3",  "MX: E2M3, a power of two for 32",          kMx, kE2M3, 32},
      {"mxfp6_e3m2",  "MX: E3M2, a power of two for 32",          kMx, kE3M2, 32},
      {"mxfp4",       "MX: E2M1, a power of two for 32",          kMx, kE2M1, 32},
      {"nvfp4",       "NVFP4: E2M1, an E4M3 scale for 16",        kNvfp4, kE2M1, 16},
      {"nvfp4_2d",    "NVFP4: E2M1, an E4M3 scale for 16 by 16",  kNvfp4, kE2M1, {16, 16}},
      {"int8",        "8-bit integers, a scale for each row",     kInteger, kInt8, kRow},
      {"int8_g64",    "8-bit integers, a scale for 64",           kInteger, kInt8, 64},
      {"int8_g128",   "8-bit integers, a scale for 128",          kInteger, kInt8, 128},
      {"int8_g256",   "8-bit integers, a scale for 256",          kInteger, kInt8, 256},
      {"int4",        "4-bit integers, a scale for each row",     kInteger, kInt4, kRow},
      palette("palette4", "4-bit indices, the best palette for 1024", 4),
      palette("palette5", "5-bit indices, the best palette for 2048", 5),
      palette("palette6", "6-bit indices, the best palette for 4096", 6),
      palette("palette7", "7-bit indices, the best palette for 8192", 7),
      palette("palette8", "8-bit indices, the best palette for 16384", 8),
      blocks("q4_0",   "GGUF: 4 bits, a scale for 32",                    gguf::kQ4_0),
      blocks("q4_1",   "GGUF: 4 bits, a scale and an offset for 32",      gguf::kQ4_1),
      blocks("q5_0",   "GGUF: 5 bits, a scale for 32",                    gguf::kQ5_0),
      blocks("q5_1",   "GGUF: 5 bits, a scale and an offset for 32",      gguf::kQ5_1),
      blocks("q8_0",   "GGUF: 8 bits, a scale for 32",                    gguf::kQ8_0),
      blocks("q2_k",   "GGUF: 2 bits, a 4-bit scale and offset for 16",   gguf::kQ2_K),
      blocks("q3_k",   "GGUF: 3 bits, a 6-bit scale for 16",              gguf::kQ3_K),
      blocks("q4_k",   "GGUF: 4 bits, a 6-bit scale and offset for 32",   gguf::kQ4_K),
      blocks("q5_k",   "GGUF: 5 bits, a 6-bit scale and offset for 32",   gguf::kQ5_K),
      blocks("q6_k",   "GGUF: 6 bits, an 8-bit scale for 16",             gguf::kQ6_K),
      blocks("iq4_nl", "GGUF: 4-bit table indices, a scale for 32",       gguf::kIq4Nl),
      blocks("iq4_xs", "GGUF: 4-bit table indices, a 6-bit scale for 32", gguf::kIq4Xs),
  });
  // clang-format on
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

Index bytes_with_scales(const Encoding& encoding, const Shape& shape, DType dtype) {
  const Index codes = encoding.code_bytes(shape, dtype);
  if (!encoding.has_elements()) return codes;
  return codes + element_count(encoding.scale_shape(shape)) * itemsize(encoding.scale_dtype());
}

std::vector<std::string_view> own_options(const FormatSpec& spec) {
  switch (spec.family) {
    case Family::kFp8:
      if (spec.block.rows == 0) return {"pow2", "eps", "multiplier"};
      return {"pow2", "eps", "element", "block"};
    case Family::kMx:
      return {"rule"};
    case Family::kNvfp4:
      return {"hadamard", "stochastic", "seed"};
    case Family::kInteger:
      return {"refine", "block"};
    case Family::kPalette:
      return {"block"};
    default:
      return {};
  }
}

}  // namespace

Format::Format(std::string_view name) : spec_(&find_format(name)) {}

std::string_view Format::name() const { return spec_->name; }
std::string_view Format::description() const { return spec_->description; }
BlockShape Format::block() const { return spec_->block; }
Index Format::row_multiple() const { return spec_->codec != nullptr ? spec_->codec->values : 1; }

double Format::bits_per_value() const {
  if (block().columns == 0) return traits_of(spec_->element).bits;
  const Shape shape{block().rows, block().columns};
  return 8.0 * static_cast<double>(bytes_with_scales(Encoding(*spec_), shape, DType::kFloat32)) /
         static_cast<double>(element_count(shape));
}

Index Format::nbytes(const Shape& shape, DType dtype) const {
  const Encoding encoding(*spec_);
  encoding.check("nbytes", shape);
  return bytes_with_scales(encoding, shape, dtype) +
         (encoding.tensor_scale != TensorScale::kNone ? itemsize(DType::kFloat32) : 0);
}

std::vector<std::string_view> Format::options() const {
  std::vector<std::string_view> names = own_options(*spec_);
  // A palette is already the best for its values, and has no scale to search for.
  if (spec_->family != Family::kPalette) {
    names.insert(names.end(), {"search", "importance", "input_moments"});
  }
  names.emplace_back("columnwise");
  return names;
}

void require_option(std::string_view op, const FormatSpec& format, std::string_view option) {
  const std::vector<std::string_view> options = Format(format).options();
  if (std::ranges::find(options, option) == options.end()) {
    throw FormatError(message(op, ": ", format.name, " has no option '", option, "'; it takes ",
                              join_names(options, std::identity{})));
  }
}

std::vector<Format> formats() { return {registry().begin(), registry().end()}; }

std::ostream& operator<<(std::ostream& out, Format format) { return out << format.name(); }

}  // namespace nybble
