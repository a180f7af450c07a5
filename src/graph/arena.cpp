#include "graph/arena.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "nybble/error.h"

namespace nybble {
namespace {

struct Extent {
  Index begin;
  Index end;
  const Lifetime* lifetime;
};

// What has been placed, filed under each span of steps that it lives in, so that a long program is
// not searched whole for every block.
class Placements {
 public:
  explicit Placements(Index steps) : spans_(ceil_div(steps, kSpan)) {}

  /// Takes the lowest gap that is free for all of `lifetime`.
  Extent place(const Lifetime& lifetime) {
    std::vector<Extent> taken;
    for (Index span = lifetime.first / kSpan; span <= lifetime.last / kSpan; ++span) {
      for (const Extent& other : spans_[span]) {
        const Index start = std::max(other.lifetime->first, lifetime.first);
        if (start <= std::min(other.lifetime->last, lifetime.last) && start / kSpan == span)
          taken.push_back(other);
      }
    }
    std::ranges::sort(taken, {}, &Extent::begin);
    const Index bytes = round_up(lifetime.bytes, kArenaAlignment);
    Index offset = 0;
    for (const Extent& other : taken) {
      if (other.begin >= offset + bytes) break;
      offset = std::max(offset, other.end);
    }
    const Extent extent{offset, offset + bytes, &lifetime};
    for (Index span = lifetime.first / kSpan; span <= lifetime.last / kSpan; ++span)
      spans_[span].push_back(extent);
    return extent;
  }

 private:
  static constexpr Index kSpan = 256;

  std::vector<std::vector<Extent>> spans_;
};

using Priority = double (*)(const Lifetime&);

double length_of(const Lifetime& x) { return static_cast<double>(x.last - x.first + 1); }

// The best placement is NP-hard to find. Each of these greedy orders comes close on some programs.
constexpr std::array<Priority, 3> kPriorities = {
    [](const Lifetime& x) { return static_cast<double>(x.bytes); },
    [](const Lifetime& x) { return static_cast<double>(x.bytes) * length_of(x); },
    length_of,
};

ArenaPlan place_by(Priority priority, std::span<const Lifetime> lifetimes, Index steps) {
  std::vector<std::size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t i) { return std::pair(-priority(lifetimes[i]), i); });
  ArenaPlan plan{.offsets = std::vector<Index>(lifetimes.size())};
  Placements placements(steps);
  for (const std::size_t i : order) {
    const Extent extent = placements.place(lifetimes[i]);
    plan.offsets[i] = extent.begin;
    plan.bytes = std::max(plan.bytes, extent.end);
  }
  return plan;
}

Index peak_live_bytes(std::span<const Lifetime> lifetimes, Index steps) {
  std::vector<Index> live(steps + 1);
  for (const Lifetime& x : lifetimes) {
    live[x.first] += x.bytes;
    live[x.last + 1] -= x.bytes;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  return std::ranges::max(live);
}

}  // namespace

ArenaPlan plan_arena(std::span<const Lifetime> lifetimes) {
  Index steps = 0;
  Index total = 0;
  for (const Lifetime& x : lifetimes) {
    steps = std::max(steps, x.last + 1);
    if (__builtin_add_overflow(total, x.bytes + kArenaAlignment, &total))
      throw MemoryError("compile: the graph's values take more bytes than can be addressed");
  }
  const Index peak = peak_live_bytes(lifetimes, steps);
  ArenaPlan best{.bytes = INT64_MAX};
  for (const Priority priority : kPriorities) {
    if (best.bytes - peak <= peak / 100) break;
    ArenaPlan plan = place_by(priority, lifetimes, steps);
    if (plan.bytes < best.bytes) best = std::move(plan);
  }
  best.peak_live_bytes = peak;
  return best;
}

}  // namespace nybble
