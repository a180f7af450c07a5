#include "lm/tiny_model.h"
#include "nybble/ops/shape.h"
#include "support/compare.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

constexpr const char* kPrompt = "The quick brown fox jumps over the lazy dog";
const GenerateOptions kGreedy{.max_tokens = 12, .temperature = 0};

class Sessions : public ::testing::Test {
 protected:
  Generation fresh(std::string_view prompt = kPrompt) const {
    return Session(model).generate(prompt, {}, kGreedy);
  }

  Model model = TinyModel::llama().load();
  Session session{model};
};

TEST_F(Sessions, GreedyTakesTheLargestLogitAndStreamsItsText) {
  std::string streamed;
  const auto on_token = [&](std::string_view text) {
    streamed += text;
    return true;
  };
  const Generation result = session.generate(kPrompt, on_token, kGreedy);
  std::vector<Token> ids = model.tokenizer().encode(kPrompt);
  EXPECT_EQ(result.prompt_tokens, ids);
  EXPECT_EQ(result.stop_reason, StopReason::kMaxTokens);
  ASSERT_EQ(result.tokens.size(), 12U);
  for (const Token token : result.tokens) {
    const auto last = slice(model.logits(ids), 0, std::ssize(ids) - 1, std::ssize(ids));
    const auto logits = last.to_vector<float>();
    EXPECT_EQ(token, std::ranges::max_element(logits) - logits.begin());
    ids.push_back(token);
  }
  EXPECT_EQ(result.text, model.tokenizer().decode(result.tokens));
  EXPECT_EQ(streamed, result.text);
}

TEST_F(Sessions, RunOnlyWhatFollowsASharedStart) {
  const auto tokens_run = [&](const std::string& prompt) {
    Index count = 0;
    GenerateOptions options = kGreedy;
    options.progress = [&](const Progress& progress) {
      count = progress.total;
      return true;
    };
    EXPECT_EQ(session.generate(prompt, {}, options).tokens, fresh(prompt).tokens) << prompt;
    return count;
  };
  const auto length = [&](const char* text) { return std::ssize(model.tokenizer().encode(text)); };
  EXPECT_EQ(tokens_run(kPrompt), length(kPrompt));
  EXPECT_EQ(tokens_run(kPrompt), 1);
  EXPECT_EQ(tokens_run("The quick brown"), 1);
  EXPECT_EQ(tokens_run("The quick, or not"), length(", or not"));
  EXPECT_EQ(tokens_run("Nothing shared"), length("Nothing shared"));
}

// P-27
TEST_F(Sessions, StopAtAnyDeclaredEndToken) {
  const std::vector<Token> want = fresh().tokens;
  TinyModel tiny = TinyModel::llama();
  tiny.config["eos_token_id"] = {479, want[3]};
  const Generation result = Session(tiny.load()).generate(kPrompt, {}, kGreedy);
  EXPECT_EQ(result.stop_reason, StopReason::kEndToken);
  EXPECT_EQ(result.tokens, std::vector(want.begin(), want.begin() + 4));
  EXPECT_EQ(result.text, model.tokenizer().decode(std::span(want).first(3)));
}

TEST_F(Sessions, FillTheContextAndPassOverIdsWithoutText) {
  const GenerateOptions uniform{
      .max_tokens = 9999, .temperature = 1e6, .top_k = 0, .top_p = 1, .seed = 7};
  const Generation result = session.generate(kPrompt, {}, uniform);
  EXPECT_EQ(result.stop_reason, StopReason::kContextFull);
  EXPECT_EQ(std::ssize(session.tokens()), TinyModel::kContext);
  EXPECT_GE(std::ranges::max(result.tokens), model.tokenizer().vocabulary_size());
  EXPECT_EQ(session.generate(kPrompt, {}, uniform).tokens, result.tokens);
}

TEST_F(Sessions, MayGenerateNothing) {
  EXPECT_THAT(session.generate(kPrompt, {}, {.max_tokens = 0}).tokens, ::testing::IsEmpty());
}

TEST_F(Sessions, StayUsableAfterACallbackStopsThem) {
  int calls = 0;
  const Generation cut = session.generate(kPrompt, [&](auto) { return ++calls < 2; }, kGreedy);
  EXPECT_EQ(cut.stop_reason, StopReason::kCancelled);
  EXPECT_EQ(calls, 2);
  const auto fail = [](std::string_view) -> bool { throw std::logic_error("from the caller"); };
  EXPECT_ERROR(session.generate(kPrompt, fail, kGreedy), std::logic_error, "from the caller");
  EXPECT_EQ(session.generate(kPrompt, {}, kGreedy).tokens, fresh().tokens);
}

TEST_F(Sessions, StayAsTheyWereAfterAnError) {
  const std::vector<Token> ids = random_tokens(30);
  const auto start = std::span(ids).first(10);
  const auto rest = std::span(ids).subspan(10);
  session.feed(start);

  std::vector<Token> unknown = random_tokens(20, 1);
  unknown.back() = TinyModel::kVocabulary;
  EXPECT_ERROR(session.feed(unknown, 4), IndexError, "id 480");
  EXPECT_ERROR(session.feed(rest, 4, [](const Progress& p) { return p.done < 8; }), Cancelled,
               "prompt");
  EXPECT_ERROR(session.feed(random_tokens(631)), ShapeError, "641 tokens");
  EXPECT_ERROR(session.feed({}), ShapeError, "no tokens");
  EXPECT_ERROR(session.feed(rest, 0), ValueError, "batch is 0");
  EXPECT_ERROR(session.truncate(11), IndexError, "holds 10");
  EXPECT_ERROR(session.generate(""), ShapeError, "empty");
  EXPECT_ERROR(session.generate(std::string(2000, '\x01')), ShapeError, "context holds 640");
  EXPECT_ERROR(session.generate(kPrompt, {}, {.max_tokens = -1}), ValueError, "max_tokens");
  EXPECT_ERROR(session.generate(kPrompt, {}, {.batch = 0}), ValueError, "batch is 0");

  EXPECT_THAT(session.tokens(), ::testing::ElementsAreArray(start.data(), start.size()));
  EXPECT_TRUE(same_bits(session.feed(rest), Session(model).feed(ids)));
}

TEST_F(Sessions, GiveNoLogitsForNoIds) {
  EXPECT_EQ(model.logits({}).shape(), (Shape{0, TinyModel::kVocabulary}));
}

}  // namespace
}  // namespace nybble::testing
