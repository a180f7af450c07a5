#pragma once

#include <memory>
#include <span>

#include "lm/checkpoint.h"
#include "lm/weights.h"
#include "nybble/ops/attention.h"

namespace nybble {

/// The input of one forward pass.
struct Pass {
  Tensor ids;        ///< [1, S]
  Tensor positions;  ///< [S]
  std::span<KvCache> caches;
  Index wanted;  ///< How many of the last tokens need logits.
};

/// An architecture with its weights.
class Network {
 public:
  struct Sizes {
    Index layers;
    Index context;
    Index vocabulary;
  };

  explicit Network(const Sizes& sizes) : sizes_(sizes) {}
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  virtual ~Network() = default;

  const Sizes& sizes() const { return sizes_; }

  /// Appends to the caches, and returns the logits [1, wanted, vocabulary].
  virtual Tensor forward(const Pass& pass) const = 0;

 private:
  Sizes sizes_;
};

std::unique_ptr<Network> load_llama(const Checkpoint& checkpoint, Weights& weights);
std::unique_ptr<Network> load_gpt2(const Checkpoint& checkpoint, Weights& weights);

}  // namespace nybble
