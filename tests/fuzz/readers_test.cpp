// A fuzzer learns nothing from a reader that refuses everything, or takes everything.

#include "fuzz/readers.h"

#include <gtest/gtest.h>

#include "support/files.h"

namespace nybble::testing {
namespace {

std::string stored(const std::string& name) {
  return read_bytes(data_path("stored/version1/" + name));
}

TEST(FuzzedReaders, TakeAWholeInputAndRefuseOneCutShort) {
  const std::pair<std::string_view, std::string> cases[] = {
      {"data", R"({"text": "a"})"
               "\n"
               R"({"prompt": "a question", "completion": "its answer"})"},
      {"folder", stored("model/config.json") + std::string(kFileSeparator) +
                     stored("model/model.safetensors")},
      {"model", stored("model.gguf")},
      {"template", "{% for turn in messages %}{{ turn.content }}{% endfor %}"},
      {"tensors", stored("tensors.safetensors")},
      {"tokenizer", stored("model/tokenizer.json")},
  };
  for (const auto& [reader, bytes] : cases) {
    EXPECT_TRUE(feed_reader(reader, bytes)) << reader;
    EXPECT_FALSE(feed_reader(reader, bytes.substr(0, bytes.size() / 2))) << reader;
  }
}

}  // namespace
}  // namespace nybble::testing
