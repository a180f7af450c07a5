// Reductions and scans along the middle axis of [A, N, B], in an order that the shape fixes.

#include "backends/cuda/kernels/arithmetic.cuh"
#include "backends/cuda/kernels/run.h"
#include "backends/cuda/kernels/view.cuh"

namespace nybble::cuda {
namespace {

// How many values a thread takes in one round.
constexpr Index kShare = 32;

template <class T>
struct ValueRule {
  using Item = T;

  __device__ T read(Index at, Index /*row*/) const { return x.get<T>(at); }
  __device__ T combine(T a, T b) const { return accumulate(op, a, b); }
  __device__ void write(Index at, T value) const { y.set(at, value); }

  BinaryOp op;
  Pointer x;
  Pointer y;
};

// The least entry wins, so NaN gets the least key.
template <class T>
struct PositionRule {
  using Item = SortEntry;

  __device__ SortEntry read(Index at, Index row) const {
    const std::uint64_t key = order_key(x.get<T>(at));
    const bool is_nan = std::floating_point<T> && key == kNanKey;
    return {op == BinaryOp::kMaximum || is_nan ? ~key : key, row};
  }
  __device__ SortEntry combine(const SortEntry& a, const SortEntry& b) const {
    return b < a ? b : a;
  }
  __device__ void write(Index at, const SortEntry& best) const { y.set(at, best.position); }

  BinaryOp op;
  Pointer x;
  Pointer y;
};

// One round: [A, rows, width] -> [A, parts, width]. A team of lanes folds each part.
template <class Rule>
struct Fold {
  using Item = typename Rule::Item;

  __device__ void operator()(Index thread) const {
    const Index result = thread / team;
    const Index member = thread % team;
    const Index band = result / width;
    const Index first = band % parts * team * kShare;
    const Index base = band / parts * rows * width + result % width;
    const Index end = at_most(rows, first + team * kShare);
    const auto item_at = [&](Index row) {
      return from != nullptr ? from[base + row * width] : rule.read(base + row * width, row);
    };

    Item total{};
    if (first + member < end) total = item_at(first + member);
#pragma unroll 4
    for (Index row = first + member + team; row < end; row += team)
      total = rule.combine(total, item_at(row));
    for (int distance = team / 2; distance > 0; distance /= 2) {
      const Item other = value_of_lane(total, lane_index() ^ distance);
      if (first + member + distance < end) total = rule.combine(total, other);
    }
    if (member != 0) return;
    if (to != nullptr) {
      to[result] = total;
    } else {
      rule.write(result, total);
    }
  }

  Rule rule;
  const Item* from;  // Null in the first round.
  Item* to;          // Null in the last.
  Index rows;
  Index width;
  Index parts;
  int team;  // 1 or a warp.
};

template <class Rule>
void fold(const Rule& rule, const Array& x) {
  using Item = typename Rule::Item;
  const Index width = x.shape[2];
  std::optional<Array> from;
  for (Index rows = x.shape[1];;) {
    // Neighbouring lanes read neighbouring values.
    const int team = width < 8 && rows >= kWarp ? kWarp : 1;
    const Index parts = ceil_div(rows, team * kShare);
    const Index results = x.shape[0] * parts * width;
    std::optional<Array> to;
    if (parts > 1) to = scratch(x, {results, Index{sizeof(Item)}}, DType::kUInt8);
    launch_each(results * team,
                Fold<Rule>{rule, device_data<Item>(address_of(from)),
                           device_data<Item>(address_of(to)), rows, width, parts, team});
    if (parts == 1) return;
    from = to;
    rows = parts;
  }
}

// Each thread scans a part, from the running result of the parts before it.
template <class T>
void scan(BinaryOp op, const Array& values, const Array& result) {
  const Index rows = values.shape[1];
  const Index width = values.shape[2];
  const Index parts = ceil_div(rows, kShare);
  const Shape shape = {values.shape[0], parts, width};
  const T* x = device_data<T>(values);
  T* y = device_data<T>(result);

  std::optional<Array> running;
  if (parts > 1) {
    const Array totals = scratch(values, shape, values.dtype);
    const ValueRule<T> rule{op, Pointer(values), Pointer(totals)};
    launch_each(totals.size(), Fold<ValueRule<T>>{rule, nullptr, nullptr, rows, width, parts, 1});
    scan<T>(op, totals, running.emplace(scratch(values, shape, values.dtype)));
  }
  const T* before = device_data<T>(address_of(running));
  launch_each(element_count(shape), [=] __device__(Index i) {
    const Index band = i / width;
    const Index first = band % parts * kShare;
    const Index base = band / parts * rows * width + i % width;
    T total = first > 0 ? before[i - width] : T{};
    for (Index row = first; row < at_most(rows, first + kShare); ++row) {
      const T value = x[base + row * width];
      y[base + row * width] = total = row == 0 ? value : accumulate(op, total, value);
    }
  });
}

}  // namespace

void run(const primitive::Reduce& params, Arrays in, Arrays out) {
  visit_number(in[0]->dtype, [&]<class T>(T /*type*/) {
    fold(ValueRule<T>{params.op, Pointer(*in[0]), Pointer(*out[0])}, *in[0]);
  });
}

void run(const primitive::ArgReduce& params, Arrays in, Arrays out) {
  visit_number(in[0]->dtype, [&]<class T>(T /*type*/) {
    fold(PositionRule<T>{params.op, Pointer(*in[0]), Pointer(*out[0])}, *in[0]);
  });
}

void run(const primitive::Scan& params, Arrays in, Arrays out) {
  visit_number(in[0]->dtype, [&]<class T>(T /*type*/) { scan<T>(params.op, *in[0], *out[0]); });
}

}  // namespace nybble::cuda
