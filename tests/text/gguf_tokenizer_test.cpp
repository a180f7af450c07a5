#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "nybble/tokenizer.h"
#include "support/errors.h"
#include "support/files.h"
#include "text/fixture.h"

namespace nybble::testing {
namespace {

template <class Integer>
std::string bytes_of(Integer value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// GGUF's numbers for the types of values.
std::uint32_t type_of(const Json& value) {
  if (value.is_array()) return 9;
  if (value.is_string()) return 8;
  return value.is_boolean() ? 7 : 5;
}

std::string encoded(const Json& value) {
  if (value.is_boolean()) return bytes_of(value.get<bool>());
  if (value.is_number()) return bytes_of(value.get<std::int32_t>());
  if (value.is_string()) {
    return bytes_of<std::uint64_t>(value.get<std::string>().size()) + value.get<std::string>();
  }
  std::string bytes = bytes_of(type_of(value[0])) + bytes_of<std::uint64_t>(value.size());
  for (const Json& item : value) bytes += encoded(item);
  return bytes;
}

// The base tokenizer as a GGUF file without tensors. `patch` leaves out "tokenizer.ggml.".
Tokenizer load_gguf(std::string_view patch) {
  Json keys = {{"model", "gpt2"}, {"pre", "gpt-2"}};
  const Json& base = recorded().at("base");
  for (const auto& [spelling, id] : base["model"]["vocab"].items()) {
    keys["tokens"][id.get<int>()] = spelling;
    keys["token_type"].push_back(1);
  }
  for (const Json& token : base["added_tokens"]) {
    keys["tokens"].push_back(token["content"]);
    keys["token_type"].push_back(3);
  }
  for (const Json& pair : base["model"]["merges"]) {
    keys["merges"].push_back(pair[0].get<std::string>() + " " + pair[1].get<std::string>());
  }
  keys["bos_token_id"] = id_of("<s>");
  keys["eos_token_id"] = id_of("</s>");
  keys.merge_patch(Json::parse(patch));

  std::string file = "GGUF" + bytes_of<std::uint32_t>(3) + bytes_of<std::uint64_t>(0) +
                     bytes_of<std::uint64_t>(keys.size());
  for (const auto& [key, value] : keys.items()) {
    const std::string name = (key == "chat_template" ? "tokenizer." : "tokenizer.ggml.") + key;
    file += encoded(name) + bytes_of(type_of(value)) + encoded(value);
  }
  const TempFolder folder;
  return Tokenizer::load(folder.write("model.gguf", file));
}

TEST(GgufTokenizer, MatchesTokenizersForEachFamily) {
  for (const std::string family : {"gpt-2", "smollm", "llama-bpe", "qwen2"}) {
    expect_recorded_ids(load_gguf(R"({"pre": ")" + family + "\"}"), family);
  }
  expect_recorded_ids(load_gguf(R"({"add_bos_token": true, "add_eos_token": true})"),
                      "tokens on both sides");
}

TEST(GgufTokenizer, ReadsTheTemplateAndSpecialTokens) {
  const Tokenizer tokenizer =
      load_gguf(R"({"chat_template": "{{ bos_token }}a{{ eos_token }}", "eot_token_id": 5})");
  EXPECT_EQ(tokenizer.apply_chat_template({}), "<s>a</s>");
  EXPECT_EQ(tokenizer.decode(tokenizer.encode_chat({}), {.skip_special = true}), "a");
  EXPECT_THAT(tokenizer.end_tokens(), ::testing::ElementsAre(5, id_of("</s>")));
}

TEST(GgufTokenizer, KnowsUndeclaredEndTokensByTheirText) {
  const Tokenizer tokenizer = load_gguf(R"({
      "tokens": ["a", "aa", "<|im_end|>", "<tool>"], "token_type": [1, 1, 3, 4], "merges": ["a a"],
      "bos_token_id": null, "eos_token_id": null})");
  EXPECT_THAT(tokenizer.end_tokens(), ::testing::ElementsAre(2));
  EXPECT_EQ(tokenizer.decode(tokenizer.encode("<tool><|im_end|>"), {.skip_special = true}),
            "<tool>");
}

TEST(GgufTokenizer, NamesWhatItDoesNotSupport) {
  EXPECT_ERROR(load_gguf(R"({"model": "t5"})"), FormatError,
               "model.gguf: unsupported tokenizer 't5'");
  EXPECT_ERROR(load_gguf(R"({"pre": "falcon"})"), FormatError, "pre-tokenizer 'falcon'");
  EXPECT_ERROR(load_gguf(R"({"pre": null})"), FormatError, "tokenizer.ggml.pre is missing");
  EXPECT_ERROR(load_gguf(R"({"token_type": [1]})"), FormatError, "got 1 token types");
  EXPECT_ERROR(load_gguf(R"({"eos_token_id": 9999})"), FormatError, "eos_token_id is 9999");
}

}  // namespace
}  // namespace nybble::testing
