#include "core/integers.h"
#include "core/visit_dtype.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

constexpr int kDTypeCount = 12;

TEST(DTypes, PromoteAsPyTorchDoes) {
  // torch.promote_types, with one letter for each dtype in the order of the enum.
  constexpr std::string_view kLetters = "?BbhilegfdFD";
  constexpr std::string_view kTable[] = {"?BbhilegfdFD", "BBhhilegfdFD", "bhbhilegfdFD",
                                         "hhhhilegfdFD", "iiiiilegfdFD", "llllllegfdFD",
                                         "eeeeeeeffdFD", "ggggggfgfdFD", "fffffffffdFD",
                                         "ddddddddddDD", "FFFFFFFFFDFD", "DDDDDDDDDDDD"};
  for (int a = 0; a < kDTypeCount; ++a) {
    for (int b = 0; b < kDTypeCount; ++b) {
      EXPECT_EQ(promote_types(static_cast<DType>(a), static_cast<DType>(b)),
                static_cast<DType>(kLetters.find(kTable[a][b])))
          << static_cast<DType>(a) << " and " << static_cast<DType>(b);
    }
  }
}

TEST(DTypes, NamesSizesAndElementTypesAgree) {
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    EXPECT_EQ(parse_dtype(name(dtype)), dtype);
    visit_dtype(dtype, [&]<class T>() {
      EXPECT_EQ(dtype_of<T>(), dtype);
      EXPECT_EQ(itemsize(dtype), Index{sizeof(T)});
    });
  }
}

TEST(DTypes, EveryByteButZeroIsTheSameTrue) {
  constexpr std::uint8_t kBytes[] = {0, 1, 2, 1};
  const Tensor flags = from_bytes(kBytes, 4, DType::kBool, {4}, Device());
  EXPECT_EQ(argmax(flags).item<Index>(), 1);
  EXPECT_TRUE(exact(argsort(flags), {0, 1, 2, 3}));
  EXPECT_EQ(sum(flags).item<Index>(), 3);
}

TEST(DTypes, ParseShortNamesInAnyCase) {
  EXPECT_EQ(parse_dtype(" BF16 "), DType::kBFloat16);
  EXPECT_EQ(parse_dtype("f16"), DType::kFloat16);
  EXPECT_ERROR(parse_dtype("float8"), DTypeError, "'float8'; expected one of bool");
}

}  // namespace
}  // namespace nybble::testing
