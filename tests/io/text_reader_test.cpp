#include "io/text_reader.h"

#include "support/errors.h"
#include "support/files.h"

namespace nybble::testing {
namespace {

using namespace std::string_literals;

std::string read_all(TextReader reader) {
  std::string text;
  for (std::string piece; !(piece = reader.read()).empty();) text += piece;
  return text;
}

std::string decoded(const std::string& bytes) { return read_all(TextReader::of_bytes(bytes, "t")); }

std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(TextReader, GivesOneTextForEveryWayOfSavingIt) {
  // Odd lengths, so that characters and line ends straddle the pieces.
  const struct {
    const char* why;
    std::string mark, line;
  } cases[] = {
      {"CRLF", "", "aé\xF0\x9F\x99\x82\r\n"},
      {"CR", "", "aé\xF0\x9F\x99\x82\r"},
      {"byte order mark", "\xEF\xBB\xBF", "aé\xF0\x9F\x99\x82\n"},
      {"UTF-16LE", "\xFF\xFE", "a\0\xE9\0\x3D\xD8\x42\xDE\n\0"s},
      {"UTF-16BE", "\xFE\xFF", "\0a\0\xE9\xD8\x3D\xDE\x42\0\r\0\n"s},
      {"UTF-16LE without a mark", "", "a\0\xE9\0\x3D\xD8\x42\xDE\n\0"s},
      {"UTF-16BE without a mark", "", "\0a\0\xE9\xD8\x3D\xDE\x42\0\n"s},
  };
  constexpr int kLines = 70'000;
  for (const auto& c : cases) {
    EXPECT_TRUE(decoded(c.mark + repeated(c.line, kLines)) ==
                repeated("aé\xF0\x9F\x99\x82\n", kLines))
        << c.why;
  }
  EXPECT_EQ(decoded(""), "");
  EXPECT_EQ(decoded("\xEF\xBB\xBF"), "");
  EXPECT_EQ(decoded("\r\r\n\n"), "\n\n\n");
}

TEST(TextReader, NamesTheLineThatIsNotText) {
  EXPECT_ERROR(decoded("one\r\ncaf\xE9 noir"), FormatError, "t: line 2 is neither");
  EXPECT_ERROR(decoded("cut off \xF0\x9F"), FormatError, "line 1");
  EXPECT_ERROR(decoded(repeated("x\n", 99'999) + "ab\0c"s), FormatError, "line 100000");
}

TEST(TextReader, RefusesWhatLiesPastUnicode) {
  EXPECT_EQ(decoded("\xF4\x8F\xBF\xBF"), "\U0010FFFF");
  for (const char* bytes : {"\xF4\x90\x80\x80", "\xF5\x80\x80\x80", "\xF8\x88\x80\x80\x80"}) {
    EXPECT_ERROR(decoded("one\n"s + bytes + "\n"), FormatError, "t: line 2 is neither");
  }
}

TEST(TextReader, NamesAFileThatCannotBeRead) {
  const TempFolder folder;
  EXPECT_EQ(read_all(TextReader(folder.write("a.txt", "a\r\nb"))), "a\nb");
  EXPECT_ERROR(TextReader(folder.path() / "absent.txt"), IoError, "absent.txt: cannot open");
  EXPECT_ERROR(read_all(TextReader(folder.path())), IoError, "Is a directory");
}

}  // namespace
}  // namespace nybble::testing
