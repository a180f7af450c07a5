#include "lm/sequence.h"

#include <algorithm>

#include "core/message.h"
#include "nybble/autodiff.h"

namespace nybble {
namespace {

// Fewer tokens keep the activations in a CPU's caches. A GPU needs more to fill it, and an expert
// sees only its share.
Index default_batch(const Model::Impl& model) {
  return model.device == Device() && !model.network->sizes().has_experts ? 256 : 512;
}

}  // namespace

Sequence::Sequence(const Model::Impl& model) : model_(&model) {
  for (Index i = 0; i < model.network->sizes().layers; ++i) caches_.emplace_back(model.kv);
}

void Sequence::check_fits(Index count) const {
  if (count > model_->info.context_length) {
    throw ShapeError(message("got ", count, " tokens; this model's context holds ",
                             model_->info.context_length));
  }
}

void Sequence::check_batch(std::optional<Index> batch) {
  if (batch && *batch < 1) throw ValueError(message("batch is ", *batch, "; expected 1 or more"));
}

void Sequence::append(std::span<const Token> ids, std::optional<Index> batch, Index wanted,
                      FunctionRef<void(const Tensor&, Index)> on_pass) {
  check_batch(batch);
  const Index most = batch.value_or(default_batch(*model_));
  const Index start = std::ssize(tokens_);
  const Index total = std::ssize(ids);
  check_fits(start + total);
  model_->check_tokens(ids);
  for (KvCache& cache : caches_) cache.reserve(start + total);

  const NoGrad inference;
  try {
    for (Index done = 0; done < total;) {
      const Index count = std::min(most, total - done);
      Pass pass = model_->network->pass(start + done, count, model_->device);
      pass.caches = caches_;
      pass.interceptor = model_->adapter.get();
      // As int64 they need no cast, so a device can check them against the copy it was sent.
      const Tensor batch_ids =
          tensor(ids.subspan(done, count), Shape{1, count}).cast(DType::kInt64).to(model_->device);
      done += count;
      const Index kept = std::clamp<Index>(done - (total - wanted), 0, count);
      on_pass(model_->network->states(pass, batch_ids, kept), done);
    }
    const std::vector<Token> added(ids.begin(), ids.end());  // `ids` may be our own tokens.
    tokens_.insert(tokens_.end(), added.begin(), added.end());
  } catch (...) {
    truncate(start);
    throw;
  }
}

Tensor Sequence::logits(const Tensor& states) const {
  const NoGrad inference;
  return model_->network->head({}, states);
}

void Sequence::truncate(Index size) {
  if (size < 0 || size > std::ssize(tokens_)) {
    throw IndexError(
        message("truncate: got ", size, "; the session holds ", tokens_.size(), " tokens"));
  }
  tokens_.resize(static_cast<std::size_t>(size));
  for (KvCache& cache : caches_) cache.truncate(size);
}

}  // namespace nybble
