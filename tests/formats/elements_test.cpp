// Every code of every element, against values computed from the definition of its bits.

#include <cmath>
#include <limits>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Definition {
  Element element;
  int exponent_bits;
  int mantissa_bits;
  int finite_codes;  // Of one sign.

  int sign_bit() const { return 1 << (exponent_bits + mantissa_bits); }

  // Also past the finite codes, as if there were no special ones.
  float magnitude(int code) const {
    const int bias = (1 << (exponent_bits - 1)) - 1;
    const int exponent = code >> mantissa_bits;
    const double fraction = std::ldexp(code % (1 << mantissa_bits), -mantissa_bits);
    return std::ldexp(exponent == 0 ? 2 * fraction : 1 + fraction, exponent - bias);
  }
};

constexpr Definition kFloats[] = {
    {Element::kE4M3, 4, 3, 127}, {Element::kE5M2, 5, 2, 124}, {Element::kE2M3, 2, 3, 32},
    {Element::kE3M2, 3, 2, 32},  {Element::kE2M1, 2, 1, 8},
};

Tensor codes_of(const std::vector<float>& values, Element element, bool saturate = true) {
  return encode_elements(tensor(values).to(target_device()), element, saturate);
}

NYBBLE_TARGET_SUITE(Elements);

TEST_P(Elements, EveryCodeHasItsValue) {
  for (const Definition& type : kFloats) {
    const Tensor want = tabulate({2 * type.sign_bit()}, [&](Index code) {
      const int low = code % type.sign_bit();
      const float special = type.element == Element::kE5M2 && low == 124 ? kInfinity : NAN;
      return (code == low ? 1 : -1) * (low < type.finite_codes ? type.magnitude(low) : special);
    });
    EXPECT_TRUE(
        same_bits(decode_elements(counting(want.shape(), 0, DType::kUInt8), type.element), want))
        << type.element;
  }
  const Tensor bytes = counting({256}, 0, DType::kUInt8);
  EXPECT_TRUE(same_bits(decode_elements(bytes, Element::kE8M0), tabulate({256}, [](Index code) {
                          return code == 255 ? NAN : std::ldexp(1.0, code - 127);
                        })));
  EXPECT_TRUE(exact(decode_elements(bytes, Element::kInt8),
                    tabulate({256}, [](Index code) { return code < 128 ? code : code - 256; })));
  EXPECT_TRUE(exact(decode_elements(slice(bytes, 0, 0, 16), Element::kInt4), counting({16}, -8)));
}

TEST_P(Elements, EveryCodeTakesItsValueAndHalfOfEachGap) {
  for (const Definition& type : kFloats) {
    std::vector<float> values;
    std::vector<double> want;
    const auto expect = [&](float value, int code) {
      values.insert(values.end(), {value, -value});
      want.insert(want.end(), {1.0 * code, 1.0 * code + type.sign_bit()});
    };
    const int top = type.finite_codes - 1;
    for (int code = 0; code <= top; ++code) {
      const float tie = (type.magnitude(code) + type.magnitude(code + 1)) / 2;
      expect(type.magnitude(code), code);
      expect(std::nextafter(tie, 0.F), code);
      expect(tie, std::min(code + code % 2, top));
      expect(std::nextafter(tie, kInfinity), std::min(code + 1, top));
    }
    expect(1e-45F, 0);
    expect(3e38F, top);
    expect(kInfinity, top);
    EXPECT_TRUE(exact(codes_of(values, type.element), want)) << type.element;
  }
}

TEST_P(Elements, EveryPowerOfTwoIsTheLeastThatCovers) {
  for (int code = 0; code < 255; ++code) {
    const float power = std::ldexp(1.F, code - 127);
    EXPECT_TRUE(
        exact(codes_of({std::nextafter(power, 0.F), power, std::nextafter(power, kInfinity)},
                       Element::kE8M0),
              {1.0 * code, 1.0 * code, std::min(code + 1.0, 254.0)}));
  }
}

TEST_P(Elements, EveryIntegerRoundsToEven) {
  const Tensor x = counting({1200}, -600) / 4;
  for (const auto& [element, top] :
       {std::pair{Element::kInt8, 127}, std::pair{Element::kInt4, 7}}) {
    EXPECT_TRUE(
        exact(decode_elements(encode_elements(x, element), element), tabulate({1200}, [&](Index i) {
                return std::clamp<double>(std::rint((i - 600) / 4.0), -top - 1, top);
              })));
  }
}

// P-3
TEST_P(Elements, OverflowSaturatesUnlessToldNotTo) {
  const auto cast = [](const std::vector<float>& values, Element element, bool saturate) {
    return decode_elements(codes_of(values, element, saturate), element);
  };
  const std::vector<float> large = {448, 464, 465, 1000, -kInfinity, NAN};
  EXPECT_TRUE(same_bits(cast(large, Element::kE4M3, true),
                        from_values({448, 448, 448, 448, -448, NAN}, {6})));
  EXPECT_TRUE(same_bits(cast(large, Element::kE4M3, false),
                        from_values({448, 448, NAN, NAN, NAN, NAN}, {6})));
  EXPECT_TRUE(same_bits(cast({61439, 61440, -1e9, NAN}, Element::kE5M2, false),
                        from_values({57344, kInfinity, -kInfinity, NAN}, {4})));
  EXPECT_TRUE(exact(cast({6.9F, -6.9F}, Element::kE2M1, false), {6, -6}));
  EXPECT_ERROR(cast({7}, Element::kE2M1, false), FormatError, "7 overflows e2m1");
  EXPECT_TRUE(exact(cast({127.4F, -128.5F}, Element::kInt8, false), {127, -128}));
  EXPECT_ERROR(cast({127.5F}, Element::kInt8, false), FormatError, "overflows int8");
  EXPECT_ERROR(cast({-128.6F}, Element::kInt8, false), FormatError, "overflows int8");
}

TEST_P(Elements, RefuseWhatTheyHaveNoCodeFor) {
  EXPECT_ERROR(codes_of({1, NAN}, Element::kE3M2), FormatError, "NaN; e3m2");
  EXPECT_ERROR(decode_elements(filled({3}, 16, DType::kUInt8), Element::kE2M1), FormatError,
               "code 16");
  EXPECT_ERROR(from_codes("mxfp6_e2m3", {3}, filled({3}, 64, DType::kUInt8),
                          {filled({1}, 127, DType::kUInt8)}),
               FormatError, "code 64");
  EXPECT_EQ(parse_element(" Float8_E4M3FN"), Element::kE4M3);
  EXPECT_ERROR(parse_element("e9m9"), FormatError, "'e9m9'; expected one of");
}

}  // namespace
}  // namespace nybble::testing
