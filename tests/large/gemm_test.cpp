#include "support/model_sizes.h"

namespace nybble::testing {
namespace {

NYBBLE_SUITE_ON(LargeGemm, best_targets());

// These are 20 trillion operations.
TEST_P(LargeGemm, TakesModelSizes) {  // G-16
  constexpr GemmSize kSizes[] = {{306, 15360, 3840},  {306, 3840, 15360},   {1024, 4096, 4096},
                                 {1024, 16384, 4096}, {1024, 4096, 16384},  {1024, 8192, 2048},
                                 {1024, 2048, 8192},  {33792, 128, 4096},   {33792, 2048, 4096},
                                 {33792, 4096, 4096}, {33792, 16384, 4096}, {33792, 4096, 2048},
                                 {33792, 4096, 16384}};
  for (const GemmSize& size : kSizes) expect_model_size(size);
}

}  // namespace
}  // namespace nybble::testing
