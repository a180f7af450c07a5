#include "lm/models/rope_settings.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "nybble/ops/layers.h"

namespace nybble {
namespace {

double positive(const Config& config, std::string_view key, std::optional<double> fallback = {}) {
  const double value = config.number(key, fallback);
  if (value == 0) config.reject(key, "a positive number");
  return value;
}

// Slows the pairs that turn only a few times over the original context, keeps the fast ones, and
// blends those between.
void scale_as_llama3(const Config& rope, std::vector<double>& frequencies) {
  const double factor = positive(rope, "factor");
  const double few_turns = rope.number("low_freq_factor");
  const double many_turns = rope.number("high_freq_factor");
  const auto context = static_cast<double>(rope.size("original_max_position_embeddings"));
  if (many_turns <= few_turns) rope.reject("high_freq_factor", "more than low_freq_factor");
  for (double& frequency : frequencies) {
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - few_turns) / (many_turns - few_turns), 0.0, 1.0);
    frequency = std::lerp(frequency / factor, frequency, kept);
  }
}

}  // namespace

double configured_base(const Config& config) {
  double base = 10000;
  for (const Config& place :
       {config, config.section("rope_parameters"), config.section("rope_scaling")}) {
    base = positive(place, "rope_theta", base);
  }
  return base;
}

std::vector<double> configured_frequencies(const Config& config, Index head_size) {
  const Config scaling = config.section("rope_scaling");
  const Config parameters = config.section("rope_parameters");
  const Config& rope = scaling.empty() ? parameters : scaling;
  for (const Config* place : {&config, &rope, &parameters}) {
    if (place->number("partial_rotary_factor", 1) != 1) place->reject("partial_rotary_factor", "1");
  }
  for (const char* layer_type : {"full_attention", "sliding_attention"}) {
    if (rope.has(layer_type)) rope.reject(layer_type, "one set of RoPE settings for all layers");
  }
  std::vector<double> frequencies = rope_frequencies(head_size, configured_base(config));

  const char* type_key = rope.has("rope_type") ? "rope_type" : "type";
  // A factor without a type does not say how to scale.
  const std::string type =
      rope.has("factor") ? rope.text(type_key) : rope.text(type_key, "default");
  if (type == "linear") {
    for (double& frequency : frequencies) frequency /= positive(rope, "factor");
  } else if (type == "llama3") {
    scale_as_llama3(rope, frequencies);
  } else if (type != "default") {
    rope.reject(type_key, "default, linear or llama3");
  }
  return frequencies;
}

}  // namespace nybble
