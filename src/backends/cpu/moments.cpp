#include "backends/cpu/moments.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/dense_product.h"
#include "core/message.h"
#include "core/parallel.h"
#include "nybble/error.h"

namespace nybble::cpu {
namespace {

// Moments are an estimate, and the weakest directions of one text are not those of another. So each
// diagonal entry gains these shares of the median entry and of itself. The mean would not do: in
// some layers, one input is a thousand times the others.
constexpr double kDampingByMedian = 0.1;
constexpr double kDampingByOwn = 0.01;

std::vector<Index> rounding_order(std::span<const double> diagonal, Index group) {
  const Index size = std::ssize(diagonal);
  std::vector<double> totals(ceil_div(size, group));
  for (Index i = 0; i < size; ++i) totals[i / group] += diagonal[i];
  std::vector<Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) {
    return std::tuple(-totals[i / group], i / group, -diagonal[i], i);
  });
  return order;
}

// Of the inputs that are ever used; 1 if none is.
double positive_median(std::vector<double> values) {
  std::erase(values, 0.0);
  if (values.empty()) return 1;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

FactoredMoments::FactoredMoments(const float* moments, Index columns, Index group)
    : size_(columns), pivots_(columns), matrix_(columns * columns * Index{sizeof(float)}) {
  std::vector<double> diagonal(size_);
  for (Index i = 0; i < size_; ++i) {
    diagonal[i] = moments[i * size_ + i];
    if (diagonal[i] < 0) {
      throw ValueError(message("quantize: input_moments has ", diagonal[i], " on its diagonal, at ",
                               i, "; expected a sum of outer products, such as x.T @ x"));
    }
  }
  order_ = rounding_order(diagonal, group);
  // The limit keeps sums of the pivots within float's range.
  const double unit = std::max(positive_median(diagonal), std::ranges::max(diagonal) * 1e-20);
  // Moments that were summed or kept in few bits can be slightly indefinite.
  for (const double boost : {1, 10, 100}) {
    std::vector<float> damped(size_);
    for (Index i = 0; i < size_; ++i) {
      damped[i] = static_cast<float>(diagonal[i] / unit * (1 + boost * kDampingByOwn) +
                                     boost * kDampingByMedian);
    }
    load(moments, damped, unit);
    if (factor(0, size_)) return;
  }
  throw ValueError(
      "quantize: input_moments is far from positive semidefinite; expected a sum of outer "
      "products, such as x.T @ x");
}

Matrix FactoredMoments::feedback() const { return float_matrix(row(0), size_, size_); }

// Only the symmetric part of a matrix counts in e H e^T.
void FactoredMoments::load(const float* moments, std::span<const float> diagonal, double unit) {
  parallel_for(size_, [&](Index j) {
    const Index own = order_[j];
    for (Index i = 0; i < j; ++i) {
      const double sum =
          double{moments[own * size_ + order_[i]]} + moments[order_[i] * size_ + own];
      row(j)[i] = static_cast<float>(sum * (0.5 / unit));
    }
    row(j)[j] = diagonal[own];
    std::fill(row(j) + j + 1, row(j) + size_, 0.F);
  });
}

// Turns those rows into F's, from the last up, given that the rows below have been taken from them.
bool FactoredMoments::factor(Index begin, Index end) {
  if (end - begin == 1) {
    const float pivot = pivots_[begin] = row(begin)[begin];
    for (float& entry : std::span(row(begin), begin)) entry /= pivot;
    // No pivot of a semidefinite matrix is less than its damping.
    return pivot > kDampingByMedian / 2;
  }
  // A product also fills the triangle above the diagonal, so it covers few rows.
  constexpr Index kMostRows = 256;
  const Index middle = begin + std::min((end - begin) / 2, kMostRows);
  if (!factor(middle, end)) return false;

  const Index depth = end - middle;
  std::vector<float> shares((middle - begin) * depth);
  for (Index j = middle; j < end; ++j) {
    for (Index i = begin; i < middle; ++i) {
      shares[(i - begin) * depth + j - middle] = -pivots_[j] * row(j)[i];
    }
  }
  const Matrix rest = submatrix(feedback(), begin, middle, 0, middle);
  multiply_dense(float_matrix(shares.data(), rest.rows, depth),
                 submatrix(feedback(), middle, end, 0, middle).transposed(), rest, rest);
  return factor(begin, middle);
}

}  // namespace nybble::cpu
