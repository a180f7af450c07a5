// Values of every dtype are turned into unsigned keys of the same order, so one sort serves all.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "backends/cpu/columns.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/visit_dtype.h"

namespace nybble::cpu {
namespace {

using Key = std::uint64_t;
constexpr Key kSignBit = Key{1} << 63U;
constexpr Key kNanKey = ~Key{0};

template <class T>
Key key_of(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<Key>(static_cast<double>(value) + 0.0);  // -0 becomes +0.
    return std::isnan(value) ? kNanKey : bits ^ ((bits & kSignBit) != 0 ? ~Key{0} : kSignBit);
  } else {
    return static_cast<Key>(static_cast<Index>(value)) ^ kSignBit;
  }
}

// Calls `body(values)` with a typed pointer to the elements of `x`.
template <class Body>
void visit_values(const Array& x, const Body& body) {
  visit_dtype(x.dtype, [&]<class T>() {
    if constexpr (std::is_arithmetic_v<T>) {
      body(x.data<const std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>>());
    }
  });
}

// Positions break ties. That makes the order total, so any method gives the stable result.
struct Entry {
  Key key;
  Index position;

  friend bool operator<(const Entry& a, const Entry& b) {
    return a.key != b.key ? a.key < b.key : a.position < b.position;
  }
};

// Puts the `wanted` smallest of `entries` first, in order.
void sort_smallest(Entry* entries, Index count, Index wanted) {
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
  const Key reversal = params.descending ? ~Key{0} : 0;
  parallel_ranges(row_count(in[0]->shape), 16 * count, [&](Index begin, Index end) {
    const HostMemory scratch(count * Index{sizeof(Entry)});
    auto* entries = scratch.data<Entry>();
    for (Index row = begin; row < end; ++row) {
      visit_values(*in[0], [&](const auto* values) {
        for (Index i = 0; i < count; ++i)
          entries[i] = {key_of(values[row * count + i]) ^ reversal, i};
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
  visit_values(x, [&]<class T>(const T* values) {
    for_each_band(x, [&](Index a, Index column, Index columns) {
      const T* band = values + a * rows * width + column;
      Index* positions = out[0]->data<Index>() + a * width + column;
      std::array<T, kBandColumns> best;
      std::copy_n(band, columns, best.begin());
      std::fill_n(positions, columns, 0);
      for (Index row = 1; row < rows; ++row) {
        for (Index i = 0; i < columns; ++i) {
          if (!beats(band[row * width + i], best[i], maximum)) continue;
          best[i] = band[row * width + i];
          positions[i] = row;
        }
      }
    });
  });
}

}  // namespace nybble::cpu
