#include "io/atomic_file.h"
#include "io/gguf_writer.h"
#include "lm/models/architectures.h"
#include "lm/tiny_model.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

namespace fs = std::filesystem;

// A tiny model as GGUF, by the tables read backwards. The peer tests check those against llama.cpp.
struct GgufModel {
  explicit GgufModel(const TinyModel& tiny) {
    const Architecture& architecture = find_architecture(Config(tiny.config, "tiny"));
    metadata["general.architecture"] = architecture.gguf.name;
    for (const SettingNames& row : architecture.gguf_settings()) {
      const auto found = tiny.config.find(std::string(row.transformers));
      if (found != tiny.config.end()) metadata[architecture.gguf.key(row.gguf)] = *found;
    }
    for (auto [name, x] : tiny.tensors) {
      const bool turns = name.ends_with("q_proj.weight") || name.ends_with("k_proj.weight");
      if (turns && architecture.gguf.pairing == RopePairing::kAdjacent) {
        x = reshape(swapaxes(reshape(x, {-1, 2, 8, 64}), 1, 2), x.shape());
      }
      tensors.emplace(architecture.kind->gguf->gguf_name(name).value(), x);
    }
  }

  fs::path write(const TempFolder& folder, const std::string& name = "model.gguf") const {
    GgufMetadata values;
    for (const auto& [key, value] : metadata.items()) {
      if (value.is_string()) values.emplace_back(key, value.get<std::string>());
      if (value.is_boolean()) values.emplace_back(key, value.get<bool>());
      if (value.is_number_float()) values.emplace_back(key, value.get<double>());
      if (value.is_number_integer()) values.emplace_back(key, value.get<std::uint32_t>());
    }
    AtomicFile out(folder.path() / name);
    write_gguf(out, tensors, values, {});
    out.commit();
    return out.path();
  }

  // Deals the tensors out to three files in turn.
  void write_split(const TempFolder& folder) const {
    for (int index = 0; index < 3; ++index) {
      GgufModel part = *this;
      if (index > 0) part.metadata = Json::object();
      part.metadata.update(
          {{"split.no", index}, {"split.count", 3}, {"split.tensors.count", tensors.size()}});
      std::erase_if(part.tensors, [&, i = 0](const auto&) mutable { return i++ % 3 != index; });
      part.write(folder, part_name(index));
    }
  }

  static std::string part_name(int index) {
    return "m-0000" + std::to_string(index + 1) + "-of-00003.gguf";
  }

  Model load(const ModelOptions& options = {}) const {
    const TempFolder folder;
    return Model::load(write(folder).string(), options);
  }

  Json metadata;
  TensorMap tensors;
};

Tensor some_logits(const Model& model) { return model.logits(random_tokens(14)); }

TEST(GgufModels, GiveTheLogitsOfTheirFolders) {
  const ModelOptions options{.kv = DType::kFloat32};
  for (const TinyModel& tiny :
       {TinyModel::llama(), TinyModel::llama(R"({"model_type": "mistral", "sliding_window": 9})"),
        TinyModel::mixtral(), TinyModel::llama(R"({"model_type": "qwen2"})"),
        TinyModel::qwen3_moe(R"({"norm_topk_prob": false})")}) {
    const Model model = GgufModel(tiny).load(options);
    EXPECT_EQ(model.info().architecture, tiny.config.at("model_type").get<std::string>());
    EXPECT_TRUE(tight(some_logits(model), some_logits(tiny.load(options)))) << tiny.config;
  }
}

TEST(GgufModels, ApplyEachExpertsNvfp4Scale) {
  GgufModel apart(TinyModel::qwen3_moe());
  GgufModel stacked = apart;
  std::vector<Tensor> codes;
  std::vector<Tensor> scales;
  std::vector<Tensor> factors;
  for (int i = 0; i < 5; ++i) {
    const std::string name = "blk.1.ffn_up." + std::to_string(i) + ".weight";
    const Tensor q = quantize(stacked.tensors.extract(name).mapped() * (i + 1), "nvfp4");
    apart.tensors[name] = q.dequantize();
    codes.push_back(q.codes());
    scales.push_back(*q.scales());
    factors.push_back(*q.tensor_scale());
  }
  stacked.tensors["blk.1.ffn_up_exps.weight"] =
      from_codes("nvfp4", {5, 32, 64}, stack(codes), {.scales = stack(scales)});
  // The writer keeps an NVFP4 tensor's scale to itself, so this one gets its name afterwards.
  stacked.tensors["blk.1.ffn_up_exps.SCALE"] = concatenate(factors);
  const TempFolder folder;
  std::string bytes = read_bytes(stacked.write(folder));
  const fs::path path = folder.write("scaled.gguf", bytes.replace(bytes.find("SCALE"), 5, "scale"));

  for (const auto& format : {std::optional<std::string>(), std::optional<std::string>("f32")}) {
    const ModelOptions options{
        .format = format, .activations = Activations::kFloat, .kv = DType::kFloat32};
    EXPECT_TRUE(
        tight(some_logits(Model::load(path.string(), options)), some_logits(apart.load(options))));
  }
}

TEST(GgufModels, NameASettingThatCannotBeHonoured) {
  constexpr std::pair<const char*, const char*> kCases[] = {
      {R"({"general.architecture": "gemma2"})", "\"gemma2\"; expected a known architecture"},
      {R"({"llama.rope.scaling.type": "yarn"})", "llama.rope.scaling.type is \"yarn\""},
      {R"({"llama.rope.dimension_count": 8})", "llama.rope.dimension_count is 8"},
      {R"({"llama.attention.value_length": 8})", "llama.attention.value_length is 8"},
      {R"({"llama.attention.causal": false})", "llama.attention.causal is false"},
      {R"({"llama.expert_weights_scale": 2.5})", "llama.expert_weights_scale is 2.5"},
      {R"({"llama.logit_scale": 4})", "llama.logit_scale is 4"},
      {R"({"llama.block_count": null})", "llama.block_count is missing"},
      {R"({"llama.block_count": 3})", "blk.2.attn_norm.weight is missing"},
      {R"({"llama.block_count": 1})", "blk.1.attn_norm.weight has no place"},
      {R"({"llama.feed_forward_length": 8})", "blk.0.ffn_gate.weight is float32 [96, 64]"},
      {R"({"llama.expert_count": 2, "llama.expert_used_count": 1})", "blk.0.ffn_gate_inp.weight"},
  };
  for (const auto& [patch, cause] : kCases) {
    GgufModel model(TinyModel::llama());
    model.metadata.merge_patch(Json::parse(patch));
    EXPECT_ERROR(model.load(), FormatError, cause) << patch;
  }
  GgufModel model(TinyModel::llama());
  const Tensor want = some_logits(model.load());
  model.metadata.update({{"llama.expert_count", 0}, {"llama.attention.causal", true}});
  EXPECT_TRUE(same_bits(some_logits(model.load()), want));
  model.tensors["blk.0.ssm_a"] = ones({2});
  EXPECT_ERROR(model.load(), FormatError, "'blk.0.ssm_a' has no place");
}

TEST(GgufModels, RefuseHeadsOfNoSizeBesideAnEmptyFusedMatrix) {
  GgufModel model(TinyModel::llama());
  model.metadata["llama.attention.head_count"] = 128;
  model.tensors["blk.0.attn_qkv.weight"] = zeros({0, 64});
  EXPECT_ERROR(model.load(), FormatError, "'blk.0.attn_qkv.weight' has no place");
}

TEST(SplitGguf, OpensByAnyPartOrByItsFolder) {
  const GgufModel model(TinyModel::mixtral());
  const TempFolder folder;
  model.write_split(folder);
  folder.write("._" + GgufModel::part_name(0), "left by macOS");
  const Tensor want = some_logits(model.load());
  for (const fs::path& path : {folder.path() / GgufModel::part_name(0),
                               folder.path() / GgufModel::part_name(2), folder.path()}) {
    EXPECT_TRUE(same_bits(some_logits(Model::load(path.string())), want)) << path;
    EXPECT_EQ(load(path).size(), model.tensors.size());
    EXPECT_EQ(inspect(path).metadata.at("general.architecture"), "llama");
  }
}

TEST(SplitGguf, NamesWhatIsWrongWithItsParts) {
  const GgufModel model(TinyModel::llama());
  const TempFolder folder;
  const auto part = [&](int index) { return folder.path() / GgufModel::part_name(index); };
  for (const int missing : {0, 2}) {
    model.write_split(folder);
    fs::remove(part(missing));
    EXPECT_ERROR(Model::load(part(1).string()), IoError, GgufModel::part_name(missing) + ": part");
  }
  fs::copy_file(part(1), part(2));
  EXPECT_ERROR(load(part(0)), FormatError, "00003-of-00003.gguf: is not part 3");
  fs::rename(part(2), folder.path() / "renamed.gguf");
  EXPECT_ERROR(load(folder.path() / "renamed.gguf"), FormatError, "NAME-00001-of-00003.gguf");
  EXPECT_ERROR(Model::load(folder.path().string()), FormatError, "2 GGUF models");

  const TempFolder other;
  GgufModel(TinyModel::mixtral()).write_split(other);
  fs::copy_file(other.path() / GgufModel::part_name(2), part(2));
  EXPECT_ERROR(load(part(0)), FormatError, "of the same model");
}

}  // namespace
}  // namespace nybble::testing
