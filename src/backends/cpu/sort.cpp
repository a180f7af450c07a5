#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/columns.h"
#include "backends/cpu/convert.h"
#include "backends/cpu/run.h"
#include "backends/scalars.h"
#include "core/host_memory.h"
#include "core/visit_dtype.h"

namespace nybble::cpu {
namespace {

// Calls `body.operator()<T>(values)` with the type of the elements of `x`, and where they lie.
template <class Body>
void visit_values(const Array& x, const Body& body) {
  visit_dtype(x.dtype, [&]<class T>() {
    if constexpr (std::is_arithmetic_v<T>) body.template operator()<T>(x.data<const Stored<T>>());
  });
}

// Puts the `wanted` smallest of `entries` first, in order.
void sort_smallest(SortEntry* entries, Index count, Index wanted) {
  if (wanted <= count / 64) {
    std::partial_sort(entries, entries + wanted, entries + count);
    return;
  }
  if (wanted < count) std::nth_element(entries, entries + wanted, entries + count);

  constexpr Index kRun = 32768;
  const auto at = [&](Index i) { return entries + std::min(i, wanted); };
  parallel_for(ceil_div(wanted, kRun),
               [&](Index i) { std::sort(at(i * kRun), at((i + 1) * kRun)); });
  for (Index run = kRun; run < wanted; run *= 2) {
    parallel_for(ceil_div(wanted, 2 * run), [&](Index pair) {
      std::inplace_merge(at(2 * pair * run), at((2 * pair + 1) * run), at((2 * pair + 2) * run));
    });
  }
}

// Whether `value` takes the place of an earlier `best`.
template <class T>
bool beats(T value, T best, bool maximum) {
  if (maximum ? value <= best : value >= best) return false;
  return !std::isnan(best);
}

}  // namespace

void run(const primitive::ArgSort& params, Arrays in, Arrays out) {
  const Index count = in[0]->shape.back();
  const Index wanted = out[0]->shape.back();
  const std::uint64_t reversal = params.descending ? UINT64_MAX : 0;
  parallel_ranges(row_count(in[0]->shape), 16 * count, [&](Index begin, Index end) {
    const HostMemory scratch(count * Index{sizeof(SortEntry)});
    auto* entries = scratch.data<SortEntry>();
    for (Index row = begin; row < end; ++row) {
      visit_values(*in[0], [&]<class T>(const Stored<T>* values) {
        for (Index i = 0; i < count; ++i)
          entries[i] = {order_key<T>(values[row * count + i]) ^ reversal, i};
      });
      sort_smallest(entries, count, wanted);
      Index* positions = out[0]->data<Index>() + row * wanted;
      for (Index i = 0; i < wanted; ++i) positions[i] = entries[i].position;
    }
  });
}

void run(const primitive::ArgReduce& params, Arrays in, Arrays out) {
  const Array& x = *in[0];
  const Index rows = x.shape[1];
  const Index width = x.shape[2];
  const bool maximum = params.op == primitive::BinaryOp::kMaximum;
  visit_values(x, [&]<class T>(const Stored<T>* values) {
    for_each_band(x, [&](Index a, Index column, Index columns) {
      const Stored<T>* band = values + a * rows * width + column;
      Index* positions = out[0]->data<Index>() + a * width + column;
      std::array<T, kBandColumns> best;
      std::copy_n(band, columns, best.begin());
      std::fill_n(positions, columns, 0);
      for (Index row = 1; row < rows; ++row) {
        for (Index i = 0; i < columns; ++i) {
          if (!beats<T>(band[row * width + i], best[i], maximum)) continue;
          best[i] = band[row * width + i];
          positions[i] = row;
        }
      }
    });
  });
}

}  // namespace nybble::cpu
