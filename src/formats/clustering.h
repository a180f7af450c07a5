#pragma once

#include <span>
#include <vector>

#include "core/integers.h"

namespace nybble {

/// The values from `lowest` up to, and without, the next cluster's `lowest`.
struct Cluster {
  double lowest;
  double mean;  ///< The running mean in ascending order, which is ccv's to the last bit.
};

/// One-dimensional k-means, solved exactly: the `count` >= 1 clusters, in ascending order, with the
/// least total squared deviation from their means. Fewer distinct values than that get one each.
///
/// `values` are finite, of any magnitudes. Their order does not matter, and -0 counts as 0.
std::vector<Cluster> optimal_clusters(std::span<const double> values, Index count);

}  // namespace nybble
