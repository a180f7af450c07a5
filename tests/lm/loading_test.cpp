#include <cmath>
#include <numbers>

#include "lm/models/rope_settings.h"
#include "lm/tiny_model.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kEmbedding = "model.embed_tokens.weight";
constexpr const char* kOutput = "lm_head.weight";

Tensor some_logits(const Model& model) { return model.logits(random_tokens(5)); }

std::vector<double> frequencies(std::string_view config) {
  return configured_frequencies(Config(Json::parse(config), "config.json"), 64);
}

// P-25 (a)
TEST(Loading, HoldsATiedMatrixOnceHoweverItIsStored) {
  TinyModel tiny = TinyModel::llama();
  const Index untied_bytes = tiny.load().info().weight_bytes;
  const Tensor shared = tiny.tensors[kOutput] = tiny.tensors[kEmbedding];
  const Tensor want = some_logits(tiny.load());
  tiny.config["tie_word_embeddings"] = true;
  for (const char* left_out : {"", kOutput, kEmbedding}) {
    TinyModel variant = tiny;
    variant.tensors.erase(left_out);
    const Model model = variant.load();
    EXPECT_TRUE(same_bits(some_logits(model), want)) << left_out;
    EXPECT_EQ(model.info().weight_bytes, untied_bytes - shared.nbytes()) << left_out;
  }
}

// P-26
TEST(RopeSettings, TheBaseMayStandInEitherPlace) {
  const Tensor want =
      tabulate({32}, [](Index i) { return std::pow(500000, i / -32.0); }, DType::kFloat64);
  for (const char* config :
       {R"({"rope_theta": 500000, "rope_scaling": null})",
        R"({"rope_parameters": {"rope_type": "default", "rope_theta": 500000.0}})"}) {
    EXPECT_TRUE(within_l2(frequencies(config), want, 1e-15)) << config;
  }
}

// P-26
TEST(RopeSettings, Llama3ScalingKeepsBlendsAndDivides) {
  const std::vector<double> plain = frequencies(R"({"rope_theta": 500000})");
  const std::string scaling = R"({"rope_type": "llama3", "factor": 32, "low_freq_factor": 1,
      "high_freq_factor": 4, "original_max_position_embeddings": 8192}})";
  for (const char* start : {R"({"rope_theta": 500000, "rope_scaling": )",
                            R"({"rope_theta": 500000, "rope_scaling": {}, "rope_parameters": )"}) {
    const std::vector<double> scaled = frequencies(start + scaling);
    for (int i = 0; i < 32; ++i) {
      const double wavelength = 2 * std::numbers::pi / plain[i];
      const double kept = i < 15 ? 1 : i < 18 ? (8192 / wavelength - 1) / 3 : 0;
      EXPECT_NEAR(scaled[i] / plain[i], kept + (1 - kept) / 32, 1e-14) << start << i;
    }
  }
}

TEST(RopeSettings, LinearScalingDividesAll) {
  EXPECT_EQ(frequencies(R"({"rope_scaling": {"type": "linear", "factor": 4}})")[5],
            frequencies("{}")[5] / 4);
}

TEST(Loading, NamesASettingThatItCannotHonour) {
  constexpr std::pair<const char*, const char*> kCases[] = {
      {R"({"model_type": "mamba"})", "model_type is \"mamba\""},
      {R"({"rope_scaling": {"rope_type": "unheard"}})", "rope_type is \"unheard\""},
      {R"({"rope_scaling": {"factor": 8}})", "type is missing"},
      {R"({"rope_scaling": {"type": "linear", "factor": 0}})", "factor is 0"},
      {R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor"},
      {R"({"hidden_act": "relu"})", "hidden_act"},
      {R"({"is_causal": false})", "is_causal"},
      {R"({"rope_parameters": {"full_attention": {}}})", "one set of RoPE settings"},
      {R"({"model_type": "mistral", "sliding_window": 0})", "sliding_window is 0"},
      {R"({"model_type": "mistral", "layer_types": ["full_attention"]})", "each of the 2 layers"},
      {R"({"model_type": "mistral", "layer_types": ["full_attention", "chunked"]})", "not chunked"},
      {R"({"layer_types": ["full_attention", "sliding_attention"]})", "no sliding window"},
      {R"({"model_type": "qwen2"})", "q_proj.bias is missing"},
      {R"({"model_type": "mixtral", "num_experts_per_tok": 9})", "at most the 8 experts"},
      {R"({"hidden_size": null})", "hidden_size is missing"},
      {R"({"hidden_size": "64"})", "hidden_size is \"64\""},
      {R"({"num_attention_heads": 0})", "num_attention_heads is 0"},
      {R"({"num_key_value_heads": 3})", "a divisor"},
      {R"({"quantization_config": {}})", "quantization_config"},
      {R"({"num_hidden_layers": 2000000000})", "model.layers.2.input_layernorm.weight is missing"},
      {R"({"num_hidden_layers": 2147483648})", "2147483648; expected a positive 32-bit integer"},
      {R"({"head_dim": 2000000000})", "the model's settings call for"},
      {R"({"vocab_size": 2000000000})", "the model's settings call for"},
      {R"({"model_type": "mixtral", "num_local_experts": 2000000000})", "gate.weight is missing"},
      {R"({"num_hidden_layers": 1})", "model.layers.1.input_layernorm.weight has no place"},
      {R"({"vocab_size": 500})", "[480, 64]; the model's settings call for floats [500, 64]"},
  };
  for (const auto& [patch, cause] : kCases) {
    TinyModel tiny = TinyModel::llama();
    tiny.config.merge_patch(Json::parse(patch));
    EXPECT_ERROR(tiny.load(), FormatError, cause) << patch;
  }
}

// P-7
TEST(Loading, SaysWhenRowsDoNotFitTheFormat) {
  const Model model = TinyModel::llama(R"({"intermediate_size": 172})").load({.format = "Q4_0"});
  EXPECT_THAT(model.info().notices, ::testing::ElementsAre(HasSubstr("rows of 172 are int8")));
}

// P-5
TEST(Loading, NamesAWeightThatCannotBeQuantized) {
  TinyModel tiny = TinyModel::llama();
  tiny.tensors[kOutput] = with_element(tiny.tensors[kOutput], 99, NAN);
  EXPECT_ERROR(tiny.load({.format = "q8_0"}), FormatError, kOutput);
}

TEST(Loading, ReadsMisalignedFilesAndThenNeedsThemNoMore) {
  const TinyModel tiny = TinyModel::gpt2();
  const Tensor want = some_logits(tiny.load());
  for (const Index misalignment : {0, 3}) {
    const TempFolder folder;
    tiny.write(folder, misalignment);
    const Model model = Model::load(folder.path().string());
    std::filesystem::resize_file(folder.path() / "model.safetensors", 0);
    EXPECT_TRUE(same_bits(some_logits(model), want));
  }
}

TEST(Loading, WorksOnIdsWithoutATokenizer) {
  const TempFolder folder;
  TinyModel::llama().write(folder);
  std::filesystem::remove(folder.path() / "tokenizer.json");
  const Model model = Model::load(folder.path().string());
  EXPECT_EQ(some_logits(model).shape(), (Shape{5, TinyModel::kVocabulary}));
  EXPECT_ERROR(Session(model).generate("Hello"), IoError, "tokenizer.json");
}

TEST(Loading, SizesNothingByTheContext) {
  const Model model = TinyModel::llama(R"({"max_position_embeddings": 2147483647})").load();
  EXPECT_TRUE(same_bits(some_logits(model), some_logits(TinyModel::llama().load())));
}

TEST(Loading, ReportsProgressAndCanBeCancelled) {
  std::vector<double> shares;
  TinyModel::llama().load({.progress = [&](const Progress& progress) {
    shares.push_back(static_cast<double>(progress.done) / progress.total);
    return true;
  }});
  ASSERT_GT(shares.size(), 2U);
  EXPECT_TRUE(std::ranges::is_sorted(shares));
  EXPECT_EQ(shares.back(), 1);
  EXPECT_ERROR(TinyModel::llama().load({.progress = [](const Progress& p) { return p.done == 0; }}),
               Cancelled, "Loading weights");
}

}  // namespace
}  // namespace nybble::testing
