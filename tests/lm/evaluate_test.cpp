#include "nybble/evaluate.h"

#include <cmath>
#include <numeric>
#include <random>

#include "lm/measure/windows.h"
#include "lm/tiny_model.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

std::string random_text(std::size_t bytes, const std::vector<std::string>& words) {
  std::mt19937 random(7);
  std::string text;
  while (text.size() < bytes) text += words[random() % words.size()];
  return text;
}

std::string prose(std::size_t bytes) {
  return random_text(bytes, {" the", " quick", "fox", "  ", "\n", "\n\n", ".", " 123", "é", "'s"});
}

std::vector<double> log_probabilities(const Tensor& logits, Index row) {
  const std::vector<double> all = logits.to_vector<double>();
  std::vector<double> result(all.begin() + row * logits.shape(1),
                             all.begin() + (row + 1) * logits.shape(1));
  double total = 0;
  for (const double logit : result) total += std::exp(logit);
  for (double& logit : result) logit -= std::log(total);
  return result;
}

double mean_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double error_of(const std::vector<double>& values) {
  double squares = 0;
  for (const double value : values) squares += std::pow(value - mean_of(values), 2);
  return std::sqrt(squares / static_cast<double>(values.size() * (values.size() - 1)));
}

class Evaluate : public ::testing::Test {
 protected:
  Model reference = TinyModel::llama().load();
  Model model = TinyModel::llama().load({.format = "q4_0"});
};

TEST_F(Evaluate, MatchesFloat64OverTheSecondHalfOfEachWindow) {
  constexpr Index kContext = 150;
  const std::string text = prose(3000);
  const std::vector<Token> ids = model.tokenizer().encode(text);
  std::vector<double> losses;
  std::vector<double> divergences;
  std::vector<double> agreements;
  for (Index start = 0; start < 2 * kContext; start += kContext) {
    const auto window = std::span(ids).subspan(start, kContext);
    const Tensor our_logits = model.logits(window);
    const Tensor their_logits = reference.logits(window);
    for (Index i = kContext / 2; i + 1 < kContext; ++i) {
      const auto ours = log_probabilities(our_logits, i);
      const auto theirs = log_probabilities(their_logits, i);
      losses.push_back(-ours[window[i + 1]]);
      divergences.push_back(
          std::transform_reduce(theirs.begin(), theirs.end(), ours.begin(), 0.0, std::plus(),
                                [](double p, double q) { return std::exp(p) * (p - q); }));
      agreements.push_back(std::ranges::max_element(ours) - ours.begin() ==
                                   std::ranges::max_element(theirs) - theirs.begin()
                               ? 1
                               : 0);
    }
  }

  const Evaluation got = evaluate(
      model, TextSource::string(text),
      {.against = reference, .context = kContext, .max_tokens = 3 * kContext - 1, .batch = 7});
  EXPECT_EQ(got.tokens, std::ssize(losses));
  EXPECT_EQ(got.windows, 2);
  const double perplexity = std::exp(mean_of(losses));
  EXPECT_NEAR(got.perplexity / perplexity, 1, 1e-5);
  EXPECT_NEAR(got.perplexity_error / perplexity, error_of(losses), 1e-5);
  const Agreement agreement = got.agreement.value_or(Agreement{});
  EXPECT_GT(agreement.kl_divergence, 1e-4);
  EXPECT_NEAR(agreement.kl_divergence, mean_of(divergences), 1e-6);
  EXPECT_NEAR(agreement.kl_divergence_error, error_of(divergences), 1e-6);
  EXPECT_NEAR(agreement.top1_agreement, mean_of(agreements), 1e-12);
}

TEST_F(Evaluate, ScoresAShortTextAsOneWindow) {
  const std::string text = prose(200);
  const Evaluation got = evaluate(model, TextSource::string(text), {.against = model});
  EXPECT_EQ(got.context, std::ssize(model.tokenizer().encode(text)));
  EXPECT_EQ(got.windows, 1);
  EXPECT_EQ(got.agreement.value_or(Agreement{1}).kl_divergence, 0);
}

TEST_F(Evaluate, RefusesWhatItCannotScore) {
  const TextSource text = TextSource::string(prose(200));
  EXPECT_ERROR(evaluate(model, TextSource::string("")), ValueError, "has 0 tokens");
  EXPECT_ERROR(evaluate(model, text, {.context = 641}), ValueError, "expected 6 to 640");
  EXPECT_ERROR(evaluate(model, text, {.max_tokens = 2}), ValueError, "max_tokens is 2");
  EXPECT_ERROR(evaluate(model, text, {.progress = [](const Progress&) { return false; }}),
               Cancelled, "Evaluating");
}

TEST_F(Evaluate, ReadsALongTextInPiecesWithTheTokensOfTheWhole) {
  for (const std::string& text : {prose(300'000), random_text(300'000, {"天", "地。", "\n"})}) {
    const std::vector<Token> whole = model.tokenizer().encode(text);
    TextWindows windows(TextSource::string(text), model.tokenizer(), 100, {});
    std::vector<Token> got;
    while (const auto window = windows.next())
      got.insert(got.end(), window->begin(), window->end());
    ASSERT_EQ(got.size(), whole.size() / 100 * 100);
    EXPECT_TRUE(std::ranges::equal(got, std::span(whole).first(got.size())));
  }
}

}  // namespace
}  // namespace nybble::testing
