#include "formats/clustering.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

// Optimal clusters are runs of the sorted values. Dynamic programming over the number of runs takes
// a pass for each. Charging a penalty for every run and leaving their number free takes one pass,
// and a few passes find the penalty that gives the number wanted. One exists, because the cost of a
// run obeys the quadrangle inequality, which makes the least cost convex in the number of runs.
namespace nybble {
namespace {

// Ordered as the values are. Negation, unlike flipping bits, keeps a narrow float's low bytes zero.
std::uint64_t sort_key(double value) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63U;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t negative = -(bits >> 63U);
  return kSign + (((bits & ~kSign) ^ negative) - negative);
}

// A radix sort of the bytes that vary: three for bfloat16 values, five for float32.
std::vector<double> sorted(std::span<const double> values) {
  std::vector<double> from(values.begin(), values.end());
  std::vector<double> to(values.size());
  std::uint64_t varying = 0;
  for (const double value : values) varying |= sort_key(value) ^ sort_key(values[0]);
  for (int shift = std::countr_zero(varying); shift < 64 && (varying >> shift) != 0; shift += 8) {
    const auto digit = [shift](double value) { return (sort_key(value) >> shift) & 0xFFU; };
    std::array<Index, 256> places{};
    for (const double value : from) ++places[digit(value)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), Index{0});
    for (const double value : from) to[places[digit(value)]++] = value;
    from.swap(to);
  }
  return from;
}

// Where each run starts, and then where the last one ends.
using Cuts = std::vector<Index>;

Index runs(const Cuts& cuts) { return std::ssize(cuts) - 1; }

Cuts runs_of_equals(std::span<const double> values) {
  Cuts cuts(values.size() + 1);
  Index count = 1;
  for (Index i = 1; i < std::ssize(values); ++i) {
    cuts[count] = i;
    count += values[i] != values[i - 1] ? 1 : 0;
  }
  cuts[count] = std::ssize(values);
  cuts.resize(count + 1);
  return cuts;
}

// (a - b) / divisor, even where a - b overflows.
double difference_over(double a, double b, double divisor) {
  return std::isinf(a - b) ? a / divisor - b / divisor : (a - b) / divisor;
}

// A distinct value.
struct Point {
  double gap;  // From the point before.
  double weight;
};

// Measures in units of the count-th widest gap. Cutting at the wider ones leaves a cost between 1/2
// and values * points^2 / 4, so a gap above `always_cut` can shrink to it and change nothing. No
// square then overflows, and none that matters underflows.
std::vector<Point> rescaled_points(std::span<const double> values, const Cuts& equals,
                                   Index count) {
  const auto value = [&](Index i) { return values[equals[std::max<Index>(i, 0)]]; };
  std::vector<double> gaps(runs(equals));
  for (Index i = 0; i < runs(equals); ++i) gaps[i] = value(i) - value(i - 1);
  std::ranges::nth_element(gaps, gaps.begin() + count - 1, std::greater{});
  const double unit = gaps[count - 1];
  const double always_cut = std::sqrt(values.size()) * static_cast<double>(gaps.size());

  std::vector<Point> points(runs(equals));
  for (Index i = 0; i < runs(equals); ++i) {
    points[i] = {std::min(difference_over(value(i), value(i - 1), unit), always_cut),
                 static_cast<double>(equals[i + 1] - equals[i])};
  }
  return points;
}

// By Welford's method, which is accurate however small the result.
double squared_deviation(std::span<const Point> points, const Cuts& cuts) {
  double total = 0;
  for (Index run = 0; run < runs(cuts); ++run) {
    double weight = points[cuts[run]].weight;
    double above_mean = 0;
    for (Index i = cuts[run] + 1; i < cuts[run + 1]; ++i) {
      const double distance = above_mean + points[i].gap;
      above_mean = distance * (weight / (weight + points[i].weight));
      weight += points[i].weight;
      total += points[i].weight * distance * above_mean;
    }
  }
  return total;
}

// Minimizes squared deviation + penalty * runs. Works in units that make the penalty 1.
class PenalizedSolver {
 public:
  explicit PenalizedSolver(std::span<const Point> points)
      : points_(points), prefixes_(points.size() + 1) {}

  Cuts solve(double penalty) {
    accumulate(1 / std::sqrt(penalty));
    const Index size = std::ssize(points_);
    for (Index done = 0; done < size;) done = extend(done);
    Cuts cuts = {size};
    while (cuts.back() > 0) cuts.push_back(prefixes_[cuts.back()].last_cut);
    std::ranges::reverse(cuts);
    return cuts;
  }

 private:
  // Of the first so many points.
  struct Prefix {
    double weight = 0;
    double sum = 0;
    double squares = 0;
    double cost = 0;
    Index last_cut = 0;
  };

  // A run across a gap of 2 costs more than a cut there, so wider gaps shrink to 2. That keeps
  // outliers out of the sums, whose rounding then stays far below the penalty.
  void accumulate(double scale) {
    double position = 0;
    Prefix total;
    for (std::size_t i = 0; i < points_.size(); ++i) {
      position += std::min(points_[i].gap * scale, 2.0);
      total.weight += points_[i].weight;
      total.sum += points_[i].weight * position;
      total.squares += points_[i].weight * position * position;
      prefixes_[i + 1] = total;
    }
  }

  // Gives the prefix `end` the best last cut of those from `first` to `last`.
  void choose(Index end, Index first, Index last) {
    Prefix& whole = prefixes_[end];
    double least = std::numeric_limits<double>::infinity();
    Index best = first;
    for (Index cut = first; cut <= last; ++cut) {
      const Prefix& head = prefixes_[cut];
      const double sum = whole.sum - head.sum;
      const double cost = head.cost - head.squares - sum * sum / (whole.weight - head.weight);
      best = cost < least ? cut : best;
      least = std::min(least, cost);
    }
    whole.cost = least + whole.squares + 1;
    whole.last_cut = best;
  }

  // Solves the prefixes between two solved ones. The last cut never moves back as a prefix grows.
  void fill(Index low, Index high) {
    const Index first = prefixes_[low].last_cut;
    const Index last = prefixes_[high].last_cut;
    if (first == last || high - low <= 2) {
      for (Index end = low + 1; end < high; ++end) choose(end, first, last);
      return;
    }
    const Index middle = (low + high) / 2;
    choose(middle, first, last);
    fill(low, middle);
    fill(middle, high);
  }

  // Solves one or more prefixes after `done`, and returns the last. A cut after `done` costs at
  // least `limit`, so a prefix that does as well without one is solved.
  Index extend(Index done) {
    const double limit = prefixes_[done].cost + 1;
    const Index size = std::ssize(points_);
    const Index stride = std::max<Index>((done - prefixes_[done].last_cut) / 2, 1);
    for (Index step = stride;; step /= 2) {
      const Index end = std::min(done + step, size);
      choose(end, prefixes_[done].last_cut, done);
      if (step == 1 || prefixes_[end].cost <= limit) {
        fill(done, end);
        return end;
      }
    }
  }

  std::span<const Point> points_;
  std::vector<Prefix> prefixes_;
};

// For a smooth density p the least cost is (integral of p^(1/3))^3 / (12 count^2), and the penalty
// is its slope.
double estimate_penalty(std::span<const Point> points, Index count) {
  const Index slices = 2 * count;
  double integral = 0;
  for (Index slice = 0, i = 0; slice < slices; ++slice) {
    Point total{0, 0};
    for (; i < std::ssize(points) * (slice + 1) / slices; ++i) {
      total.gap += points[i].gap;
      total.weight += points[i].weight;
    }
    integral += std::cbrt(total.weight * total.gap * total.gap);
  }
  const double each = integral / static_cast<double>(count);
  return each * each * each / 6;
}

// Both are optimal under one penalty. Where a run of `many` lies within a run of `few`, they can
// swap tails and stay optimal, and some such place gives any number of runs between theirs.
Cuts splice(const Cuts& few, const Cuts& many, Index count) {
  const Index extra = count - runs(few);
  Index i = 1;
  while (many[i + extra] > few[i]) ++i;
  Cuts cuts(many.begin(), many.begin() + i + extra);
  cuts.insert(cuts.end(), few.begin() + i, few.end());
  return cuts;
}

// Needs 1 < count < points.
Cuts optimal_cuts(std::span<const Point> points, Index count) {
  Cuts few = {0, std::ssize(points)};
  Cuts many(points.size() + 1);
  std::iota(many.begin(), many.end(), 0);

  PenalizedSolver solver(points);
  double penalty = estimate_penalty(points, count);
  bool ends_tie = false;
  while (true) {
    Cuts cuts = solver.solve(penalty);
    const Index found = runs(cuts);
    if (found == count) return cuts;
    if (runs(few) < found && found < runs(many)) {
      (found < count ? few : many) = std::move(cuts);
      // For a smooth density, the runs go as the penalty to the power -1/3.
      const double ratio = static_cast<double>(found) / static_cast<double>(count);
      penalty *= ratio * ratio * ratio;
      ends_tie = false;
    } else if (ends_tie) {
      return splice(few, many, count);
    } else {
      // Under the penalty at which the two ends tie, either something between them is better or
      // both are optimal.
      penalty = (squared_deviation(points, few) - squared_deviation(points, many)) /
                static_cast<double>(runs(many) - runs(few));
      ends_tie = true;
    }
  }
}

double running_mean(std::span<const double> values) {
  double mean = 0;
  double count = 0;
  for (const double value : values) {
    count += 1;
    mean += difference_over(value, mean, count);
  }
  return mean;
}

}  // namespace

std::vector<Cluster> optimal_clusters(std::span<const double> values, Index count) {
  if (values.empty()) return {};
  const std::vector<double> ascending = sorted(values);
  Cuts cuts = runs_of_equals(ascending);
  if (count == 1) {
    cuts = {0, std::ssize(values)};
  } else if (count < runs(cuts)) {
    const Cuts equals = std::move(cuts);
    cuts = optimal_cuts(rescaled_points(ascending, equals, count), count);
    for (Index& cut : cuts) cut = equals[cut];
  }
  std::vector<Cluster> clusters(runs(cuts));
  for (Index i = 0; i < runs(cuts); ++i) {
    const auto run = std::span(ascending).subspan(cuts[i], cuts[i + 1] - cuts[i]);
    clusters[i] = {run.front(), running_mean(run)};
  }
  return clusters;
}

}  // namespace nybble
