// A merge sort in which each entry finds its own place, by a binary search of the other run.

#include <utility>

#include "backends/cuda/kernels/run.h"
#include "backends/cuda/kernels/view.cuh"

namespace nybble::cuda {
namespace {

constexpr Index kFirstRun = 16;

// Sorts runs of kFirstRun, by counting the entries before each.
template <class T>
void sort_runs(const Array& values, bool descending, SortEntry* to) {
  const Pointer x(values);
  const Index length = values.shape.back();
  const std::uint64_t reversal = descending ? UINT64_MAX : 0;
  launch_each(values.size(), [=] __device__(Index i) {
    const Index position = i % length;
    const Index row = i - position;
    const auto entry_at = [&](Index at) {
      return SortEntry{order_key(x.get<T>(row + at)) ^ reversal, at};
    };
    const SortEntry own = entry_at(position);
    const Index first = position - position % kFirstRun;
    Index place = first;
    for (Index other = first; other < at_most(length, first + kFirstRun); ++other)
      place += entry_at(other) < own ? 1 : 0;
    to[row + place] = own;
  });
}

void merge_runs(const SortEntry* from, SortEntry* to, Index count, Index length, Index run) {
  launch_each(count, [=] __device__(Index i) {
    const Index position = i % length;
    const Index row = i - position;
    const SortEntry own = from[i];
    const Index other = at_most((position / run ^ 1) * run, length);
    Index low = other;
    for (Index high = at_most(other + run, length); low < high;) {
      const Index middle = (low + high) / 2;
      if (from[row + middle] < own) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    to[row + position - position % (2 * run) + position % run + (low - other)] = own;
  });
}

}  // namespace

void run(const primitive::ArgSort& params, Arrays in, Arrays out) {
  const Array& x = *in[0];
  const Index length = x.shape.back();
  const Index wanted = out[0]->shape.back();
  const Array memory = scratch(x, {2, x.size(), Index{sizeof(SortEntry)}}, DType::kUInt8);
  auto* sorted = device_data<SortEntry>(memory);
  SortEntry* spare = sorted + x.size();

  visit_number(x.dtype, [&]<class T>(T /*type*/) { sort_runs<T>(x, params.descending, sorted); });
  for (Index run = kFirstRun; run < length; run *= 2) {
    merge_runs(sorted, spare, x.size(), length, run);
    std::swap(sorted, spare);
  }
  auto* positions = device_data<Index>(*out[0]);
  launch_each(out[0]->size(), [=] __device__(Index i) {
    positions[i] = sorted[i / wanted * length + i % wanted].position;
  });
}

}  // namespace nybble::cuda
