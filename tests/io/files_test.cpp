#include <sys/stat.h>

#include <chrono>

#include "io/json_file.h"
#include "io/mapped_file.h"
#include "io/text_reader.h"
#include "nybble/io.h"
#include "support/errors.h"
#include "support/files.h"

namespace nybble::testing {
namespace {

namespace fs = std::filesystem;

TEST(MappedFile, RefusesWhatIsNotAFileWithContents) {
  const TempFolder folder;
  const fs::path pipe = folder.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_ERROR(MappedFile(pipe), IoError, "pipe: is a pipe");
  EXPECT_ERROR(MappedFile(folder.path()), IoError, "is a directory");
  EXPECT_ERROR(MappedFile(folder.path() / "x"), IoError, "x: cannot open: No such file");
  EXPECT_ERROR(MappedFile(folder.write("x", "")), FormatError, "x: the file is empty");
}

TEST(Load, TellsAWrongPathFromAWrongKindOfFile) {
  const TempFolder folder;
  EXPECT_ERROR(load(folder.path() / "x.pt"), IoError, "x.pt: cannot open");
  EXPECT_ERROR(load(folder.write("x.pt", "x")), FormatError, "x.pt: unknown kind of file");
}

TEST(Paths, AreNotCutAtANulCharacter) {
  const TempFolder folder;
  const std::string name = folder.write("x", "{}").string() + '\0' + ".npy";
  constexpr const char* kCause = "x: the path goes on after a NUL character";
  EXPECT_ERROR(load(name), IoError, kCause);
  EXPECT_ERROR(save(name, {}), IoError, kCause);
  EXPECT_ERROR(read_json_object(name), IoError, kCause);
  EXPECT_ERROR(TextReader(fs::path(name)).read(), IoError, kCause);
}

TEST(TextFile, MayBeEmptyOrBeginWithAByteOrderMark) {
  const TempFolder folder;
  EXPECT_EQ(read_text_file(folder.write("x", "")), "");
  EXPECT_EQ(read_text_file(folder.write("x", "\xEF\xBB\xBFtext")), "text");
}

TEST(JsonFile, KeepsKeysAsPythonDoes) {
  const TempFolder folder;
  const fs::path path = folder.write(
      "x.json", R"({"z": 1, "a": [{}, [], {"k": [null, true]}, -1, 0.5], "z": "last"})");
  EXPECT_EQ(read_json_object(path).dump(), R"({"z":"last","a":[{},[],{"k":[null,true]},-1,0.5]})");
}

TEST(JsonFile, ReadsAVocabularyInLinearTime) {
  std::string text = "{";
  for (int i = 0; i < 300'000; ++i) text += "\"token" + std::to_string(i) + "\": 0,";
  text.back() = '}';
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(parse_json_object(text, "x.json").size(), 300'000U);
  // A fraction of a second is usual. A search for each key would take minutes.
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(30));
}

TEST(JsonFile, NamesWhatIsWrong) {
  const struct {
    std::string contents;
    const char* cause;
  } kCases[] = {
      {"", "x.json: not valid JSON"},
      {"{\"a\": 1,\n}", "x.json: not valid JSON: parse error at line 2"},
      {"{} {}", "x.json: not valid JSON"},
      {"{\"\xFF\": 1}", "x.json: line 1 is neither UTF-8 nor UTF-16"},
      {"[1]", "x.json: expected a JSON object, found array"},
      {"\xFF\xFE{", "x.json: line 1 is neither UTF-8 nor UTF-16"},
      {std::string(1'000'000, '['), "x.json: JSON nested over 128 deep"},
  };
  const TempFolder folder;
  for (const auto& c : kCases) {
    EXPECT_ERROR(read_json_object(folder.write("x.json", c.contents)), FormatError, c.cause);
  }
  fs::resize_file(folder.path() / "x.json", std::uintmax_t{1} << 30);
  EXPECT_ERROR(read_json_object(folder.path() / "x.json"), FormatError, "has 1073741824 bytes");
  EXPECT_ERROR(read_json_object(folder.path()), IoError, "is a directory");
}

}  // namespace
}  // namespace nybble::testing
