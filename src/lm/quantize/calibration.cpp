#include "lm/quantize/calibration.h"

#include <algorithm>

#include "core/message.h"
#include "core/progress.h"
#include "lm/model_impl.h"
#include "lm/prompt.h"
#include "lm/sampler.h"
#include "nybble/nybble.h"

namespace nybble {

Index token_count(std::span<const Window> windows) {
  return windows.empty() ? 0 : std::ssize(windows) * std::ssize(windows[0]);
}

std::vector<Window> read_windows(const Outline& model, const TextSource& text,
                                 std::optional<Index> context, std::optional<Index> max_tokens) {
  const Tokenizer tokenizer = Tokenizer::load(model.path);
  const auto& sizes = model.network->sizes();
  std::vector<Window> windows =
      TextWindows(text, tokenizer, window_size(context, sizes.context), max_tokens).all();
  for (const Window& window : windows) {
    check_embedded(window, tokenizer, sizes.vocabulary, model.path.native());
  }
  return windows;
}

std::vector<Window> calibration_windows(const Outline& model, const RoundingOptions& options,
                                        const NoticeCallback& notice) {
  if (!options.calibrate) return {};
  std::vector<Window> windows =
      read_windows(model, *options.calibrate, {}, options.calibration_tokens);
  Index widest = 0;
  for (const StoredWeight& weight : model.weights) widest = std::max(widest, weight.shape.back());
  if (const Index enough = std::max<Index>(4 * widest, 8192); token_count(windows) < enough) {
    notice(message("Warning: the calibration text gives only ", token_count(windows),
                   " tokens, so it will help little. This model needs ", enough, " or more"));
  }
  return windows;
}

std::vector<Window> written_windows(const Outline& model, std::uint64_t seed,
                                    const ProgressCallback& progress) {
  // Side by side, the windows share each reading of the weights.
  constexpr Index kLength = 256;
  constexpr Index kCount = kWrittenTokens / kLength;
  const Model writer =
      Model::load(model.path.native(), {.device = model.device, .progress = progress});
  const Network& network = *impl_of(writer).network;
  const Index length = std::min(kLength, network.sizes().context);
  const Index vocabulary = network.sizes().vocabulary;
  std::vector<KvCache> caches(static_cast<std::size_t>(network.sizes().layers));
  Sampler sampler({.temperature = 1, .top_k = 200, .top_p = 1, .seed = seed});

  // A new paragraph is a start that every model knows.
  std::vector<Window> windows(kCount, writer.tokenizer().encode("\n", {.add_special = true}));
  impl_of(writer).check_tokens(windows[0]);
  const NoGrad inference;
  for (Index position = 0; position + 1 < length; ++position) {
    std::vector<Index> ids(kCount);
    std::ranges::transform(windows, ids.begin(),
                           [&](const Window& ids_so_far) { return ids_so_far[position]; });
    Pass pass = network.pass(position, 1, model.device);
    pass.caches = caches;
    const Tensor states = network.states(pass, tensor(ids, Shape{kCount, 1}).to(model.device), 1);
    if (position + 1 < std::ssize(windows[0])) continue;

    const std::vector<float> logits = network.head(pass, states).to_vector<float>();
    for (Index i = 0; i < kCount; ++i) {
      windows[i].push_back(sampler.sample(std::span(logits).subspan(i * vocabulary, vocabulary)));
    }
    report(progress, {"Writing calibration text", position + 2, length});
  }
  return windows;
}

std::span<const Window> first_windows(std::span<const Window> windows, Index tokens) {
  if (windows.empty()) return windows;
  return windows.first(std::clamp<Index>(tokens / std::ssize(windows[0]), 1, std::ssize(windows)));
}

TrialWindows trial_windows(std::span<const Window> windows) {
  const std::span<const Window> judged =
      first_windows(windows, std::min(TrialWindows::kJudgedTokens, token_count(windows) / 4));
  return {first_windows(windows.subspan(judged.size()), TrialWindows::kFittedTokens), judged};
}

}  // namespace nybble
