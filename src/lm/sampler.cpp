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
      min_p_(options.min_p),
      repeat_penalty_(options.repeat_penalty),
      repeat_window_(static_cast<std::size_t>(options.repeat_window)),
      random_(options.seed ? *options.seed : std::random_device{}()) {
  const auto require = [](bool holds, std::string_view name, auto value, std::string_view range) {
    if (!holds) throw ValueError(message("generate: ", name, " is ", value, "; expected ", range));
  };
  require(std::isfinite(temperature_) && temperature_ >= 0, "temperature", temperature_,
          "0 or more");
  require(options.top_k >= 0, "top_k", options.top_k, "0 or more");
  require(top_p_ >= 0 && top_p_ <= 1, "top_p", top_p_, "0 to 1");
  require(min_p_ >= 0 && min_p_ <= 1, "min_p", min_p_, "0 to 1");
  require(std::isfinite(repeat_penalty_) && repeat_penalty_ > 0, "repeat_penalty", repeat_penalty_,
          "more than 0");
  require(options.repeat_window >= 0, "repeat_window", options.repeat_window, "0 or more");
}

void Sampler::penalize(std::span<float> logits, std::span<const Token> history) const {
  if (repeat_penalty_ == 1) return;
  if (repeat_window_ > 0) history = history.last(std::min(repeat_window_, history.size()));
  constexpr double kLargest = std::numeric_limits<float>::max();
  std::vector<bool> is_done(logits.size());
  for (const Token id : history) {
    float& logit = logits[id];
    if (is_done[id] || !std::isfinite(logit)) continue;
    is_done[id] = true;
    const double lowered = logit < 0 ? logit * repeat_penalty_ : logit / repeat_penalty_;
    logit = static_cast<float>(std::clamp(lowered, -kLargest, kLargest));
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
  std::ptrdiff_t likely = 0;  // How many pass min-p, as the first always does.
  for (const Candidate& candidate : candidates_) {
    const double weight = std::exp((double{candidate.logit} - candidates_[0].logit) / temperature_);
    if (weight >= min_p_) ++likely;
    total += weight;
    cumulative.push_back(total);
  }
  const auto last = std::min(std::ranges::lower_bound(cumulative, top_p_ * total),
                             cumulative.begin() + likely - 1);
  const double uniform = static_cast<double>(random_() >> 11U) * 0x1p-53;
  const auto chosen = std::upper_bound(cumulative.begin(), last, uniform * *last);
  return candidates_[static_cast<std::size_t>(chosen - cumulative.begin())].id;
}

}  // namespace nybble
