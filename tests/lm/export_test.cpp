#include <filesystem>
#include <tuple>
#include <utility>

#include "core/message.h"
#include "lm/tiny_model.h"
#include "nybble/nybble.h"
#include "nybble/quantize_model.h"
#include "support/compare.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

namespace fs = std::filesystem;

Tensor logits_of(const fs::path& path, std::optional<std::string> format = {}) {
  const ModelOptions options{
      .format = std::move(format), .activations = Activations::kFloat, .kv = DType::kFloat32};
  return Model::load(path.string(), options).logits(random_tokens(24));
}

class Export : public ::testing::Test {
 protected:
  // As `Model::load` rounds, which is then the reference.
  fs::path write(const std::string& name, const std::string& format, bool is_pure = true) {
    fs::path path = outputs.path() / name;
    written = quantize_model(source.path().string(), path,
                             {.format = format, .rounding = {.search = false, .pure = is_pure}});
    return path;
  }

  Index files_left() const { return std::distance(fs::directory_iterator(outputs.path()), {}); }

  TempFolder source;
  TempFolder outputs;
  QuantizedModelInfo written;
};

TEST_F(Export, EveryFamilyKeepsItsLogitsInBothContainers) {
  const std::pair<const char*, TinyModel> kModels[] = {
      {"biases", TinyModel::llama(R"({"attention_bias": true, "mlp_bias": true, "head_dim": 32})")},
      {"linear", TinyModel::llama(R"({"rope_scaling": {"type": "linear", "factor": 3}})")},
      {"llama3", TinyModel::llama(R"({"rope_scaling": {"rope_type": "llama3", "factor": 8,
          "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 64}})")},
      {"qwen2", TinyModel::llama(R"({"model_type": "qwen2"})")},
      {"mixtral", TinyModel::mixtral()},
      {"qwen3moe", TinyModel::qwen3_moe(R"({"decoder_sparse_step": 1, "norm_topk_prob": true})")},
      {"gpt2", TinyModel::gpt2()}};
  for (const auto& [name, model] : kModels) {
    model.write(source);
    for (const std::string format : {"f32", "q4_0", "mxfp4"}) {
      const Tensor want = logits_of(source.path(), format);
      for (const char* ending : {".gguf", ""}) {
        SCOPED_TRACE(name + format + ending);
        EXPECT_TRUE(within_l2(logits_of(write(name + format + ending, format)), want, 1e-5));
      }
    }
  }
}

TEST_F(Export, AFolderHoldsEveryFormat) {
  for (const TinyModel& model : {TinyModel::gpt2(), TinyModel::qwen3_moe()}) {
    model.write(source);
    for (const std::string& format : model_formats()) {
      SCOPED_TRACE(format);
      const fs::path path = write("model", format);
      EXPECT_TRUE(same_bits(logits_of(path), logits_of(source.path(), format)));
      Index bytes = 0;
      for (const auto& file : fs::directory_iterator(path))
        bytes += static_cast<Index>(file.file_size());
      EXPECT_EQ(written.bytes, bytes);
      fs::remove_all(path);
    }
  }
}

TEST_F(Export, FusedExpertsAreWrittenApart) {
  TinyModel model = TinyModel::qwen3_moe(R"({"decoder_sparse_step": 1, "norm_topk_prob": true})");
  const Tensor want =
      model.load({.format = "q8_0", .activations = Activations::kFloat, .kv = DType::kFloat32})
          .logits(random_tokens(24));
  for (const std::string prefix : {"model.layers.0.mlp.experts.", "model.layers.1.mlp.experts."}) {
    const auto stacked = [&](const std::string& part) {
      std::vector<Tensor> matrices(5);
      for (int i = 0; i < 5; ++i) {
        matrices[i] = model.tensors.extract(message(prefix, i, part)).mapped();
      }
      return stack(matrices);
    };
    model.tensors[prefix + "down_proj"] = stacked(".down_proj.weight");
    model.tensors[prefix + "gate_up_proj"] =
        concatenate({stacked(".gate_proj.weight"), stacked(".up_proj.weight")}, 1);
  }
  model.write(source);
  EXPECT_TRUE(same_bits(logits_of(write("model", "q8_0")), want));
  EXPECT_TRUE(
      load(outputs.path() / "model").contains("model.layers.1.mlp.experts.4.up_proj.weight"));
  EXPECT_TRUE(within_l2(logits_of(write("model.gguf", "q8_0")), want, 1e-5));
}

TEST_F(Export, ExpertsReachGgufUnderAnyNamesThatLoad) {
  const auto renamed = [](TinyModel model, std::string_view from, std::string_view to) {
    for (const auto& [name, x] : std::exchange(model.tensors, {})) {
      std::string changed = name;
      if (const auto at = name.find(from); at != std::string::npos) {
        changed.replace(at, from.size(), to);
      }
      model.tensors[changed] = x;
    }
    return model;
  };
  const TinyModel qwen =
      TinyModel::qwen3_moe(R"({"decoder_sparse_step": 1, "norm_topk_prob": true})");
  for (const TinyModel& model : {renamed(TinyModel::mixtral(), "block_sparse_moe", "mlp"),
                                 renamed(qwen, ".mlp.", ".block_sparse_moe.")}) {
    model.write(source);
    const fs::path path = write("model.gguf", "f32");
    EXPECT_TRUE(within_l2(logits_of(path), logits_of(source.path()), 1e-5));
    fs::remove(path);
  }
}

TEST_F(Export, AMixRaisesTheMatricesThatLlamaCppRaises) {
  const std::tuple<TinyModel, std::string, std::string> kCases[] = {
      {TinyModel::llama(), "model.layers.1.self_attn.v_proj", "model.layers.1.mlp.down_proj"},
      {TinyModel::mixtral(), "model.layers.1.self_attn.v_proj",
       "model.layers.1.block_sparse_moe.experts.0.w2"},
      {TinyModel::gpt2(), "h.1.attn.c_attn", "h.1.mlp.c_proj"}};
  for (const auto& [model, values, down] : kCases) {
    model.write(source);
    fs::remove(write("model.gguf", "q4_k_m"));
    std::vector<std::string> raised;
    for (const QuantizedTensorInfo& info : written.tensors) {
      // In rows this short, q8_0 stands in for q6_k.
      const bool is_of_layer =
          info.name.starts_with("h.") || info.name.starts_with("model.layers.");
      if (is_of_layer && info.format == "q8_0") raised.push_back(info.name);
    }
    EXPECT_EQ(raised, (std::vector{values + ".weight", down + ".weight"}));
  }
}

TEST_F(Export, OutputsCanBeConvertedAgain) {
  for (const auto& [ending, model] :
       {std::pair{".gguf", TinyModel::llama()}, std::pair{"", TinyModel::gpt2()}}) {
    model.write(source);
    const fs::path first = write(std::string("first") + ending, "q8_0");
    const fs::path second = outputs.path() / (std::string("second") + ending);
    const QuantizedModelInfo again = quantize_model(first.string(), second, {.format = "q4_0"});
    EXPECT_TRUE(again.notices.at(0).starts_with("Warning: this model is quantized already"));
    quantize_model(first.string(), second, {.format = "f32", .overwrite = true});
    EXPECT_TRUE(within_l2(logits_of(second), logits_of(first), 1e-5));
  }
}

TEST_F(Export, WhatLlamaCppWouldRunWronglyIsRefused) {
  const std::pair<const char*, TinyModel> kModels[] = {
      {"decoder_sparse_step", TinyModel::qwen3_moe()},
      {"norm_topk_prob", TinyModel::qwen3_moe(R"({"decoder_sparse_step": 1})")},
      {"sliding_window", TinyModel::llama(R"({"model_type": "qwen2", "use_sliding_window": true,
                                              "sliding_window": 8, "max_window_layers": 1})")}};
  for (const auto& [setting, model] : kModels) {
    model.write(source);
    EXPECT_ERROR(write("model.gguf", "q8_0"), FormatError, setting);
  }
  TinyModel::gpt2().write(source);
  for (const char* format : {"nvfp4", "int8"}) {
    EXPECT_ERROR(write("model.gguf", format), FormatError, format);
  }
  for (const char* patch : {R"({"model_type": "qwen2"})", R"({"mlp_bias": true})"}) {
    TinyModel::llama(patch).write(source);
    EXPECT_ERROR(write("model.gguf", "nvfp4"), FormatError, "would misread");
  }
  EXPECT_EQ(files_left(), 0);
}

TEST_F(Export, CancellingAtAnyStepLeavesNothing) {
  TinyModel::llama().write(source);
  for (const char* name : {"model.gguf", "model"}) {
    for (int steps = 0; files_left() == 0; steps += 3) {
      int left = steps;
      try {
        quantize_model(source.path().string(), outputs.path() / name,
                       {.format = "q8_0", .progress = [&](const Progress&) { return left-- > 0; }});
        EXPECT_GT(steps, 10);
      } catch (const Cancelled&) {
        ASSERT_EQ(files_left(), 0) << steps;
      }
    }
    fs::remove_all(outputs.path() / name);
  }
}

TEST_F(Export, AWeightThatCannotBeRoundedIsNamed) {
  TinyModel model = TinyModel::llama();
  Tensor& weight = model.tensors.at("model.layers.1.mlp.up_proj.weight");
  weight = weight / 0.0;
  model.write(source);
  for (const char* format : {"int8", "bf16", "mxfp4"}) {
    EXPECT_ERROR(write("model", format), FormatError, "layers.1.mlp.up_proj");
  }
  weight = full_like(weight, 1e5);
  model.write(source);
  EXPECT_ERROR(write("model.gguf", "f16"), FormatError, "not finite in f16");
  EXPECT_EQ(files_left(), 0);
}

}  // namespace
}  // namespace nybble::testing
