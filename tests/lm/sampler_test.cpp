#include "lm/sampler.h"

#include <cmath>
#include <numeric>
#include <set>

#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

std::vector<Token> draw(std::span<const float> logits, const GenerateOptions& options, int count) {
  Sampler sampler(options);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = sampler.sample(logits);
  return tokens;
}

TEST(Sampler, DrawsFromTheTemperedAndCutDistribution) {
  constexpr int kDraws = 20000;
  std::vector<float> logits;
  for (const float weight : {1, 4, 0, 2, 3}) logits.push_back(1000 + std::log(weight));
  const struct {
    const char* why;
    GenerateOptions options;
    std::vector<double> weights;
  } kCases[] = {
      {"as given", {.temperature = 1, .top_k = 0, .top_p = 1}, {1, 4, 0, 2, 3}},
      {"squared", {.temperature = 0.5, .top_k = 99, .top_p = 1}, {1, 16, 0, 4, 9}},
      {"the best two", {.temperature = 1, .top_k = 2, .top_p = 1}, {0, 4, 0, 0, 3}},
      {"the fewest that reach p", {.temperature = 1, .top_p = 0.75}, {0, 4, 0, 2, 3}},
      {"p of what top-k left", {.temperature = 1, .top_k = 3, .top_p = 0.75}, {0, 4, 0, 0, 3}},
      {"p of zero", {.temperature = 1, .top_p = 0}, {0, 1, 0, 0, 0}},
      {"greedy", {.temperature = 0}, {0, 1, 0, 0, 0}},
      {"nearly greedy", {.temperature = 1e-320, .top_p = 1}, {0, 1, 0, 0, 0}},
  };
  for (auto [why, options, shares] : kCases) {
    options.seed = 7;
    std::vector<double> got(logits.size());
    for (const Token token : draw(logits, options, kDraws)) ++got.at(token);
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    std::vector<double> four_sigmas;
    for (double& share : shares) {
      four_sigmas.push_back(4 * std::sqrt(kDraws * share * (total - share)) / total);
      share *= kDraws / total;
    }
    EXPECT_TRUE(within(got, shares, four_sigmas)) << why;
  }
}

TEST(Sampler, TopKFindsTheBestAmongManyAndBreaksTiesByLowerId) {
  const auto logits = RandomData().integers({500}, 0, 150).to_vector<float>();
  std::vector<Token> ranked(logits.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, std::greater{}, [&](Token id) { return logits[id]; });
  for (const int k : {1, 2, 7, 20}) {
    const auto tokens = draw(logits, {.temperature = 1e9, .top_k = k, .top_p = 1, .seed = 7}, 500);
    EXPECT_EQ(std::set(tokens.begin(), tokens.end()), std::set(ranked.begin(), ranked.begin() + k));
  }
}

TEST(Sampler, ASeedFixesThePicks) {
  const std::vector<float> flat(32);
  EXPECT_NE(draw(flat, {.seed = 1}, 40), draw(flat, {.seed = 2}, 40));
  EXPECT_NE(draw(flat, {}, 40), draw(flat, {}, 40));
  // The C++ standard fixes the 10000th value of this engine and seed, whose top five bits are 17.
  EXPECT_EQ(draw(flat, {.top_p = 1, .seed = 5489}, 10000).back(), 9981545732273789042U >> 59U);
}

TEST(Sampler, RefusesDamagedLogitsAndOptionsOutOfRange) {
  const auto greedy = [](const std::vector<float>& logits) {
    return Sampler({.temperature = 0}).sample(logits);
  };
  EXPECT_ERROR(greedy({5, 4, 3, NAN}), ValueError, "token 3");
  EXPECT_ERROR(greedy({HUGE_VALF, 0}), ValueError, "token 0");
  EXPECT_ERROR(greedy({-HUGE_VALF}), ValueError, "minus infinity");
  EXPECT_ERROR(Sampler({.temperature = NAN}), ValueError, "temperature");
  EXPECT_ERROR(Sampler({.top_k = -1}), ValueError, "top_k");
  EXPECT_ERROR(Sampler({.top_p = 1.5}), ValueError, "top_p");
}

}  // namespace
}  // namespace nybble::testing
