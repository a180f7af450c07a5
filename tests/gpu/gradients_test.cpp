// Differentiating across devices. tests/autodiff checks each op's derivatives on every device.

#include <gtest/gtest.h>

#include "gpu/gpu_suite.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

using List = std::vector<Tensor>;

NYBBLE_GPU_SUITE(GpuGradients);

TEST_P(GpuGradients, FlowBackThroughAMoveInEitherDirection) {
  for (const auto& [home, away] : {std::pair<Device, Device>{"cpu", gpu()}, {gpu(), "cpu"}}) {
    SCOPED_TRACE(home);
    const Tensor x = variable(counting({3}, 1).to(home));
    const Tensor y = square((x * x).to(away));
    const Tensor slope = grad(sum(y), x);
    const Tensor pushed = jvp(y, x, ones_like(x));
    EXPECT_EQ(slope.device(), home);
    EXPECT_EQ(pushed.device(), away);
    EXPECT_TRUE(exact(slope, {4, 32, 108}));
    EXPECT_TRUE(exact(pushed, {4, 32, 108}));
    EXPECT_TRUE(exact(grad(sum(slope), x), {12, 48, 108}));

    (sum(y) + sum(x).to(away)).backward();
    EXPECT_EQ(x.grad()->device(), home);
    EXPECT_TRUE(exact(*x.grad(), {5, 33, 109}));
  }
}

TEST_P(GpuGradients, AQuantizedVariableGetsAPlainGradientWhereItIs) {
  const Tensor w = variable(quantize(counting({2, 32}), "q8_0"));
  sum(linear(filled({32}, 2).to(gpu()), w.to(gpu()))).backward();
  EXPECT_EQ(w.grad()->device(), Device("cpu"));
  EXPECT_TRUE(same_bits(*w.grad(), filled({2, 32}, 2)));
}

TEST_P(GpuGradients, ACheckpointMaySpanDevices) {
  const Tensor x = variable(counting({2}, 1).to(gpu()));
  const TensorFunction layer = [](const List& in) { return List{square(in[0].to("cpu")), in[0]}; };
  const Tensor slope = grad(sum(checkpoint(layer, {x})[0]), x);
  EXPECT_EQ(slope.device(), x.device());
  EXPECT_TRUE(exact(slope, {2, 4}));
}

TEST_P(GpuGradients, DevicesNeverMix) {
  const Tensor host = counting({2});
  const Tensor x = variable(host.to(gpu()));
  EXPECT_ERROR(x * host, DeviceError, std::string(gpu().name()) + " and cpu");
  EXPECT_ERROR(variable(host) * x, DeviceError, "cpu and " + std::string(gpu().name()));
  EXPECT_ERROR(take(x, tensor({0})), DeviceError, "one device");

  // The derivative of a sum would hand these on without running a kernel.
  const Tensor y = x + 1;
  EXPECT_ERROR(vjp(y, x, host), DeviceError, "vjp: got a direction on cpu");
  EXPECT_ERROR(jvp(y, x, host), DeviceError, "jvp: got a direction on cpu");
  EXPECT_ERROR(y.backward(host), DeviceError, "backward: got a direction on cpu");

  const CustomOp stray{"stray", [](const List& in) { return in; },
                       [&](const List&, const List&, const List&) {
                         return std::vector<std::optional<Tensor>>{host};
                       }};
  EXPECT_ERROR(sum(stray({x})[0]).backward(), DeviceError,
               "stray: its derivative gave a tensor on cpu");
  EXPECT_FALSE(x.grad());
}

}  // namespace
}  // namespace nybble::testing
