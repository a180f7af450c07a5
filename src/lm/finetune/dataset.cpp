#include "lm/finetune/dataset.h"

#include <algorithm>
#include <cmath>

#include "lm/finetune/digest.h"
#include "nybble/random.h"

namespace nybble {
namespace {

std::vector<Index> shuffled(Index count, std::uint64_t seed, Index use) {
  Rng rng(mixed(mixed(1, seed), use));
  return permutation(rng, count).to_vector<Index>();
}

}  // namespace

std::vector<Group> groups_of(Group examples, Index batch) {
  std::ranges::stable_sort(examples, std::greater(),
                           [](const Example* example) { return example->tokens.size(); });
  std::vector<Group> groups;
  for (const Example* example : examples) {
    if (groups.empty() ||
        (std::ssize(groups.back()) + 1) * std::ssize(groups.back()[0]->tokens) > batch) {
      groups.emplace_back();
    }
    groups.back().push_back(example);
  }
  return groups;
}

Dataset::Dataset(std::vector<Example> examples, double held_out_share, std::uint64_t seed)
    : examples_(std::move(examples)), seed_(seed) {
  constexpr Index kMostHeldOut = 32;
  const Index count = std::ssize(examples_);
  const auto held = std::min<Index>(
      {std::lround(held_out_share * static_cast<double>(count)), kMostHeldOut, count - 1});
  for (const Index i : shuffled(count, seed, -1)) {
    (std::ssize(held_out_) < held ? held_out_ : training_).push_back(&examples_[i]);
  }
}

Group Dataset::for_step(Index step, Index count) {
  Group result;
  result.reserve(count);
  for (Index i = step * count; i < (step + 1) * count; ++i) {
    if (epoch_ != i / size()) {
      order_ = shuffled(size(), seed_, i / size());
      epoch_ = i / size();
    }
    result.push_back(training_[order_[i % size()]]);
  }
  return result;
}

std::uint64_t Dataset::digest() const {
  std::uint64_t hash = 1;
  for (const Example& example : examples_) {
    hash = mixed(hash, example.tokens.size());
    for (std::size_t i = 0; i < example.tokens.size(); ++i) {
      hash = mixed(hash, 2 * Index{example.tokens[i]} + (example.is_scored[i] ? 1 : 0));
    }
  }
  return hash;
}

}  // namespace nybble
