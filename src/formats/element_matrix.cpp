#include "formats/element_matrix.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/elements.h"
#include "formats/scales.h"

namespace nybble {
namespace {

Numbers numbers_of(Element element) {
  const ElementTraits type = traits_of(element);
  // Other libraries' int8 products take a symmetric range for granted, so -128 stays unused.
  if (element == Element::kInt8) return {{-type.largest, type.largest}};
  if (element == Element::kInt4) return {gguf::signed_grid(type.bits)};
  return {{-type.largest, type.largest},
          type.mantissa_bits,
          std::ldexp(1.F, 1 - type.bias - type.mantissa_bits)};
}

Numbers scales_of(const Encoding& encoding) {
  if (encoding.family() == Family::kNvfp4) {
    Numbers positive = numbers_of(Element::kE4M3);
    positive.grid.low = positive.least_step;
    return positive;
  }
  const bool are_powers = encoding.family() == Family::kMx || encoding.rule.pow2;
  return {{std::numeric_limits<float>::min(), 0x1p127F}, are_powers ? 0 : kFloatMantissaBits};
}

// A row is a stream of bits from the lowest, in which only a 6-bit code can lie in two bytes.
template <int kBits>
void put_code(std::uint8_t* row, Index column, unsigned code) {
  std::uint8_t* at = row + column * kBits / 8;
  const unsigned shift = column * kBits % 8;
  const unsigned mask = ((1U << kBits) - 1) << shift;
  at[0] = (at[0] & ~mask) | code << shift;
  if (shift + kBits > 8) at[1] = (at[1] & ~(mask >> 8)) | code << shift >> 8;
}

}  // namespace

ElementMatrix::ElementMatrix(const Encoding& encoding, Index rows, Index columns,
                             const Storage& storage)
    : encoding_(encoding),
      rows_(rows),
      columns_(columns),
      storage_(storage),
      spec_{.part_size = encoding.block.columns == 0 ? columns : encoding.block.columns,
            .levels = numbers_of(encoding.element),
            .scales = scales_of(encoding),
            .parts_span_rows = encoding.block.rows != 1} {}

std::byte* ElementMatrix::scale_address(Index row, Index part) const {
  return storage_.scales +
         (encoding_.scale_row(row) * parts() + part) * itemsize(encoding_.scale_dtype());
}

Coefficient ElementMatrix::scale(Index row, Index part) const {
  const std::byte* at = scale_address(row, part);
  if (encoding_.scale_dtype() == DType::kFloat32) return {gguf::load<float>(at)};
  const int code = std::to_integer<int>(*at);
  if (encoding_.family() == Family::kMx) return {decode_element<Element::kE8M0>(code)};
  return {decode_element<Element::kE4M3>(code), *storage_.amax * kAmaxToScale};
}

void ElementMatrix::set_scale(Index row, Index part, float stored) const {
  std::byte* at = scale_address(row, part);
  if (encoding_.scale_dtype() == DType::kFloat32) {
    gguf::store(at, stored);
  } else {
    *at = static_cast<std::byte>(encoding_.family() == Family::kMx
                                     ? encode_element<Element::kE8M0>(stored)
                                     : encode_element<Element::kE4M3>(stored));
  }
}

void ElementMatrix::set_levels(Index row, Index first_column, std::span<const float> levels) const {
  auto* codes =
      reinterpret_cast<std::uint8_t*>(storage_.codes) + row * encoding_.row_bytes(columns_);
  visit_element(encoding_.element, [&]<Element kElement>() {
    for (Index i = 0; i < std::ssize(levels); ++i) {
      put_code<traits_of(kElement).bits>(codes, first_column + i,
                                         encode_element<kElement>(levels[i]));
    }
  });
}

void ElementMatrix::make_headroom() const {
  if (encoding_.family() != Family::kNvfp4) return;
  if (std::isinf(2 * *storage_.amax * spec_.scales.grid.high)) return;
  const std::span scales(reinterpret_cast<std::uint8_t*>(storage_.scales), rows_ * parts());
  const auto half_of = [](int code) { return decode_element<Element::kE4M3>(code) / 2; };
  const auto halves_exactly = [&](int code) {
    return code == 0 || spec_.scales.nearest(half_of(code)) == half_of(code);
  };
  if (!std::ranges::all_of(scales, halves_exactly)) return;
  for (std::uint8_t& code : scales) code = encode_element<Element::kE4M3>(half_of(code));
  *storage_.amax *= 2;
}

}  // namespace nybble
