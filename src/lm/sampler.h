#pragma once

#include <random>
#include <span>
#include <vector>

#include "nybble/model.h"

namespace nybble {

/// Picks tokens from logits. A seed gives the same picks with any standard library.
class Sampler {
 public:
  /// @throws ValueError for an option out of range.
  explicit Sampler(const GenerateOptions& options);

  /// Applies the repetition penalty, once for each id in the window at the end of `history`.
  void penalize(std::span<float> logits, std::span<const Token> history) const;

  /// @throws ValueError if a logit is NaN, or none is finite.
  Token sample(std::span<const float> logits);

 private:
  struct Candidate {
    float logit;
    Token id;
  };

  /// Fills `candidates_` with the `count` likeliest tokens, best first.
  void select(std::span<const float> logits, std::size_t count);

  double temperature_;
  std::size_t top_k_;
  double top_p_;
  double min_p_;
  double repeat_penalty_;
  std::size_t repeat_window_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
};

}  // namespace nybble
