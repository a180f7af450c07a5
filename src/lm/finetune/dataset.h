#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lm/finetune/examples.h"

namespace nybble {

/// Examples that go through the model together, padded to the first, which is the longest.
using Group = std::vector<const Example*>;

/// The groups of at most `batch` tokens, or one example, that `examples` make. They do not depend
/// on the number of ranks.
std::vector<Group> groups_of(Group examples, Index batch);

/// The examples to train on and those held out. The seed alone fixes which each step takes.
class Dataset {
 public:
  Dataset(std::vector<Example> examples, double held_out_share, std::uint64_t seed);
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;

  Index size() const { return std::ssize(training_); }
  const Group& held_out() const { return held_out_; }

  /// Each pass over the examples has an order of its own.
  Group for_step(Index step, Index count);

  /// Of every token, and of which are scored.
  std::uint64_t digest() const;

 private:
  std::vector<Example> examples_;
  std::uint64_t seed_;
  Group training_;
  Group held_out_;
  Index epoch_ = -1;
  std::vector<Index> order_;
};

}  // namespace nybble
