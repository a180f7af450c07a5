#include "lm/export/compressed_layout.h"

#include "core/message.h"
#include "formats/encoding.h"
#include "lm/layouts/scheme.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"

namespace nybble {
namespace {

using namespace layouts;

constexpr std::string_view kE4m3Codes = "fp8_e4m3";

bool has_four_bits(const Encoding& encoding) {
  return encoding.element == Element::kInt4 || encoding.element == Element::kE2M1;
}

const char* storage_name(const Encoding& encoding) {
  switch (encoding.family()) {
    case Family::kInteger:
      return "pack-quantized";
    case Family::kNvfp4:
      return "nvfp4-pack-quantized";
    case Family::kMx:
      return has_four_bits(encoding) ? "mxfp4-pack-quantized" : "mxfp8-quantized";
    default:
      return "float-quantized";
  }
}

// NVFP4 keeps a scale for each row, even where rows share it.
BlockShape stored_block(const Encoding& encoding) {
  return encoding.family() == Family::kNvfp4 ? kNvfp4Block : encoding.block;
}

Json weight_settings(const Encoding& encoding) {
  const BlockShape block = stored_block(encoding);
  Json result = {{"type", encoding.family() == Family::kInteger ? "int" : "float"},
                 {"num_bits", has_four_bits(encoding) ? 4 : 8},
                 {"symmetric", true},
                 {"dynamic", false}};
  if (block == kPerTensor || block == kPerRow) {
    result["strategy"] = block == kPerRow ? "channel" : "tensor";
  } else if (block.rows > 1) {
    result.update({{"strategy", "block"}, {"block_structure", {block.rows, block.columns}}});
  } else {
    result["strategy"] = encoding.family() == Family::kNvfp4 ? "tensor_group" : "group";
    result["group_size"] = block.columns;
  }
  if (encoding.family() == Family::kNvfp4) result["scale_dtype"] = "torch.float8_e4m3fn";
  if (encoding.family() == Family::kMx) result["scale_dtype"] = "torch.uint8";
  return result;
}

}  // namespace

std::vector<UnwrittenArray> compressed_arrays(const std::string& module, Format format,
                                              const Shape& shape,
                                              const std::function<Tensor()>& make) {
  const Encoding encoding(format.spec());
  const auto name = [&](std::string_view part) { return message(module, ".", part); };
  const auto codes = [make] { return make().codes(); };
  const Index row_bytes = encoding.row_bytes(shape[1]);

  std::vector<UnwrittenArray> arrays;
  if (encoding.family() == Family::kInteger) {
    // Codes in words are raised by half their range, as nybble's int4 codes are already.
    const int raise = has_four_bits(encoding) ? 0 : 0x80;
    arrays.push_back({name(kPacked), DType::kInt32, {shape[0], row_bytes / 4}, [codes, raise] {
                        return bitwise_xor(codes(), raise);
                      }});
    arrays.push_back({name(kShape), DType::kInt64, {2}, [shape] {
                        return tensor(std::vector<Index>{shape[0], shape[1]});
                      }});
  } else if (has_four_bits(encoding)) {
    arrays.push_back({name(kPacked), DType::kUInt8, {shape[0], row_bytes}, codes});
  } else {
    arrays.push_back({name(kWeight), DType::kUInt8, shape, codes, kE4m3Codes});
  }

  const bool is_nvfp4 = encoding.family() == Family::kNvfp4;
  const Shape grid = encoding.has_one_scale() ? Shape{1}
                                              : Shape{encoding.scale_row(shape[0] - 1) + 1,
                                                      encoding.scale_columns(shape[1])};
  arrays.push_back({name(kScale), encoding.scale_dtype(), grid,
                    [make] { return make().scales().value(); }, is_nvfp4 ? kE4m3Codes : ""});
  if (is_nvfp4) {
    arrays.push_back({name(kDivisor), DType::kFloat32, {1}, [make] {
                        const auto factor = make().tensor_scale().value().item<float>();
                        return tensor({factor > 0 ? 1 / factor : 1.F});
                      }});
  }
  return arrays;
}

Json compressed_config(Format format, const std::vector<std::string>& plain) {
  const Encoding encoding(format.spec());
  const Json group = {{"targets", Json::array({"Linear"})},
                      {"format", storage_name(encoding)},
                      {"weights", weight_settings(encoding)}};
  return {{"quant_method", "compressed-tensors"},
          {"format", storage_name(encoding)},
          {"quantization_status", "compressed"},
          {"config_groups", {{"group_0", group}}},
          {"ignore", plain}};
}

}  // namespace nybble
