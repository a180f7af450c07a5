#include "lm/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/message.h"

namespace nybble {

Sampler::Sampler(const GenerateOptions& options)
    : temperature_(options.temperature),
      top_k_(static_cast<std::size_t>(options.top_k)),
      top_p_(options.top_p),
      random_(options.seed ? *options.seed : std::random_device{}()) {
  if (!std::isfinite(temperature_) || temperature_ < 0) {
    throw ValueError(message("generate: temperature is ", temperature_, "; expected 0 or more"));
  }
  if (options.top_k < 0)
    throw ValueError(message("generate: top_k is ", options.top_k, "; expected 0 or more"));
  if (std::isnan(top_p_) || top_p_ < 0 || top_p_ > 1) {
    throw ValueError(message("generate: top_p is ", top_p_, "; expected 0 to 1"));
  }
}

void Sampler::select(std::span<const float> logits, std::size_t count) {
  const auto better = [](const Candidate& a, const Candidate& b) {
    return a.logit != b.logit ? a.logit > b.logit : a.id < b.id;
  };
  const auto keep_best = [&] {
    const auto end = candidates_.begin() + static_cast<std::ptrdiff_t>(count);
    std::nth_element(candidates_.begin(), end - 1, candidates_.end(), better);
    candidates_.erase(end, candidates_.end());
  };
  // Once there are enough candidates, nearly every token fails the first comparison.
  candidates_.clear();
  float threshold = -std::numeric_limits<float>::infinity();
  for (std::size_t id = 0; id < logits.size(); ++id) {
    if (logits[id] <= threshold) continue;
    if (!std::isfinite(logits[id])) {
      throw ValueError(message("generate: the logit of token ", id, " is ", logits[id],
                               "; the weights are damaged, or overflow a float16 KV cache"));
    }
    candidates_.push_back({logits[id], static_cast<Token>(id)});
    if (candidates_.size() == 2 * count) {
      keep_best();
      threshold = candidates_.back().logit;
    }
  }
  if (candidates_.empty()) throw ValueError("generate: every logit is minus infinity");
  if (candidates_.size() > count) keep_best();
  std::ranges::sort(candidates_, better);
}

Token Sampler::sample(std::span<const float> logits) {
  const std::size_t all = logits.size();
  select(logits, temperature_ == 0 ? 1 : std::min(top_k_ == 0 ? all : top_k_, all));
  if (candidates_.size() == 1) return candidates_[0].id;

  std::vector<double> cumulative;
  cumulative.reserve(candidates_.size());
  double total = 0;
  for (const Candidate& candidate : candidates_) {
    total += std::exp((double{candidate.logit} - candidates_[0].logit) / temperature_);
    cumulative.push_back(total);
  }
  const auto last = std::ranges::lower_bound(cumulative, top_p_ * total);
  const double uniform = static_cast<double>(random_() >> 11U) * 0x1p-53;
  const auto chosen = std::upper_bound(cumulative.begin(), last, uniform * *last);
  return candidates_[static_cast<std::size_t>(chosen - cumulative.begin())].id;
}

}  // namespace nybble
