#pragma once

#include <span>
#include <vector>

#include "backends/cpu/dense_panel.h"
#include "core/host_memory.h"

namespace nybble::cpu {

/// Input moments H, damped and put in the order of rounding, as F^T D F: F is lower triangular with
/// ones on its diagonal, and D is diagonal. So e H e^T is a sum of squares, of which the j-th has
/// only the errors up to the j-th.
class FactoredMoments {
 public:
  /// `moments` is finite and [columns, columns]. Each `group` of adjacent columns stays together.
  /// @throws ValueError if it is far from any sum of outer products.
  FactoredMoments(const float* moments, Index columns, Index group);

  /// The columns, with the largest inputs first: they have the most others to make up for them.
  std::span<const Index> order() const { return order_; }
  /// D: how much of an error's cost the later columns cannot undo. All are positive.
  std::span<const float> pivots() const { return pivots_; }
  /// F, of which only what is below the diagonal may be read.
  Matrix feedback() const;

 private:
  float* row(Index j) const { return matrix_.data<float>() + j * size_; }
  void load(const float* moments, std::span<const float> diagonal, double unit);
  bool factor(Index begin, Index end);

  Index size_;
  std::vector<Index> order_;
  std::vector<float> pivots_;
  HostMemory matrix_;
};

}  // namespace nybble::cpu
