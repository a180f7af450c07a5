// The kernels that turn values into codes.

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/kernels/formats.h"

namespace nybble::webgpu {

void run(const primitive::Peak& /*params*/, Arrays in, Arrays out) {
  constexpr Index kShare = 16 * Dispatch::kWorkgroupSize;
  for (Array x = plain_values(*in[0]);;) {
    const Index groups = std::max<Index>(ceil_div(x.size(), kShare), 1);
    const Array peaks = groups == 1 ? *out[0] : scratch(x, {groups}, DType::kFloat32);
    Dispatch("formats/peak.wgsl")
        .input("x", &x)
        .layout("x_at", x.shape, x.strides)
        .output("y", &peaks)
        .param("count", x.size())
        .param("share", kShare)
        .run(groups);
    if (groups == 1) return;
    x = peaks;
  }
}

void run(const primitive::Quantize& params, Arrays in, Arrays out) { run_on_host(params, in, out); }

void run(const primitive::EncodeElements& params, Arrays in, Arrays out) {
  run_on_host(params, in, out);
}

}  // namespace nybble::webgpu
