// The fused kernels that treat each row alone.

#include <cmath>

#include "backends/cuda/kernels/run.h"
#include "backends/cuda/kernels/view.cuh"
#include "backends/device_arrays.h"

namespace nybble::cuda {
namespace {

constexpr int kRowThreads = 256;

// The threads that share a row: a block, or a warp if rows are short.
struct RowTeam {
  template <class Combine, class Term>
  __device__ float fold(float total, Combine combine, const Term& term) const {
    for (Index i = member; i < length; i += size) total = combine(total, term(i));
    return size == kWarp ? across_team(total, kWarp, combine)
                         : across_block(total, shared, combine);
  }

  template <class Body>
  __device__ void for_each(const Body& body) const {
    for (Index i = member; i < length; i += size) body(i);
  }

  float (&shared)[kRowThreads / kWarp];
  int size;
  int member;
  Index row;
  Index length;
};

template <class Rule>
struct EachRow {
  static constexpr int kThreads = kRowThreads;
  static constexpr int kBlocksTogether = 4;
  struct Shared {
    float totals[kThreads / kWarp];
  };

  __device__ void operator()(Shared& shared) const {
    const Index row = (block_index() * kThreads + thread_index()) / team;
    if (row >= rows) return;
    rule(RowTeam{shared.totals, team, thread_index() % team, row, length}, x + row * length,
         y + row * results);
  }

  Rule rule;
  const float* x;
  float* y;
  Index rows;
  Index length;
  Index results;  // Of a row.
  int team;
};

template <class Rule>
void launch_rows(const Rule& rule, const Array& x, const Array& y) {
  const Index rows = row_count(x.shape);
  if (rows == 0) return;
  const int team = x.shape.back() <= kRowThreads ? kWarp : kRowThreads;
  launch(ceil_div(rows * team, kRowThreads),
         EachRow<Rule>{rule, device_data<float>(x), device_data<float>(y), rows, x.shape.back(),
                       y.size() / rows, team});
}

struct NormRule {
  __device__ void operator()(const RowTeam& team, const float* x, float* y) const {
    const auto length = static_cast<float>(team.length);
    const float mean = centered ? team.fold(0, Plus{}, [&](Index i) { return x[i]; }) / length : 0;
    const float squares =
        team.fold(0, Plus{}, [&](Index i) { return (x[i] - mean) * (x[i] - mean); });
    const float scale = 1 / std::sqrt(squares / length + eps);
    team.for_each([&](Index i) {
      float value = (x[i] - mean) * scale;
      if (weight != nullptr) value *= weight[i];
      y[i] = bias != nullptr ? value + bias[i] : value;
    });
  }

  const float* weight;
  const float* bias;
  float eps;
  bool centered;
};

// The parts of a row's softmax.
struct Exponentials {
  __device__ Exponentials(const RowTeam& team, const float* x)
      : peak(team.fold(-INFINITY, Larger{}, [&](Index i) { return x[i]; })),
        total(team.fold(0, Plus{}, [&](Index i) { return std::exp(x[i] - peak); })) {}

  __device__ float share(float x) const { return std::exp(x - peak) * (1 / total); }

  float peak;
  float total;
};

struct SoftmaxRule {
  __device__ void operator()(const RowTeam& team, const float* x, float* y) const {
    const Exponentials row(team, x);
    team.for_each([&](Index i) { y[i] = row.share(x[i]); });
  }
};

// With cotangents it gives the gradient, and without them the loss.
struct LossRule {
  __device__ void operator()(const RowTeam& team, const float* x, float* y) const {
    const Exponentials row(team, x);
    const Index target = targets[team.row];
    const bool is_ignored = target == ignore_index;
    if (!is_ignored && (target < 0 || target >= team.length)) {
      *fault = 1;
    } else if (cotangents != nullptr) {
      team.for_each([&](Index i) {
        y[i] = is_ignored ? 0 : (row.share(x[i]) - (i == target ? 1.F : 0)) * cotangents[team.row];
      });
    } else if (team.member == 0) {
      *y = is_ignored ? 0 : std::log(row.total) + (row.peak - x[target]);
    }
  }

  const Index* targets;
  const float* cotangents;
  Index ignore_index;
  std::int32_t* fault;
};

template <class Params>
void run_loss(const Params& params, Arrays in, Arrays out) {
  const Fault fault(*in[0]);
  launch_rows(
      LossRule{device_data<Index>(*in[1]), device_data<float>(in.size() > 2 ? in[2] : nullptr),
               params.ignore_index, device_data<std::int32_t>(fault.flag())},
      *in[0], *out[0]);
  fault.raise(params, in, out);
}

}  // namespace

void run(const primitive::Norm& params, Arrays in, Arrays out) {
  launch_rows(NormRule{device_data<float>(in[1]), device_data<float>(in[2]),
                       static_cast<float>(params.eps), params.centered},
              *in[0], *out[0]);
}

void run(const primitive::Softmax& /*params*/, Arrays in, Arrays out) {
  launch_rows(SoftmaxRule{}, *in[0], *out[0]);
}

void run(const primitive::CrossEntropy& params, Arrays in, Arrays out) {
  run_loss(params, in, out);
}

void run(const primitive::CrossEntropyGradient& params, Arrays in, Arrays out) {
  run_loss(params, in, out);
}

void run(const primitive::Rope& params, Arrays in, Arrays out) {
  const Index size = in[0]->shape.back();
  const Index heads = in[0]->shape[in[0]->ndim() - 2];
  const Index positions = in[1]->shape[0];
  const Index pairs = in[1]->shape[1];
  const bool are_neighbours = params.pairing == RopePairing::kAdjacent;
  const auto* x = device_data<float>(*in[0]);
  const auto* cos = device_data<float>(*in[1]);
  const auto* sin = device_data<float>(*in[2]);
  auto* y = device_data<float>(*out[0]);
  launch_each(out[0]->size(), [=] __device__(Index i) {
    const Index channel = i % size;
    if (channel >= 2 * pairs) {
      y[i] = x[i];
      return;
    }
    const Index apart = are_neighbours ? 1 : pairs;
    const bool is_first = are_neighbours ? channel % 2 == 0 : channel < pairs;
    const Index pair = are_neighbours ? channel / 2 : channel - (is_first ? 0 : pairs);
    const Index angle = i / size / heads % positions * pairs + pair;
    y[i] = x[i] * cos[angle] + (is_first ? -x[i + apart] : x[i - apart]) * sin[angle];
  });
}

}  // namespace nybble::cuda
