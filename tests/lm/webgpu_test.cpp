#include "lm/tiny_model.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "webgpu/own_gpu.h"

namespace nybble::testing {
namespace {

TEST(WebGpuModel, ReadsBackOnlyTheLogits) {
  const std::vector<Token> ids = random_tokens(21);
  for (const TinyModel& tiny : {TinyModel::llama(), TinyModel::gpt2(), TinyModel::qwen3_moe()}) {
    for (const char* format : {"q4_0", "nvfp4"}) {
      SCOPED_TRACE(format);
      OwnGpu gpu;
      ModelOptions options{.format = format, .activations = Activations::kFloat};
      const Tensor want = tiny.load(options).logits(ids);
      options.device = gpu.device();
      const Tensor got = tiny.load(options).logits(ids, /*batch=*/10);
      EXPECT_TRUE(within_l2(got, want, 1e-2));
      EXPECT_EQ(gpu.runtime()->commands.counts().bytes_read, got.nbytes());
    }
  }
}

}  // namespace
}  // namespace nybble::testing
