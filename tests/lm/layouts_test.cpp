// Published quantized checkpoints, on tensors small enough to work out by hand. The peer tests
// compare whole models with the libraries that write them.

#include "lm/layouts/layouts.h"

#include <cmath>

#include "core/integers.h"
#include "io/json_file.h"
#include "io/safetensors.h"
#include "nybble/quantize.h"
#include "support/errors.h"
#include "support/files.h"

namespace nybble::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;

constexpr char kE4M3One = 0x38;
constexpr char kE4M3Two = 0x40;

struct Part {
  std::string name;
  std::string dtype;
  std::vector<Index> shape;
  std::string bytes;
};

template <class T>
std::string raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

Part floats(const char* name, const std::vector<Index>& shape, const std::vector<float>& values) {
  return {name, "F32", shape, raw(values)};
}

Part fp8_ones(Index rows, Index columns) {
  return {"weight", "F8_E4M3", {rows, columns}, std::string(rows * columns, kE4M3One)};
}

std::string compressed(const std::string& format, const std::string& weights) {
  return R"({"quant_method": "compressed-tensors", "format": ")" + format +
         R"(", "config_groups": {"g": {"targets": ["Linear"], "weights": )" + weights + "}}}";
}

class Layouts : public ::testing::Test {
 protected:
  // Writes the parts of one module, an expert's, and joins them.
  void open(const std::string& settings, const std::vector<Part>& parts) {
    Json header = Json::object();
    std::string data;
    for (const Part& part : parts) {
      header["experts.0.w1." + part.name] = {
          {"dtype", part.dtype},
          {"shape", part.shape},
          {"data_offsets", {data.size(), data.size() + part.bytes.size()}}};
      data += part.bytes;
    }
    tensors.clear();
    const std::string text = header.dump();
    folder.write("model.safetensors", raw<std::uint64_t>({text.size()}) + text + data);
    folder.write("config.json", R"({"quantization_config": )" + settings + "}");
    tensors = stored = open_safetensors_folder(folder.path()).tensors;
    notices = join_quantized_weights(folder.path(), tensors);
  }

  Tensor weight() const { return tensors.at("experts.0.w1.weight").read(); }
  std::vector<float> values() const { return weight().to_vector<float>(); }

  TempFolder folder;
  UnreadTensors stored;
  UnreadTensors tensors;
  std::vector<std::string> notices;
};

// P-25 (c)
TEST_F(Layouts, OneMultipliesByItsTensorScaleAndTheOtherDivides) {
  const std::string sixes(8, 0x77);
  const Part two{"weight_scale", "F8_E4M3", {1, 1}, {kE4M3Two}};
  open(R"({"quant_method": "modelopt", "quant_algo": "NVFP4"})",
       {{"weight", "U8", {1, 8}, sixes}, two, floats("weight_scale_2", {}, {0.25})});
  EXPECT_EQ(values(), std::vector<float>(16, 3));
  open(compressed(
           "nvfp4-pack-quantized",
           R"({"type": "float", "num_bits": 4, "strategy": "tensor_group", "group_size": 16})"),
       {{"weight_packed", "U8", {1, 8}, sixes}, two, floats("weight_global_scale", {1}, {4})});
  EXPECT_EQ(values(), std::vector<float>(16, 3));
  EXPECT_EQ(weight().format(), Format("nvfp4"));
}

TEST_F(Layouts, Fp8BlocksMayBeRaggedAndTheirCodesAreTheFiles) {
  open(R"({"quant_method": "FP8", "fmt": "e4m3", "weight_block_size": [2, 2]})",
       {fp8_ones(3, 3), floats("weight_scale_inv", {2, 2}, {1, 2, 3, 4})});
  EXPECT_THAT(values(), ElementsAre(1, 1, 2, 1, 1, 2, 3, 3, 4));
  EXPECT_EQ(weight().codes().data(), stored.at("experts.0.w1.weight").read().codes().data());
  const TensorInfo& info = tensors.begin()->second.info;
  EXPECT_EQ(info.format, Format("fp8_block2d"));
  EXPECT_EQ(info.bytes, 9 + 16);
}

TEST_F(Layouts, PackedIntegersAreRaisedByHalfTheirRange) {
  open(compressed("pack-quantized", R"({"num_bits": 4, "group_size": -1, "symmetric": false})"),
       {{"weight_packed", "I32", {2, 1}, raw<std::uint32_t>({0xF80, 0x19A})},
        {"weight_shape", "I64", {2}, raw<Index>({2, 3})},
        {"weight_zero_point", "I32", {1, 1}, raw<std::uint32_t>({0x69})},
        floats("weight_scale", {2, 1}, {1, 10})});
  EXPECT_THAT(values(), ElementsAre(-9, -1, 6, 40, 30, -50));
  EXPECT_THAT(notices, IsEmpty());
}

TEST_F(Layouts, ScalesOfActivationsAreDroppedWithANotice) {
  folder.write("hf_quant_config.json", R"({"quantization": {"quant_algo": "FP8"}})");
  open("null", {fp8_ones(2, 2), floats("weight_scale", {}, {5}), floats("input_scale", {}, {7}),
                floats("k_scale", {}, {9})});
  EXPECT_THAT(tensors, ElementsAre(Key("experts.0.w1.weight")));
  EXPECT_THAT(values(), Each(5));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("activations and the KV cache are not rounded")));
}

TEST_F(Layouts, NybblesOwnFp8IsLeftAlone) {
  save(folder.path() / "model.safetensors",
       {{"experts.0.w1.weight", quantize(tensor({448.F, 7.F}, Shape{1, 2}), "fp8_e4m3")}});
  folder.write("config.json", "{}");
  tensors = open_safetensors_folder(folder.path()).tensors;
  EXPECT_THAT(join_quantized_weights(folder.path(), tensors), IsEmpty());
  EXPECT_THAT(values(), ElementsAre(448, 7));
}

TEST_F(Layouts, ASettingThatIsNotHonouredIsNamed) {
  const std::string base = R"({"quant_method": "compressed-tensors", )";
  const std::pair<std::string, const char*> kCases[] = {
      {"{}", "quant_method is missing"},
      {R"({"quant_method": "gptq", "bits": 4})", "quant_method is \"gptq\""},
      {R"({"quant_method": "awq"})", "quant_method is \"awq\""},
      {R"({"quant_method": "bitsandbytes"})", "quant_method is \"bitsandbytes\""},
      {R"({"quant_method": "mxfp4"})", "quant_method is \"mxfp4\""},
      {R"({"quant_method": "fp8", "fmt": "e5m2"})", "fmt is \"e5m2\""},
      {R"({"quant_method": "fp8", "expert_dtype": "fp4"})", "expert_dtype is \"fp4\""},
      {R"({"quant_method": "fp8", "scale_fmt": "log"})", "scale_fmt is \"log\""},
      {R"({"quant_method": "fp8", "weight_block_size": [0, 128]})", "weight_block_size is [0,128]"},
      {R"({"quant_method": "fp8", "rotate": true})", "rotate is true"},
      {R"({"quant_method": "modelopt", "quant_algo": "NVFP4_AWQ"})", "quant_algo is \"NVFP4_AWQ\""},
      {R"({"quant_algo": "NVFP4", "group_size": 32})", "group_size is 32"},
      {R"({"quant_algo": "MIXED_PRECISION", "quantized_layers": {"x": {"quant_algo": "W4A8_AWQ"}}})",
       "x: quant_algo is \"W4A8_AWQ\""},
      {base + R"("transform_config": {"config_groups": {"R1": {}}}})", "transform_config is"},
      {base + R"("sparsity_config": {"format": "sparse-24-bitmask"}})", "sparsity_config: format"},
      {base + R"("quantization_status": "calibration"})", "quantization_status is"},
      {compressed("marlin-24", "{}"), "format is \"marlin-24\""},
      {compressed("pack-quantized", R"({"actorder": "group"})"), "actorder is \"group\""},
      {compressed("pack-quantized", R"({"actorder": true})"), "actorder is true"},
      {compressed("pack-quantized", R"({"num_bits": 3})"), "num_bits is 3"},
      {compressed("int-quantized", R"({"dynamic": true})"), "dynamic is true"},
      {compressed("int-quantized", R"({"strategy": "token"})"), "strategy is \"token\""},
      {compressed("naive-quantized", R"({"type": "codebook"})"), "type is \"codebook\""},
      {compressed("float-quantized", R"({"type": "float", "symmetric": false})"), "symmetric is"},
  };
  for (const auto& [settings, cause] : kCases) {
    EXPECT_ERROR(open(settings, {}), FormatError, cause) << settings;
  }

  std::string groups = R"({"group_size": 1})";
  for (int size = 2; size <= 257; ++size) {
    const std::string number = std::to_string(size);
    groups += R"(}, ")" + number;
    groups += R"(": {"weights": {"group_size": )" + number + "}";
  }
  EXPECT_ERROR(open(compressed("int-quantized", groups), {}), FormatError, "at most 256 different");
}

TEST_F(Layouts, TensorsThatDoNotFitTheSettingsAreNamed) {
  const std::string fp8 = R"({"quant_method": "fp8", "weight_block_size": [1, 2]})";
  const std::string int8 = compressed("int-quantized", "{}");
  const Part codes{"weight", "I8", {1, 6}, "123456"};
  const Part scale = floats("weight_scale", {1}, {1});
  const struct {
    std::string settings;
    std::vector<Part> parts;
    const char* cause;
  } kCases[] = {
      {"null", {fp8_ones(1, 2)}, "w1.weight' is FP8 with no scale"},
      {fp8, {fp8_ones(1, 2)}, "w1.weight' is FP8 with no scale"},
      {"null", {fp8_ones(1, 2), scale}, "no quantization_config"},
      {fp8,
       {fp8_ones(2, 6), floats("weight_scale_inv", {3, 2}, {1, 2, 3, 4, 5, 6})},
       "weight_scale_inv (float32 [3, 2]); the quantization settings call for e4m3 in weight, "
       "with a weight_scale_inv for 1 by 2"},
      {int8, {floats("weight", {1, 1}, {1}), scale}, "weight (float32 [1, 1])"},
      {int8, {scale}, "is stored as weight_scale"},
      {int8, {codes, scale, {"weight_zero_point", "I8", {1}, "1"}}, "weight_zero_point (int8"},
      {compressed("int-quantized", R"({"symmetric": false})"), {codes, scale}, "weight_zero_point"},
      {int8, {codes, scale, floats("weight_global_scale", {1}, {2})}, "weight_global_scale"},
      {int8, {codes, scale, {"weight_g_idx", "I32", {1}, "1234"}}, "actorder"},
      {int8, {codes, scale, floats("pre_quant_scale", {1}, {2})}, "pre_quant_scale' rescales"},
      {int8, {codes, floats("weight_scale", {1}, {NAN})}, "its weight_scale holds nan"},
      {compressed("int-quantized", R"({"group_size": 3}}, "h": {"weights": {"group_size": 4})"),
       {codes, floats("weight_scale", {1, 2}, {1, 2})},
       "fits two of the config_groups"},
      {compressed("pack-quantized", "{}"),
       {{"weight_packed", "I32", {1, 1}, "1234"},
        {"weight_shape", "I64", {2}, raw<Index>({1, 5})},
        scale},
       "weight_packed (int32 [1, 1])"},
  };
  for (const auto& c : kCases) {
    EXPECT_ERROR((open(c.settings, c.parts), weight()), FormatError, c.cause);
  }
}

}  // namespace
}  // namespace nybble::testing
