#include "core/message.h"

#include <locale>
#include <string>

#include <gtest/gtest.h>

namespace nybble::testing {
namespace {

struct GermanNumbers : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

TEST(Messages, IgnoreTheGlobalLocale) {
  const std::locale before = std::locale::global(std::locale(std::locale(), new GermanNumbers));
  const std::string text = message(4096, " and ", 0.5);
  std::locale::global(before);
  EXPECT_EQ(text, "4096 and 0.5");
}

}  // namespace
}  // namespace nybble::testing
