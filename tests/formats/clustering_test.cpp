// The clustering against the textbook dynamic program.

#include "formats/clustering.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

namespace nybble::testing {
namespace {

using Points = std::vector<double>;

// Of a sorted run. Measured from its first value, so that an offset costs no precision.
double run_cost(std::span<const double> run) {
  double mean = 0;
  for (const double value : run) mean += value - run[0];
  mean /= static_cast<double>(run.size());
  double total = 0;
  for (const double value : run) total += (value - run[0] - mean) * (value - run[0] - mean);
  return total;
}

// Element k is the least cost of at most k runs.
Points least_costs(std::span<const double> sorted) {
  const std::size_t n = sorted.size();
  std::vector<Points> least(n + 1, Points(n + 1, std::numeric_limits<double>::infinity()));
  least[0].assign(n + 1, 0);
  for (std::size_t end = 1; end <= n; ++end) {
    for (std::size_t cut = 0; cut < end; ++cut) {
      const double cost = run_cost(sorted.subspan(cut, end - cut));
      for (std::size_t k = 1; k <= n; ++k)
        least[end][k] = std::min(least[end][k], least[cut][k - 1] + cost);
    }
  }
  return least[n];
}

// Also checks that the clusters cover the values, and their means.
double checked_cost(const Points& sorted, const std::vector<Cluster>& clusters) {
  double total = 0;
  auto end = sorted.end();
  for (auto cluster = clusters.rbegin(); cluster != clusters.rend(); ++cluster) {
    const auto begin = std::find(sorted.begin(), end, cluster->lowest);
    if (begin == end) return std::numeric_limits<double>::infinity();
    const double peak = std::max(std::abs(*begin), std::abs(end[-1]));
    EXPECT_NEAR(cluster->mean, std::accumulate(begin, end, 0.0) / (end - begin), 1e-13 * peak);
    total += run_cost({begin, end});
    end = begin;
  }
  EXPECT_EQ(end, sorted.begin());
  return total;
}

// `make` takes the position and a uniform number in [-1, 1).
Points draw(int size, unsigned seed, double (*make)(int, double)) {
  std::mt19937 engine(seed);
  Points values(size);
  for (int i = 0; i < size; ++i) values[i] = make(i, static_cast<double>(engine()) * 0x1p-31 - 1);
  return values;
}

TEST(Clustering, MatchesBruteForceForEveryCount) {
  constexpr struct {
    const char* why;
    double (*make)(int i, double u);
  } kCases[] = {
      {"uniform", [](int, double u) { return u; }},
      {"long tails", [](int, double u) { return std::tan(1.57 * u); }},
      {"constant", [](int, double) { return -2.5; }},
      {"few distinct values, and both zeros", [](int, double u) { return std::round(2 * u); }},
      {"repeated values", [](int, double u) { return std::round(20 * u * u * u); }},
      {"even spacing, where no penalty singles out a count", [](int i, double) { return 1.0 * i; }},
      {"ties blurred by rounding", [](int i, double) { return 0.1 * i; }},
      {"equal groups", [](int i, double) { return 10.0 * (i % 12) + i % 5; }},
      {"large offset", [](int, double u) { return 1e6 + u; }},
      {"spread of a few ulps", [](int, double u) { return 1e15 + 8 * u; }},
      {"tiny", [](int, double u) { return 1e-30 * u; }},
      {"huge", [](int, double u) { return 1e38 * u; }},
      {"high outlier", [](int i, double u) { return i == 3 ? 1e38 : 1e-30 * u; }},
      {"low outlier", [](int i, double u) { return i == 3 ? -1e38 : 1e-30 * u; }},
      {"tight groups far apart", [](int i, double u) { return 1e9 * (i % 3) + 1e-3 * u; }},
      {"every magnitude", [](int, double u) { return std::pow(1e100, u); }},
  };
  for (const auto& c : kCases) {
    for (const int size : {1, 2, 3, 17, 60}) {
      const Points values = draw(size, /*seed=*/size, c.make);
      Points sorted = values;
      std::ranges::sort(sorted);
      Points unique = sorted;
      const Index distinct = std::ranges::unique(unique).begin() - unique.begin();
      const Points least = least_costs(sorted);
      for (Index count = 1; count <= size; ++count) {
        SCOPED_TRACE(::testing::Message() << c.why << ": " << count << " of " << size);
        const std::vector<Cluster> clusters = optimal_clusters(values, count);
        ASSERT_EQ(std::ssize(clusters), std::min(count, distinct));
        EXPECT_LE(checked_cost(sorted, clusters), least[count] * (1 + 1e-9));
      }
    }
  }
}

TEST(Clustering, SplitsALongRampEvenly) {
  const Points ramp = draw(16384, /*seed=*/1, [](int i, double) { return 1e6 + i; });
  const std::vector<Cluster> clusters = optimal_clusters(ramp, 256);
  ASSERT_EQ(clusters.size(), 256U);
  for (int i = 0; i < 256; ++i) EXPECT_EQ(clusters[i].lowest, ramp[64 * i]);
}

TEST(Clustering, IgnoresScaleWhereSquaresOverflowOrVanish) {
  const Points values = draw(200, /*seed=*/1, [](int, double u) { return u; });
  const std::vector<Cluster> want = optimal_clusters(values, 16);
  for (const int exponent : {-1040, -600, 600, 1023}) {
    Points scaled = values;
    for (double& value : scaled) value = std::ldexp(value, exponent);
    const std::vector<Cluster> got = optimal_clusters(scaled, 16);
    ASSERT_EQ(got.size(), want.size());
    for (std::size_t i = 0; i < got.size(); ++i)
      EXPECT_EQ(got[i].lowest, std::ldexp(want[i].lowest, exponent)) << exponent;
  }
}

TEST(Clustering, SpansAGapThatOverflows) {
  constexpr double kMost = std::numeric_limits<double>::max();
  EXPECT_EQ(optimal_clusters(Points{-kMost, kMost}, 1).at(0).mean, 0);
  EXPECT_EQ(optimal_clusters(Points{-kMost, 0.9 * kMost, kMost}, 2).at(1).lowest, 0.9 * kMost);

  // Two crowds are worth keeping apart, even at the price of that gap.
  Points crowds = draw(100, /*seed=*/1, [](int i, double) { return i < 50 ? -kMost : -kMost / 2; });
  crowds.push_back(0.6 * kMost);
  EXPECT_EQ(optimal_clusters(crowds, 2).at(1).lowest, -kMost / 2);
}

TEST(Clustering, NoValuesGiveNoClusters) { EXPECT_TRUE(optimal_clusters({}, 16).empty()); }

}  // namespace
}  // namespace nybble::testing
