#include "lm/mix.h"

#include <algorithm>
#include <charconv>

#include "core/ascii.h"
#include "core/message.h"
#include "core/shapes.h"
#include "formats/format_spec.h"
#include "lm/export/containers.h"
#include "nybble/model.h"

namespace nybble {
namespace {

using Place = Mix::Place;
using Role = StoredWeight::Role;

constexpr std::string_view kFloatNames[] = {"f32", "f16", "bf16"};
constexpr std::string_view kMixNames[] = {"q3_k_s", "q3_k_m", "q3_k_l", "q4_k_s",
                                          "q4_k_m", "q5_k_s", "q5_k_m"};

template <class Names>
bool is_among(std::string_view name, const Names& names) {
  return std::ranges::find(names, name) != std::end(names);
}

bool always(const Place& /*at*/) { return true; }
bool has_few_keys(const Place& at) { return at.heads_per_key >= 4; }
bool has_eight_experts(const Place& at) { return at.experts == 8; }

template <Index kCount>
bool in_first(const Place& at) {
  return at.layer < kCount;
}

template <Index kParts>
bool in_first_part_of(const Place& at) {
  return at.layer < at.layers / kParts;
}

// The first and last eighth of the layers, and every third between.
bool is_favoured(const Place& at) {
  const Index eighth = at.layers / 8;
  return at.layer < eighth || at.layer >= 7 * at.layers / 8 || (at.layer - eighth) % 3 == 2;
}

// What the GGUF name of such a matrix holds.
constexpr std::string_view kKeys = ".attn_k.";
constexpr std::string_view kValues = ".attn_v. .attn_qkv.";
constexpr std::string_view kAttentionOut = ".attn_output.";
constexpr std::string_view kDown = ".ffn_down";

// llama.cpp's choices. The first that fits holds. Lists are words; no mixes stands for all.
constexpr struct {
  std::string_view mixes;
  std::string_view matrices;
  bool (*fits)(const Place&);
  std::string_view format;
} kUpgrades[] = {
    {"", kKeys, has_eight_experts, "q8_0"},
    {"", kValues, has_eight_experts, "q8_0"},
    {"q2_k q3_k_s q3_k_m q4_k_s q4_k_m iq4_nl iq4_xs", kAttentionOut, has_eight_experts, "q5_k"},
    {"q2_k", kValues, has_few_keys, "q4_k"},
    {"q2_k", kValues, always, "q3_k"},
    {"q2_k", kAttentionOut, always, "q3_k"},
    {"q2_k", kDown, always, "q3_k"},
    {"q3_k_m", kValues, in_first<2>, "q5_k"},
    {"q3_k_m", kDown, in_first_part_of<16>, "q5_k"},
    {"q3_k_m", kValues, always, "q4_k"},
    {"q3_k_m", kAttentionOut, always, "q4_k"},
    {"q3_k_m", kDown, always, "q4_k"},
    {"q3_k_l", kValues, always, "q5_k"},
    {"q3_k_l", kAttentionOut, [](const Place& at) { return !has_eight_experts(at); }, "q5_k"},
    {"q3_k_l", kDown, always, "q5_k"},
    {"q4_k_s", kValues, in_first<4>, "q5_k"},
    {"iq4_nl iq4_xs", kValues, has_few_keys, "q5_k"},
    {"q4_k_s iq4_nl iq4_xs", kDown, in_first_part_of<8>, "q5_k"},
    {"q4_k_m q5_k_m", kValues, is_favoured, "q6_k"},
    {"q4_k_m q5_k_m", kDown, is_favoured, "q6_k"},
};

template <class Test>
bool any_word(std::string_view words, const Test& test) {
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (test(word)) return true;
    words.remove_prefix(std::min(words.size(), word.size() + 1));
  }
  return false;
}

// The first number in a tensor's name.
Index layer_in(std::string_view name) {
  Index layer = 0;
  name.remove_prefix(std::min(name.size(), name.find_first_of("0123456789")));
  std::from_chars(name.data(), name.data() + name.size(), layer);
  return layer;
}

// llama.cpp's choice among the blocks of 32, for rows that a larger block does not divide.
Format in_small_blocks(Format format) {
  constexpr std::pair<std::string_view, std::string_view> kStandIns[] = {
      {"q2_k", "q4_0"}, {"q3_k", "q4_0"},     {"q4_k", "q5_0"},    {"q5_k", "q5_1"},
      {"q6_k", "q8_0"}, {"iq4_xs", "iq4_nl"}, {"nvfp4", "iq4_nl"}, {"nvfp4_2d", "iq4_nl"}};
  for (const auto& [large, small] : kStandIns) {
    if (format.name() == large) return small;
  }
  return format;
}

}  // namespace

std::vector<std::string> model_formats() {
  std::vector<std::string> names(std::begin(kFloatNames), std::end(kFloatNames));
  for (const Format format : formats()) names.emplace_back(format.name());
  names.insert(names.end(), std::begin(kMixNames), std::end(kMixNames));
  return names;
}

std::string parse_model_format(std::string_view name) {
  std::string lower = to_lower(trim(name));
  const std::vector<std::string> known = model_formats();
  if (!is_among(lower, known)) {
    throw FormatError(message("unknown format '", name, "'; expected one of ",
                              join_names(known, std::identity{})));
  }
  return lower;
}

WeightType main_type(std::string_view format) {
  if (is_among(format, kFloatNames)) return parse_dtype(format);
  return Format(is_among(format, kMixNames) ? format.substr(0, format.rfind('_')) : format);
}

std::string name_of(const WeightType& type) {
  if (const auto* format = std::get_if<Format>(&type)) return std::string(format->name());
  const auto* found = std::ranges::find(kFloatNames, std::get<DType>(type), parse_dtype);
  return std::string(found != std::end(kFloatNames) ? *found : name(std::get<DType>(type)));
}

Index bytes_as(const StoredWeight& weight, const WeightType& type) {
  const auto* format = std::get_if<Format>(&type);
  if (format == nullptr) return element_count(weight.shape) * itemsize(std::get<DType>(type));
  const DType dtype = weight.nominal_dtype();
  if (weight.role != Role::kExperts) return format->nbytes(weight.shape, dtype);
  return weight.shape[0] * format->nbytes({weight.shape[1], weight.shape[2]}, dtype);
}

Mix::Mix(std::string_view format, const Config& config, Use use, bool is_pure)
    : format_(parse_model_format(format)),
      dialect_(find_architecture(config).kind->gguf),
      use_(use),
      is_pure_(is_pure && !is_among(format_, kMixNames)) {
  if (dialect_ == nullptr) return;
  const auto size = [&](std::string_view setting, Index fallback) {
    const auto row = std::ranges::find(dialect_->settings, setting, &SettingNames::gguf);
    return row == dialect_->settings.end() ? fallback : config.size(row->transformers, fallback);
  };
  const Index heads = size("attention.head_count", 1);
  sizes_ = {.layers = size("block_count", 1),
            .heads_per_key = heads / size("attention.head_count_kv", heads),
            .experts = config.size("num_local_experts", config.size("num_experts", 1))};
}

WeightType Mix::wanted(const StoredWeight& weight) const {
  if (weight.role == Role::kFloats) return DType::kFloat32;
  const WeightType main = main_type(format_);
  const auto* format = std::get_if<Format>(&main);
  if (format == nullptr || is_pure_) return main;

  if (use_ == Use::kCompressedTensors) {
    if (!weight.gives_logits() && !weight.is_looked_up()) return main;
    return weight.nominal_dtype();
  }
  if (const Format fine("q6_k"); weight.gives_logits()) {
    return format->bits_per_value() < fine.bits_per_value() ? fine : main;
  }
  // Only GGUF's block types have mixes.
  if (format->row_multiple() == 1 || dialect_ == nullptr) return main;

  const std::string gguf_name = dialect_->gguf_name(weight.name()).value_or("");
  Place place = sizes_;
  place.layer = layer_in(gguf_name);
  const auto is_this_mix = [&](std::string_view word) { return word == format_; };
  const auto is_in_name = [&](std::string_view word) {
    return gguf_name.find(word) != std::string::npos;
  };
  for (const auto& [mixes, matrices, fits, upgrade] : kUpgrades) {
    if ((mixes.empty() || any_word(mixes, is_this_mix)) && any_word(matrices, is_in_name) &&
        fits(place)) {
      return Format(upgrade);
    }
  }
  return main;
}

WeightType Mix::type_of(const StoredWeight& weight, std::vector<std::string>& notices) const {
  const WeightType type = wanted(weight);
  const auto* format = std::get_if<Format>(&type);
  if (format == nullptr) return type;

  const Index row = weight.shape.back();
  const auto multiple = [&](Format of) {
    return use_ == Use::kGguf ? gguf_row_multiple(of).value_or(1) : of.row_multiple();
  };
  // llama.cpp applies NVFP4's tensor scale only to the products of a layer.
  const bool lacks_scale = use_ == Use::kGguf && format->spec().family == Family::kNvfp4 &&
                           (weight.is_looked_up() || weight.gives_logits());
  if (row % multiple(*format) == 0) return lacks_scale ? in_small_blocks(*format) : type;

  WeightType used = in_small_blocks(*format);
  if (row % multiple(std::get<Format>(used)) != 0) {
    used = use_ == Use::kGguf ? WeightType(DType::kFloat16) : Format("int8");
  }
  const std::string notice = message("Matrices with rows of ", row, " are ", name_of(used), ": ",
                                     *format, " needs a multiple of ", multiple(*format));
  if (!is_among(notice, notices)) notices.push_back(notice);
  return used;
}

}  // namespace nybble
