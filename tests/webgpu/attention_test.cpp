// Attention that is too much for one invocation or one buffer.

#include <gtest/gtest.h>

#include "nybble/nybble.h"
#include "support/attention_cases.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

std::vector<Target> webgpu_targets() {
  std::vector<Target> targets = available_targets();
  std::erase_if(targets,
                [](const Target& target) { return !target.device.name().starts_with("webgpu"); });
  return targets;
}

NYBBLE_SUITE_ON(WebGpuAttention, webgpu_targets());

// Three tiles of the largest head would pass the bound on an invocation's loops.
TEST_P(WebGpuAttention, ResumesASoftmaxInTheNextRound) {
  AttentionCase x({1, 2, 130, 1, 1, 24576}, DType::kFloat32, -1, 1);
  x.v = RandomData(1).normal({1, 130, 1, 5});
  x.cotangents = {};
  expect_tight(x.got_parts(), x.want_parts());

  const Tensor wider = filled({1, 1, 1, 24577}, 0);
  EXPECT_ERROR(attention(wider, wider, wider), DeviceError, "up to 24576");
}

// There are enough blocks of keys to fill a device, so one workgroup sweeps all the rows.
TEST_P(WebGpuAttention, SumsTheGradientsOfManyRowsInRounds) {
  const AttentionCase x({1, 1, 16384, 12000, 1, 2});
  AttentionCase seen = x;
  seen.k = slice(x.k, 1, 16381, 16384);
  seen.v = slice(x.v, 1, 16381, 16384);
  AttentionParts got = x.got_parts({.window = 3});
  for (Tensor* gradient : {&got.dk, &got.dv}) {
    EXPECT_TRUE(exact(slice(*gradient, 1, 0, 16381), filled({1, 16381, 1, 2}, 0)));
    *gradient = slice(*gradient, 1, 16381, 16384);
  }
  expect_tight(got, seen.want_parts());
}

// A box holds 64 queries and 4096 keys of these.
TEST_P(WebGpuAttention, SumsAMasksGradientBoxByBox) {
  AttentionCase x({1, 66, 4130, 16, 1, 2});
  RandomData random(1);
  x.cotangents.logsumexp = random.uniform({1, 16, 66});
  for (const Shape& shape : {Shape{16, 1, 4130}, Shape{66, 1}}) {
    const AttentionOptions options{.mask = random.normal(shape), .window = 9};
    expect_tight(x.got_parts(options), x.want_parts(options));
  }
}

}  // namespace
}  // namespace nybble::testing
