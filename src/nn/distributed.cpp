#include <array>
#include <limits>

#include "nn/parameters.h"
#include "nn/transport.h"
#include "nybble/nybble.h"
#include "ops/checks.h"

namespace nybble::distributed {
namespace {

// Of a new CPU tensor, once its values are there.
std::span<std::byte> bytes_of(const Tensor& x) {
  return {static_cast<std::byte*>(const_cast<void*>(x.data())),
          static_cast<std::size_t>(x.nbytes())};
}

Tensor on_host(const Tensor& x, DType dtype) { return x.to(Device()).dequantize(dtype).copy(); }

// Without this, ranks that disagree would hang or read past their buffers.
void check_agreement(std::string_view op, const Tensor& x, Index argument) {
  std::uint64_t hash = static_cast<std::uint64_t>(x.dtype()) + (op.size() << 8);
  const auto mix = [&](Index number) { hash = (hash ^ number) * 0x9E3779B97F4A7C15 + 1; };
  mix(argument);
  for (const Index length : x.shape()) mix(length);
  const auto own = static_cast<Index>(hash >> 1);
  std::array extremes{own, -own};
  transport::reduce(std::as_writable_bytes(std::span(extremes)), DType::kInt64, true);
  if (extremes[0] != -extremes[1]) {
    throw ShapeError(message(op, ": the ranks' calls differ; rank ", rank(), " has ", x.dtype(),
                             " ", x.shape()));
  }
}

// `exchange` takes and gives a CPU tensor.
template <class Exchange>
Tensor collective(const char* name, const Tensor& x, Index argument, const Exchange& exchange,
                  std::function<Tensor(const Tensor&)> transposed) {
  CustomOp op{name, [&](const std::vector<Tensor>& inputs) {
                if (size() > 1) check_agreement(name, x, argument);
                return std::vector{exchange(inputs[0]).to(x.device())};
              }};
  if (transposed) {
    op.vjp = [transposed = std::move(transposed)](const auto&, const auto&,
                                                  const auto& cotangents) {
      return std::vector<std::optional<Tensor>>{transposed(cotangents[0])};
    };
  }
  return op({x})[0];
}

Tensor reduced(const Tensor& x, bool takes_largest) {
  Tensor values = on_host(x, is_floating(x.dtype()) ? widened(x.dtype()) : DType::kInt64);
  if (size() > 1) transport::reduce(bytes_of(values), values.dtype(), takes_largest);
  return values;
}

// MPI does not say what the largest is beside a NaN.
Tensor largest(const Tensor& x) {
  if (!is_floating(x.dtype())) return reduced(x, true);
  const Tensor values = reduced(x, true);
  return where(reduced(isnan(x), true) > 0, std::numeric_limits<double>::quiet_NaN(), values);
}

Tensor combined(const Tensor& x, Reduce op) {
  if (op == Reduce::kSum) return reduced(x, false);
  if (op == Reduce::kMean) return reduced(x, false) / size();
  if (op == Reduce::kMax) return largest(x);
  return is_floating(x.dtype()) ? -largest(-x) : ~largest(~x.cast(DType::kInt64));
}

}  // namespace

Index rank() { return transport::ranks().own; }
Index size() { return transport::ranks().count; }
Index local_size() { return transport::ranks().on_this_machine; }

Tensor all_reduce(const Tensor& x, Reduce op) {
  if (op == Reduce::kMean || is_complex(x.dtype())) require_floating("all_reduce", "x", x.dtype());
  std::function<Tensor(const Tensor&)> transposed;
  if (op <= Reduce::kMean) transposed = [op](const Tensor& t) { return all_reduce(t, op); };
  // As in `sum`, integers add up in int64.
  const DType dtype = op == Reduce::kSum && !is_floating(x.dtype()) ? DType::kInt64 : x.dtype();
  return collective(
      "all_reduce", x, static_cast<Index>(op),
      [&](const Tensor& own) { return combined(own, op).cast(dtype); }, transposed);
}

Tensor broadcast(const Tensor& x, Index root) {
  if (root < 0 || root >= size()) {
    throw ValueError(message("broadcast: root is ", root, "; there are ", size(), " ranks"));
  }
  const auto exchange = [&](const Tensor& own) {
    Tensor values = on_host(own, own.dtype());
    if (size() > 1) transport::broadcast(bytes_of(values), static_cast<int>(root));
    return values;
  };
  return collective("broadcast", x, root, exchange,
                    [root](const Tensor& t) { return all_reduce(t) * (rank() == root ? 1 : 0); });
}

Tensor all_gather(const Tensor& x) {
  const auto exchange = [](const Tensor& own) {
    const Tensor values = on_host(own, own.dtype());
    if (values.nbytes() > std::numeric_limits<int>::max()) {
      throw ShapeError(
          message("all_gather: got ", values.nbytes(), " bytes; expected under 2 GiB"));
    }
    Tensor all = stack(std::vector(size(), values));
    if (size() > 1) transport::gather(bytes_of(all));
    return all;
  };
  return collective("all_gather", x, -1, exchange,
                    [](const Tensor& t) { return all_reduce(t)[rank()]; });
}

void average_gradients(const TensorMap& parameters) {
  if (size() == 1) return;
  const NoGrad unrecorded;
  for (const auto& [name, parameter] : distinct(parameters)) {
    const std::optional<Tensor> own = parameter.grad();
    parameter.set_grad(
        all_reduce(own ? *own : zeros(parameter.shape(), parameter.dtype(), parameter.device()),
                   Reduce::kMean));
  }
}

}  // namespace nybble::distributed
