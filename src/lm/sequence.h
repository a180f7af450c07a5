#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/function_ref.h"
#include "lm/model_impl.h"

namespace nybble {

/// The tokens that have gone through a model, with their KV caches.
class Sequence {
 public:
  /// `model` must outlive this.
  explicit Sequence(const Model::Impl& model);

  const std::vector<Token>& tokens() const { return tokens_; }

  /// @throws ShapeError if `count` tokens do not fit the model's context.
  void check_fits(Index count) const;

  /// @throws ValueError unless `batch` is absent or positive.
  static void check_batch(std::optional<Index> batch);

  /// Runs `ids`, `batch` at a time. After each pass, `on_pass(states, done)` gets the states
  /// [1, n, width] of those among its tokens that are in the last `wanted` of `ids`, and the
  /// number of ids done. On an error the sequence stays as it was.
  void append(std::span<const Token> ids, std::optional<Index> batch, Index wanted,
              FunctionRef<void(const Tensor&, Index)> on_pass);

  /// The logits [1, n, vocabulary] that follow from such states.
  Tensor logits(const Tensor& states) const;

  void truncate(Index size);

 private:
  const Model::Impl* model_;
  std::vector<Token> tokens_;
  std::vector<KvCache> caches_;
};

}  // namespace nybble
