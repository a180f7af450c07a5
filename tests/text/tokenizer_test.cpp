#include "nybble/tokenizer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ctime>

#include "support/errors.h"
#include "support/files.h"
#include "text/fixture.h"

namespace nybble::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Tokenizer load_pipeline(const std::string& name) {
  return load_tokenizer(recorded().at("pipelines").at(name).at("patch").dump());
}

TEST(Encode, MatchesTokenizers) {
  for (const auto& pipeline : recorded().at("pipelines").items()) {
    expect_recorded_ids(load_pipeline(pipeline.key()), pipeline.key());
  }
}

TEST(Encode, TakesMergesWrittenAsStrings) {
  Json merges;
  for (const Json& pair : recorded().at("base").at("model").at("merges")) {
    merges.push_back(pair[0].get<std::string>() + " " + pair[1].get<std::string>());
  }
  expect_recorded_ids(load_tokenizer(R"({"model": {"merges": )" + merges.dump() + "}}"), "gpt-2");
}

TEST(Encode, AddsSpecialTokensOnlyWhenAsked) {
  EXPECT_THAT(load_pipeline("tokens on both sides").encode("a"), ElementsAre(id_of("a")));
}

TEST(Encode, RefusesTextThatIsNotUtf8) {
  const Tokenizer tokenizer = load_tokenizer();
  for (const char* text :
       {"ab\xFF", "ab\xC3", "ab\xC0\x80", "ab\xED\xA0\x80", "ab\xF4\x90\x80\x80"}) {
    EXPECT_ERROR(tokenizer.encode(text), ValueError, "not UTF-8 at byte 2");
  }
}

TEST(Encode, TakesLinearTimeOnLongRuns) {
  for (const char* pipeline : {"gpt-2", "qwen2"}) {
    const Tokenizer tokenizer = load_pipeline(pipeline);
    for (const char* unit : {"\n", "a", " ", "1", "<s>", "\u0307\u0323"}) {
      std::string text;
      for (int i = 0; i < 200'000; ++i) text += unit;
      const std::clock_t start = std::clock();
      const std::string decoded = tokenizer.decode(tokenizer.encode(text));
      // Linear time is well under a second, and quadratic time is minutes.
      EXPECT_LT(std::clock() - start, 10 * CLOCKS_PER_SEC) << pipeline << ": " << unit;
      // NFC reorders the marks.
      const bool is_ascii = unit[0] != "\u0307"[0];
      EXPECT_TRUE(is_ascii ? decoded == text : decoded.size() == text.size()) << unit;
    }
  }
}

TEST(Decode, RestoresTheText) {
  const Tokenizer tokenizer = load_tokenizer();
  for (const std::string& text : recorded().at("texts").get<std::vector<std::string>>()) {
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
  }
}

TEST(Decode, SkipsSpecialTokensAsTokenizersDoes) {
  const Tokenizer tokenizer = load_pipeline("added tokens");
  const Json& pipeline = recorded().at("pipelines").at("added tokens");
  for (std::size_t i = 0; i < pipeline.at("ids").size(); ++i) {
    EXPECT_EQ(
        tokenizer.decode(pipeline["ids"][i].get<std::vector<Token>>(), {.skip_special = true}),
        pipeline["without_special"][i].get<std::string>());
  }
}

TEST(Decode, KeepsAnAddedTokenThatLooksLikeBytes) {
  const Tokenizer tokenizer = load_tokenizer(R"({"added_tokens": [{"content": "café"}]})");
  EXPECT_EQ(tokenizer.decode(tokenizer.encode("a café")), "a café");
}

TEST(Decode, RefusesAnIdOutsideTheVocabulary) {
  const Tokenizer tokenizer = load_tokenizer();
  EXPECT_EQ(tokenizer.vocabulary_size(), id_of("</s>") + 1);
  EXPECT_ERROR(tokenizer.decode(std::vector{id_of("</s>") + 1}), IndexError, "expected 0 to");
  EXPECT_ERROR(tokenizer.decode(std::vector{-1}), IndexError, "got token id -1");
}

// Streams tokens of one byte each, given by their spellings, and then finishes.
std::vector<std::string> stream(std::initializer_list<const char*> spellings) {
  TextStream text(load_tokenizer());
  std::vector<std::string> pieces;
  for (const char* spelling : spellings) {
    pieces.push_back(text.push(recorded()["base"]["model"]["vocab"].at(spelling).get<Token>()));
  }
  pieces.push_back(text.finish());
  EXPECT_THAT(text.finish(), IsEmpty());
  return pieces;
}

TEST(TextStream, HoldsBackAnUnfinishedCharacter) {
  // F0 9F 99 82.
  EXPECT_THAT(stream({"ð", "Ł", "Ļ", "Ĥ", "a"}), ElementsAre("", "", "", "🙂", "a", ""));
}

TEST(TextStream, ReplacesEachBrokenSequenceOnce) {
  EXPECT_THAT(stream({"ð", "Ł", "a"}), ElementsAre("", "", "\uFFFDa", ""));
  EXPECT_THAT(stream({"Ł", "ÿ"}), ElementsAre("\uFFFD", "\uFFFD", ""));
  EXPECT_THAT(stream({"ð", "Ł", "Ļ"}), ElementsAre("", "", "", "\uFFFD"));
}

TEST(Load, NamesWhatItDoesNotSupport) {
  constexpr struct {
    const char* patch;
    const char* error;
  } kCases[] = {
      {R"({"model": {"type": "Unigram"}})", "tokenizer.json: unsupported model 'Unigram'"},
      {R"({"model": {"dropout": 0.1}})", "'dropout'"},
      {R"({"model": {"end_of_word_suffix": "</w>"}})", "'end_of_word_suffix'"},
      {R"({"model": {"merges": ["a"]}})", "the merge 'a'"},
      {R"({"model": {"merges": [["z", "z"]]}})", "needs 'zz'"},
      {R"({"model": {"vocab": {"a": -1}}})", "token id -1"},
      {R"({"model": {"vocab": {"a": 4000000000}}})", "token id 4000000000"},
      {R"({"model": {"vocab": {"a": 1.5}}})", "whole token id"},
      {R"({"model": null})", "'model' not found"},
      {R"({"normalizer": {"type": "Precompiled"}})", "normalizer 'Precompiled'"},
      {R"({"pre_tokenizer": {"type": "Whitespace"}})", "pre-tokenizer 'Whitespace'"},
      {R"({"decoder": {"type": "Strip", "content": " ", "start": 2, "stop": 0}})", "'Strip'"},
      {R"({"post_processor": {"type": "BertProcessing"}})", "post-processor 'BertProcessing'"},
      {R"({"decoder": {"type": "WordPiece"}})", "decoder 'WordPiece'"},
      {R"({"decoder": null})", "got 0 decoders"},
  };
  for (const auto& c : kCases) EXPECT_ERROR(load_tokenizer(c.patch), FormatError, c.error);
}

TEST(Load, RefusesAPatternThatPcre2WouldReadDifferently) {
  const auto load = [](const std::string& pattern) {
    return load_tokenizer(R"({"pre_tokenizer": {"type": "Split", "behavior": "Isolated",
                              "pattern": {"Regex": ")" +
                          pattern + "\"}}}");
  };
  EXPECT_ERROR(load("[a-z&&b]"), FormatError, "unsupported '&&'");
  EXPECT_ERROR(load("a{1,3}+"), FormatError, "unsupported '}+'");
  EXPECT_ERROR(load(R"(\\h)"), FormatError, "unsupported '\\h'");
  EXPECT_ERROR(load("(*LIMIT_HEAP=999999999)a"), FormatError, "unsupported '(*'");
  EXPECT_ERROR(load("(a"), FormatError, "invalid pattern (a");
}

Json in_sequence(const char* stage, const char* list, const Json& step, std::size_t count) {
  return {{stage, {{"type", "Sequence"}, {list, Json::array_t(count, step)}}}};
}

Json replacing(const char* kind, const std::string& pattern, const std::string& content) {
  return {{"type", "Replace"}, {"pattern", {{kind, pattern}}}, {"content", content}};
}

TEST(Load, RefusesWhatIsPastALimit) {
  const Json byte_level = {{"type", "ByteLevel"}, {"add_prefix_space", false}};
  Json framing = Json::parse(R"({"type": "TemplateProcessing",
                                 "single": [{"SpecialToken": {"id": "s"}}, {"Sequence": {}}]})");
  framing["special_tokens"]["s"]["ids"] = std::vector<int>(257);
  const std::string long_pattern(16'385, 'a');
  const std::pair<Json, const char*> cases[] = {
      {in_sequence("normalizer", "normalizers", {{"type", "NFC"}}, 65),
       "'normalizer' has 65 steps; the limit is 64"},
      {in_sequence("pre_tokenizer", "pretokenizers", byte_level, 65), "'pre_tokenizer' has 65"},
      {in_sequence("decoder", "decoders", {{"type", "Fuse"}}, 65), "'decoder' has 65"},
      {in_sequence("decoder", "decoders", replacing("String", "a", "aa"), 8), "its steps make"},
      {{{"normalizer", replacing("Regex", long_pattern, "")}},
       "a pattern has 16385 bytes; the limit is 16384"},
      {{{"normalizer", replacing("String", long_pattern, "")}}, "a pattern has 16385 bytes"},
      {{{"post_processor", framing}}, "TemplateProcessing puts 257 tokens beside the text"},
      {{{"unused", Json::parse(std::string(200, '[') + std::string(200, ']'))}}, "JSON nested"},
  };
  for (const auto& c : cases) {
    EXPECT_ERROR(load_tokenizer(c.first.dump()), FormatError,
                 std::string("tokenizer.json: ") + c.second);
  }
  const std::string long_token(2049, 'x');
  EXPECT_ERROR(load_tokenizer(R"({"added_tokens": [{"content": ")" + long_token + "\"}]}"),
               FormatError, "has 2049 bytes; the limit is 2048");
  EXPECT_ERROR(load_tokenizer(R"({"model": {"type": ")" + long_token + "\"}}"), FormatError,
               "xx...");
}

TEST(Load, TakesAStringPatternAsLongAsTheLimit) {
  const std::string pattern = "b" + std::string(16'383, 'a');
  const Json patch = {{"normalizer", replacing("String", pattern, "z")}};
  EXPECT_THAT(load_tokenizer(patch.dump()).encode(pattern), ElementsAre(id_of("z")));
}

TEST(Encode, StopsStepsThatRunAway) {
  const Json byte_level = {{"type", "ByteLevel"}, {"add_prefix_space", false}};
  const std::pair<Json, const char*> cases[] = {
      {in_sequence("normalizer", "normalizers", replacing("String", "a", "aa"), 8),
       "its steps make"},
      {in_sequence("pre_tokenizer", "pretokenizers", byte_level, 12), "its steps make"},
      {{{"normalizer", replacing("Regex", R"((a|aa)+\d)", "")}}, "the pattern (a|aa)+"},
  };
  for (const auto& c : cases) {
    const Tokenizer tokenizer = load_tokenizer(c.first.dump());
    EXPECT_ERROR(tokenizer.encode(std::string(40, 'a') + "é!"), FormatError,
                 std::string("tokenizer.json: ") + c.second);
  }
  const Json deep = {{"normalizer", replacing("Regex", R"((a|b)*\z)", "")}};
  EXPECT_ERROR(load_tokenizer(deep.dump()).encode(std::string(1'000'000, 'a')), FormatError,
               "heap limit exceeded");
  // No character grows more than this one.
  EXPECT_NO_THROW(load_tokenizer(R"({"normalizer": {"type": "NFKC"}})").encode("\uFDFA\uFDFA"));
}

TEST(Load, TakesLinearTimeOnManyAddedTokens) {
  constexpr int kCount = 100'000;
  Json description = recorded().at("base");
  description["added_tokens"] = Json::array();
  std::string file = description.dump();
  std::string entries;
  std::string text;
  for (int i = 0; i < kCount; ++i) {
    const std::string content = "<|s_" + std::to_string(i) + "|>";
    entries += (i == 0 ? R"({"content":")" : R"(,{"content":")") + content + "\"}";
    text += content;
  }
  const std::string_view list = R"("added_tokens":[)";
  file.insert(file.find(list) + list.size(), entries);
  const TempFolder folder;
  const std::clock_t start = std::clock();
  const std::vector<Token> ids = Tokenizer::load(folder.write("many.json", file)).encode(text);
  // Linear time is under a second, and quadratic time is over a minute.
  EXPECT_LT(std::clock() - start, 20 * CLOCKS_PER_SEC);
  ASSERT_EQ(std::ssize(ids), kCount);
  EXPECT_EQ(ids.back() - ids.front(), kCount - 1);
}

TEST(Encode, TakesTheLongestAddedTokenThatFits) {
  const Tokenizer tokenizer = load_tokenizer(
      R"({"added_tokens": [{"content": "~a"}, {"content": "~abc"}, {"content": "~abcde"}]})");
  const Token first = tokenizer.encode("~a").at(0);
  EXPECT_THAT(tokenizer.encode("~abcdz"), ElementsAre(first + 1, id_of("d"), id_of("z")));
  EXPECT_THAT(tokenizer.encode("~az~abcde"), ElementsAre(first, id_of("z"), first + 2));
}

TEST(Load, NamesAMissingOrBrokenFile) {
  const TempFolder folder;
  EXPECT_ERROR(Tokenizer::load(folder.path()), IoError, "tokenizer.json");
  EXPECT_ERROR(Tokenizer::load(folder.path() / "absent"), IoError, "absent");
  EXPECT_ERROR(Tokenizer::load(folder.write("cut.json", R"({"model": {)")), FormatError,
               "cut.json");
  EXPECT_ERROR(load_tokenizer("{}", {{"generation_config.json", R"({"eos_token_id": "2"})"}}),
               FormatError, "generation_config.json: expected a whole token id");
  EXPECT_ERROR(load_tokenizer("{}", {{"tokenizer_config.json", R"({"eos_token": "<no>"})"}}),
               FormatError, "tokenizer_config.json: eos_token '<no>'");
}

TEST(Load, TakesAJsonFileWithAByteOrderMark) {
  const TempFolder folder;
  const std::string contents = "\xEF\xBB\xBF" + recorded().at("base").dump() + "\r\n";
  expect_recorded_ids(Tokenizer::load(folder.write("any.json", contents)), "gpt-2");
}

TEST(Load, TakesVocabAndMergesAsWindowsSavesThem) {
  const Json& model = recorded().at("base").at("model");
  std::string merges = "\xEF\xBB\xBF#version: 0.2\r\n";
  for (const Json& pair : model.at("merges")) {
    merges += pair[0].get<std::string>() + " " + pair[1].get<std::string>() + "\r\n";
  }
  const TempFolder folder;
  folder.write("vocab.json", model.at("vocab").dump());
  folder.write("merges.txt", merges + "\r\n");
  folder.write("added_tokens.json", Json{{"<s>", id_of("<s>")}, {"</s>", id_of("</s>")}}.dump());
  expect_recorded_ids(Tokenizer::load(folder.path()), "gpt-2");
  folder.write("config.json", R"({"model_type": "qwen2"})");
  expect_recorded_ids(Tokenizer::load(folder.path()), "qwen2");
  folder.write("config.json", R"({"model_type": "llama"})");
  EXPECT_ERROR(Tokenizer::load(folder.path()), FormatError, "does not say how text is cut");
}

TEST(Load, GathersEndTokensFromEveryFile) {
  EXPECT_THAT(load_tokenizer().end_tokens(), IsEmpty());
  const Tokenizer tokenizer =
      load_tokenizer("{}", {{"tokenizer_config.json", R"({"eos_token": "</s>"})"},
                            {"special_tokens_map.json", R"({"eos_token": {"content": "<s>"}})"},
                            {"generation_config.json", R"({"eos_token_id": [7, 5]})"},
                            {"config.json", R"({"eos_token_id": [3, 7]})"}});
  EXPECT_THAT(tokenizer.end_tokens(), ElementsAre(3, 5, 7, id_of("<s>"), id_of("</s>")));
}

TEST(Load, AddsTokensThatOnlyTheConfigLists) {
  const Tokenizer tokenizer = load_tokenizer(
      "{}",
      {{"tokenizer_config.json", R"({"added_tokens_decoder": {"900": {"content": "<x>"}}})"}});
  EXPECT_THAT(tokenizer.encode("a<x>"), ElementsAre(id_of("a"), 900));
  EXPECT_EQ(tokenizer.decode(std::vector{899, 900}), "<x>");
}

}  // namespace
}  // namespace nybble::testing
