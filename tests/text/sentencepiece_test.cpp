#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ctime>
#include <locale>

#include "nybble/tokenizer.h"
#include "support/errors.h"
#include "support/files.h"
#include "text/fixture.h"
#include "text/tokenizer_export.h"

namespace nybble::testing {
namespace {

using ::testing::ElementsAre;

constexpr Token kBos = 1, kEos = 2, kFirstByte = 3;
constexpr Token kSpace = 259, kA = 260, kB = 261, kAa = 262, kSpaceA = 263, kTwoSpaces = 264;

// A field of a protocol buffer.
std::string sized(char number, const std::string& bytes) {
  std::string field(1, static_cast<char>(number * 8 + 2));
  std::size_t size = bytes.size();
  for (; size >= 128; size /= 128) field += static_cast<char>(size % 128 + 128);
  return field + static_cast<char>(size) + bytes;
}

std::string model_file() {
  std::string file;
  const auto add = [&](const std::string& spelling, char type, float score = 0) {
    const std::string score_bytes(reinterpret_cast<const char*>(&score), sizeof score);
    file += sized(1, sized(1, spelling) + '\x15' + score_bytes + '\x18' + type);
  };
  add("<unk>", 2);
  add("<s>", 3);
  add("</s>", 3);
  constexpr std::string_view kHex = "0123456789ABCDEF";
  for (int i = 0; i < 256; ++i) add({'<', '0', 'x', kHex[i / 16], kHex[i % 16], '>'}, 6);
  for (const char* character : {"▁", "a", "b"}) add(character, 1, -9);
  add("aa", 1, -2);
  add("▁a", 1, -1);
  add("▁▁", 1, -3);
  // The model is BPE, and runs of spaces are kept.
  return file + sized(2, "\x18\x02") + sized(3, {'\x20', '\0'});
}

Tokenizer load_model(const Files& files = {}, const std::string& model = model_file()) {
  const TempFolder folder;
  folder.write("tokenizer.model", model);
  for (const auto& [name, contents] : files) folder.write(name, contents);
  return Tokenizer::load(folder.path());
}

Tokenizer with_config(const std::string& config) {
  return load_model({{"tokenizer_config.json", config}});
}

TEST(SentencePiece, MergesTheHighestScoreFirstAndFallsBackOnBytes) {
  const Tokenizer tokenizer = load_model();
  EXPECT_THAT(tokenizer.encode("aaaa"), ElementsAre(kSpaceA, kAa, kA));
  EXPECT_THAT(tokenizer.encode("é", {.add_special = true}),
              ElementsAre(kBos, kSpace, kFirstByte + 0xC3, kFirstByte + 0xA9));
  EXPECT_THAT(tokenizer.end_tokens(), ElementsAre(kEos));
}

TEST(SentencePiece, PutsSpacesWhereTheConfigSays) {
  const std::string llama = R"({"tokenizer_class": "LlamaTokenizer")";
  EXPECT_THAT(load_model().encode(" a</s>a"), ElementsAre(kSpace, kSpaceA, kEos, kSpaceA));
  EXPECT_THAT(with_config(llama + "}").encode(" a</s>a"), ElementsAre(kSpaceA, kEos, kA));
  EXPECT_THAT(with_config(llama + R"(, "legacy": true})").encode("a</s>a"),
              ElementsAre(kSpaceA, kEos, kSpaceA));
  EXPECT_THAT(with_config(llama + R"(, "add_prefix_space": false})").encode("a"), ElementsAre(kA));
  EXPECT_THAT(with_config(R"({"add_bos_token": false, "add_eos_token": true})")
                  .encode("a", {.add_special = true}),
              ElementsAre(kSpaceA, kEos));
}

TEST(SentencePiece, DropsOnlyTheSpaceThatStartsAText) {
  const Tokenizer tokenizer = load_model();
  const std::vector<Token> ids = {kBos, kTwoSpaces, kB, kSpaceA};
  EXPECT_EQ(tokenizer.decode(ids), "<s>  b a");
  EXPECT_EQ(tokenizer.decode(ids, {.skip_special = true}), " b a");
  EXPECT_EQ(tokenizer.decode(ids, {.skip_special = true, .continuation = true}), "  b a");
}

// P-27.
TEST(SentencePiece, ChatHasOneFirstToken) {
  const Tokenizer tokenizer = load_model(
      {{"chat_template.json", R"({"chat_template": "{{ bos_token + messages[0].content }}"})"}});
  EXPECT_THAT(tokenizer.encode_chat({{"user", "a"}}), ElementsAre(kBos, kSpaceA));
}

// P-28 (a).
TEST(SentencePiece, StreamsACharacterOfFourByteTokensOnce) {
  TextStream stream(load_model());
  for (const Token byte : {0xF0, 0x9F, 0x99}) EXPECT_EQ(stream.push(kFirstByte + byte), "");
  EXPECT_EQ(stream.push(kFirstByte + 0x82), "🙂");
  EXPECT_EQ(stream.push(kSpaceA), " a");
  EXPECT_EQ(stream.finish(), "");
}

// P-28 (b).
TEST(SentencePiece, TakesLinearTimeOnLongRuns) {
  for (const Tokenizer& tokenizer :
       {load_model(), with_config(R"({"tokenizer_class": "LlamaTokenizer"})")}) {
    for (const char unit : {'\n', 'a', ' '}) {
      const std::string text = "b" + std::string(200'000, unit);
      const std::clock_t start = std::clock();
      EXPECT_TRUE(tokenizer.decode(tokenizer.encode(text)) == text) << unit;
      EXPECT_LT(std::clock() - start, 10 * CLOCKS_PER_SEC) << unit;
    }
  }
}

TEST(SentencePiece, GivesOnlyTheFirstIdOfARepeatedPiece) {
  // Its score is -8, so its merge is added after the first one's.
  const std::string again = sized(1, sized(1, "aa") + std::string("\x15\0\0\0\xC1", 5));
  EXPECT_THAT(load_model({}, model_file() + again).encode("aaa"), ElementsAre(kSpaceA, kAa));
}

TEST(SentencePiece, IsNotExportedWithoutARowForItsUnknownToken) {
  std::string file = model_file();
  file[file.find("\x18\x02") + 1] = 1;  // The first <unk> becomes a normal piece.
  const TempFolder folder;
  folder.write("tokenizer.model", file + sized(1, sized(1, "<unk>") + "\x18\x02"));
  EXPECT_ERROR(text::gguf_tokenizer_metadata(folder.path(), 265), FormatError,
               "has the id 265, but the model has only 265 tokens");
}

TEST(SentencePiece, LoadsInALocaleThatGroupsDigits) {
  struct Grouping : std::numpunct<char> {
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale old = std::locale::global(std::locale(std::locale::classic(), new Grouping));
  std::vector<Token> ids;
  EXPECT_NO_THROW(ids = load_model().encode("a"));
  std::locale::global(old);
  EXPECT_THAT(ids, ElementsAre(kSpaceA));
}

TEST(SentencePiece, NamesABrokenFile) {
  const std::string whole = model_file();
  EXPECT_ERROR(load_model({}, whole.substr(0, whole.size() - 1)), FormatError,
               "tokenizer.model: is cut off");
  EXPECT_ERROR(load_model({}, "IQ== 0\nIg== 1\n"), FormatError, "not a SentencePiece model");
  EXPECT_ERROR(load_model({}, "version https://git-lfs.github.com/spec/v1\n"), FormatError,
               "git lfs pull");
  EXPECT_ERROR(load_model({}, whole + sized(1, sized(1, "\xFF"))), FormatError, "not UTF-8");
  EXPECT_ERROR(load_model({}, whole + sized(1, "\x18\x09")), FormatError, "token type 9");
}

TEST(SentencePiece, RefusesWhatIsPastALimit) {
  const auto with_pieces = [](std::size_t doublings, std::size_t bytes) {
    std::string pieces = sized(1, bytes == 0 ? "" : sized(1, std::string(bytes, 'a')));
    for (std::size_t i = 0; i < doublings; ++i) pieces += pieces;
    return load_model({}, model_file() + pieces);
  };
  EXPECT_ERROR(with_pieces(0, 2049), FormatError, "token 265 has 2049 bytes; the limit is 2048");
  EXPECT_ERROR(with_pieces(8, 2048), FormatError, "tokenizer.model: the squares");
  EXPECT_ERROR(with_pieces(22, 0), FormatError, "has 4194569 tokens; the limit is 4194304");

  const TempFolder folder;
  std::filesystem::resize_file(folder.write("tokenizer.model", ""), (64 << 20) + 1);
  EXPECT_ERROR(Tokenizer::load(folder.path()), FormatError,
               "67108865 bytes; the limit is 67108864");
}

}  // namespace
}  // namespace nybble::testing
