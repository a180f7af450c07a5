#include "nybble/quantize_model.h"

#include <random>

#include "lm/load.h"
#include "lm/measure/scorer.h"
#include "lm/quantize/budget.h"
#include "lm/quantize/harm.h"
#include "lm/rounding.h"
#include "lm/tiny_model.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

TextSource prose(unsigned seed) {
  const char* words[] = {" the", " quick", "fox", " and", "\n", ",", ".", " 123", " é", "'s"};
  std::mt19937 random(seed);
  std::string text;
  while (text.size() < 8000) text += words[random() % std::size(words)];
  return TextSource::string(text);
}

TEST(Budget, FindsWhatTryingEveryChoiceDoes) {
  constexpr std::size_t kTensors = 6;
  std::mt19937 random(7);
  std::vector<std::vector<Offer>> offers(kTensors);
  for (std::vector<Offer>& of_tensor : offers) {
    for (const Index least : {10, 30, 50, 70}) {
      of_tensor.push_back(
          {least + static_cast<Index>(random() % 20), static_cast<double>(random() % 1000)});
    }
  }
  const auto total = [&](const auto& choice_of) {
    Offer sum{};
    for (std::size_t i = 0; i < kTensors; ++i) {
      sum.bytes += offers[i][choice_of(i)].bytes;
      sum.harm += offers[i][choice_of(i)].harm;
    }
    return sum;
  };
  for (const Index budget : {180, 250, 333, 1000}) {
    double least = 1e9;
    for (std::size_t digits = 0; digits < 1 << (2 * kTensors); ++digits) {
      const Offer sum = total([&](std::size_t i) { return digits >> (2 * i) & 3; });
      if (sum.bytes <= budget) least = std::min(least, sum.harm);
    }
    const std::vector<std::size_t> chosen = best_within(offers, budget);
    const Offer sum = total([&](std::size_t i) { return chosen[i]; });
    EXPECT_LE(sum.bytes, budget);
    EXPECT_EQ(sum.harm, least);
  }
}

TEST(Harm, ForetellsTheDivergenceOfEachWeightAlone) {
  for (const TinyModel& tiny : {TinyModel::llama(), TinyModel::gpt2()}) {
    const TempFolder folder;
    tiny.write(folder);
    const Outline model(folder.path());
    const std::vector<Window> windows{random_tokens(128, 1), random_tokens(128, 2),
                                      random_tokens(128, 3), random_tokens(128, 4)};
    ByWeight<std::vector<WeightType>> types;
    for (const StoredWeight& weight : model.weights) types[&weight] = {Format("q4_0")};
    const auto harm = estimate_harm(model, types, {.judged = windows, .search = false}, {});

    const ModelOptions exact{.activations = Activations::kFloat, .kv = DType::kFloat32};
    const Model reference = load_model(folder.path(), exact);
    EXPECT_GT(harm.size(), 8);
    for (const auto& [rounded, estimates] : harm) {
      const Model changed = load_model(folder.path(), exact, [&](const StoredWeight& weight) {
        return weight.name() == rounded->name() ? round_weight(weight, Format("q4_0"), false)
                                                : weight.read();
      });
      Scorer scorer(changed, reference);
      for (const Window& window : windows) {
        scorer.add(window, scored_states(changed, window, {}),
                   scored_states(reference, window, {}));
      }
      const double ratio = estimates[0] / scorer.result().agreement->kl_divergence;
      // The weights' divergences differ by a factor of hundreds.
      EXPECT_TRUE(ratio > 1 / 3.0 && ratio < 3) << rounded->name() << ": " << ratio;
    }
  }
}

class QuantizeModel : public ::testing::Test {
 protected:
  double divergence_with(QuantizeModelOptions options) {
    options.overwrite = true;
    const std::filesystem::path path = outputs.path() / "model";
    written = quantize_model(source.path().string(), path, options);
    return evaluate(
               Model::load(path.string(), {.activations = Activations::kFloat}), prose(1),
               {.against = Model::load(source.path().string()), .context = 64, .max_tokens = 512})
        .agreement->kl_divergence;
  }

  TempFolder source;
  TempFolder outputs;
  QuantizedModelInfo written;
};

TEST_F(QuantizeModel, CalibrationLowersTheDivergence) {
  for (const TinyModel& model : {TinyModel::gpt2(), TinyModel::mixtral()}) {
    model.write(source);
    const double plain = divergence_with({.format = "q4_0", .rounding = {.search = false}});
    const double calibrated = divergence_with(
        {.format = "q4_0", .rounding = {.calibrate = prose(2), .calibration_tokens = 1024}});
    EXPECT_LT(calibrated, 0.7 * plain);
    EXPECT_TRUE(std::ranges::any_of(written.notices, [](const std::string& notice) {
      return notice.starts_with("Warning: the calibration text gives only 1024 tokens");
    }));
  }
}

TEST_F(QuantizeModel, ABudgetIsMetAndSpentWell) {
  TinyModel::llama().write(source);
  const RoundingOptions rounding{.calibrate = prose(2), .calibration_tokens = 2048, .pure = true};
  const double uniform = divergence_with({.format = "q5_1", .rounding = rounding});
  const double bits = written.bits_per_weight;
  const double chosen = divergence_with({.bits = bits, .rounding = rounding});
  EXPECT_LE(written.bits_per_weight, bits);
  EXPECT_LT(chosen, uniform);

  const ScopedThreads one(1);
  EXPECT_EQ(divergence_with({.bits = bits, .rounding = rounding}), chosen);
}

TEST_F(QuantizeModel, TheSmallestBudgetThatIsNamedCanBeMet) {
  TinyModel::mixtral().write(source);
  EXPECT_ERROR(divergence_with({.bits = 2}), ValueError, "4.35 bits");
  divergence_with({.bits = 4.35, .rounding = {.calibrate = prose(2), .calibration_tokens = 64}});
  EXPECT_LE(written.bits_per_weight, 4.35);
}

}  // namespace
}  // namespace nybble::testing
