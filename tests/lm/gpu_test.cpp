#include "gpu/gpu_suite.h"
#include "lm/tiny_model.h"
#include "nybble/nybble.h"
#include "support/compare.h"

namespace nybble::testing {
namespace {

NYBBLE_GPU_SUITE(GpuModel);

TEST_P(GpuModel, GeneratesTheCpusTokens) {
  const auto generate = [](ModelOptions options, Device device) {
    options.device = device;
    Session session(TinyModel::llama().load(options));
    return session
        .generate("The quick brown fox jumps over the lazy dog", {},
                  {.max_tokens = 12, .temperature = 0})
        .tokens;
  };
  for (const ModelOptions& options : {ModelOptions{},
                                      {.format = "q4_0", .activations = Activations::kInt8},
                                      {.format = "nvfp4", .activations = Activations::kFloat}}) {
    const std::vector<Token> want = generate(options, Device());
    ASSERT_EQ(want.size(), 12U);
    EXPECT_EQ(generate(options, gpu()), want);
  }
}

}  // namespace
}  // namespace nybble::testing
