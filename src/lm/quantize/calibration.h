#pragma once

#include <span>
#include <vector>

#include "lm/measure/windows.h"
#include "lm/outline.h"
#include "nybble/quantize_model.h"

// The text that a model is calibrated on.
namespace nybble {

Index token_count(std::span<const Window> windows);

/// All the windows of `text`, once `model` is known to embed their tokens.
std::vector<Window> read_windows(const Outline& model, const TextSource& text,
                                 std::optional<Index> context, std::optional<Index> max_tokens);

/// The windows of `options.calibrate`; none if there is none. Warns if they are too few.
std::vector<Window> calibration_windows(const Outline& model, const RoundingOptions& options,
                                        const NoticeCallback& notice);

/// How many tokens `written_windows` gives, at most.
inline constexpr Index kWrittenTokens = 16384;

/// Windows that the model writes itself, to stand in for a text.
std::vector<Window> written_windows(const Outline& model, std::uint64_t seed,
                                    const ProgressCallback& progress);

/// Trying formats takes less text than rounding does, and judges on other text than it fits to.
struct TrialWindows {
  static constexpr Index kFittedTokens = 16384;
  static constexpr Index kJudgedTokens = 4096;

  std::span<const Window> fitted;
  std::span<const Window> judged;
};

TrialWindows trial_windows(std::span<const Window> windows);

/// The first of `windows` that hold `tokens`, or at least one if there is any.
std::span<const Window> first_windows(std::span<const Window> windows, Index tokens);

}  // namespace nybble
