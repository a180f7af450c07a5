#pragma once

#include <cstdint>
#include <optional>

#include "nybble/model.h"
#include "nybble/text_source.h"

namespace nybble {

struct EvaluateOptions {
  /// The model whose predictions count as right. It must have the same vocabulary.
  std::optional<Model> against;
  /// Tokens in a window. The default is 512, or the model's context if that is less.
  std::optional<std::int64_t> context;
  /// Reads no more of the text than this.
  std::optional<std::int64_t> max_tokens;
  /// Tokens in a forward pass.
  std::optional<std::int64_t> batch;
  ProgressCallback progress;
};

/// How near a model comes to a reference.
struct Agreement {
  /// KL(reference || model) of the next token's distributions, in nats, averaged over tokens.
  double kl_divergence = 0;
  double kl_divergence_error = 0;
  /// The share of tokens for which both find the same one likeliest.
  double top1_agreement = 0;
  double reference_perplexity = 0;
};

/// Errors are standard errors, with tokens taken as independent.
struct Evaluation {
  double perplexity = 0;
  double perplexity_error = 0;
  std::int64_t tokens = 0;  ///< How many were scored.
  std::int64_t windows = 0;
  std::int64_t context = 0;  ///< Tokens in each window.
  std::optional<Agreement> agreement;
};

/// Measures how well `model` predicts `text`, in memory that does not grow with the text.
///
/// As in llama.cpp, the text is cut into windows that do not overlap, and the second half of each
/// is scored. What is left after the last whole window is not, unless it is all there is.
///
/// @throws IoError or FormatError if the text cannot be read; ValueError if it is too short, the
/// vocabularies differ or an option is out of range; Cancelled.
Evaluation evaluate(const Model& model, const TextSource& text,
                    const EvaluateOptions& options = {});

}  // namespace nybble
