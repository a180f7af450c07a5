#include "lm/measure/scorer.h"

#include <algorithm>
#include <cmath>

#include "core/message.h"
#include "io/file_error.h"
#include "lm/sequence.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

// Logits are made for this many tokens at a time.
constexpr Index kSlab = 64;

// The first token of `window` to be predicted and scored.
Index first_scored(const Window& window) { return std::ssize(window) / 2 + 1; }

// [tokens, vocabulary], for `states` from `first` to `last`.
Tensor log_probabilities(const Model& model, const Tensor& states, Index first, Index last,
                         Index vocabulary) {
  const Tensor logits = impl_of(model).network->head({}, slice(states, 1, first, last));
  return slice(log_softmax(squeeze(logits, 0)), 1, 0, vocabulary);
}

}  // namespace

Tensor scored_states(const Model& model, const Window& window, std::optional<Index> batch) {
  std::vector<Tensor> parts;
  const std::span<const Token> inputs = std::span(window).first(window.size() - 1);
  Sequence(impl_of(model))
      .append(inputs, batch, std::ssize(window) - first_scored(window),
              [&](const Tensor& states, Index /*done*/) { parts.push_back(states); });
  impl_of(model).check_tokens(std::span(window).last(1));  // It is scored, though not read.
  return concatenate(parts, 1);
}

void check_same_vocabulary(const Model& model, const Model& reference) {
  const Tokenizer& ours = model.tokenizer();
  const Tokenizer& theirs = reference.tokenizer();
  // A file may pad its vocabulary, and a fine-tuned model may rename a few reserved tokens.
  const Index common = std::min(ours.vocabulary_size(), theirs.vocabulary_size());
  Index allowed = common / 100;
  for (Token id = 0; id < common; ++id) {
    const std::string our_text = ours.decode({&id, 1});
    const std::string their_text = theirs.decode({&id, 1});
    if (our_text != their_text && --allowed < 0) {
      throw ValueError(message("the reference has another vocabulary: token ", id, " is '",
                               printable(their_text), "' to it, and '", printable(our_text),
                               "' to the model"));
    }
  }
}

void Scorer::Mean::add(const Tensor& values) {
  for (const double value : values.to_vector<double>()) {
    if (!std::isfinite(value)) throw ValueError("a model's logits are not finite");
    const double step = value - mean_;
    mean_ += step / static_cast<double>(++count_);
    squares_ += step * (value - mean_);
  }
}

double Scorer::Mean::standard_error() const {
  return std::sqrt(squares_ / static_cast<double>(count_) / static_cast<double>(count_ - 1));
}

void Scorer::add(const Window& window, const Tensor& states, const Tensor& reference_states) {
  const NoGrad inference;
  const Index vocabulary =
      std::min(model_.info().vocabulary_size, reference_.value_or(model_).info().vocabulary_size);
  const std::span<const Token> scored = std::span(window).subspan(first_scored(window));
  for (Index first = 0; first < std::ssize(scored); first += kSlab) {
    const Index last = std::min<Index>(first + kSlab, std::ssize(scored));
    const Tensor ours = log_probabilities(model_, states, first, last, vocabulary);
    const Tensor targets =
        tensor(scored.subspan(first, last - first), Shape{last - first, 1}).to(ours.device());
    loss_.add(-take_along_axis(ours, targets));
    if (!reference_) continue;

    const Tensor theirs =
        log_probabilities(*reference_, reference_states, first, last, vocabulary).to(ours.device());
    reference_loss_.add(-take_along_axis(theirs, targets));
    divergence_.add(sum(exp(theirs) * (theirs - ours), -1));
    agreement_.add(equal(argmax(theirs, -1), argmax(ours, -1)).cast(DType::kFloat32));
  }
  ++windows_;
  context_ = std::ssize(window);
}

Evaluation Scorer::result() const {
  const double perplexity = std::exp(loss_.value());
  Evaluation result{.perplexity = perplexity,
                    .perplexity_error = perplexity * loss_.standard_error(),
                    .tokens = loss_.count(),
                    .windows = windows_,
                    .context = context_};
  if (reference_) {
    // Rounding can take a divergence that is all but zero below it.
    result.agreement = {.kl_divergence = std::max(0.0, divergence_.value()),
                        .kl_divergence_error = divergence_.standard_error(),
                        .top1_agreement = agreement_.value(),
                        .reference_perplexity = std::exp(reference_loss_.value())};
  }
  return result;
}

}  // namespace nybble
