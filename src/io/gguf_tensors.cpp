#include "io/gguf_tensors.h"

#include <vector>

#include "io/file_error.h"
#include "io/gguf_fp4.h"
#include "io/gguf_types.h"
#include "ops/parts.h"

namespace nybble {
namespace {

// A tensor of a type that nybble decodes.
struct Source {
  std::string name;
  GgufEntry entry;
  Description description;
  bool is_described;  // By the file; if not, `description` has the type's defaults.
  std::optional<GgufEntry> scale{};
};

// Tools such as llama-quantize copy metadata while they change tensors, so a description counts
// only if it still fits.
bool fits(const Description& description, const GgufEntry& entry) {
  const std::optional<GgufType> type = find_gguf_type(description.dtype, description.format());
  const Shape stored = description.shape.empty() ? Shape{1} : description.shape;
  return type && type->id == entry.type_id && stored == entry.shape;
}

Source source_of(const std::string& name, const GgufEntry& entry, const GgufType& type,
                 const Descriptions& descriptions) {
  const auto found = descriptions.find(name);
  if (found != descriptions.end() && fits(found->second, entry))
    return {name, entry, found->second, true};
  Description description{entry.shape, *type.dtype};
  if (type.format) description.encoding.emplace(type.format->spec());
  return {name, entry, description, false};
}

float read_factor(const Source& source) {
  const GgufEntry& scale = *source.scale;
  if (scale.type_id != find_gguf_type(DType::kFloat32, {})->id || element_count(scale.shape) != 1) {
    throw FormatError(message("its scale '", gguf_scale_name(source.name), "' is ",
                              gguf_type_name(scale.type_id), " ", scale.shape,
                              "; nybble reads only one F32 value for the whole tensor"));
  }
  return stored_tensor(scale.file, scale.offset, DType::kFloat32, {}).item<float>();
}

Tensor read_fp4(const MappedFile& file, const Source& source) {
  const Description& description = source.description;
  Encoding encoding = *description.encoding;
  Parts parts = from_gguf_blocks(
      file, file.bytes().substr(source.entry.offset, source.entry.bytes), encoding,
      description.shape, source.is_described ? NegativeZero::kKept : NegativeZero::kMadePositive);
  const auto under = [&](TensorScale kind, std::optional<float> value) {
    encoding.tensor_scale = kind;
    parts.tensor_scale = value ? tensor({*value}) : Tensor();
    return assemble("load", encoding, description.shape, description.dtype, parts);
  };
  if (!source.scale && description.tensor_scale_value) {
    throw FormatError(message("its scale '", gguf_scale_name(source.name), "' is missing"));
  }
  if (!source.scale) return under(TensorScale::kNone, {});

  const float factor = read_factor(source);
  if (description.tensor_scale_value && encoding.tensor_scale != TensorScale::kNone) {
    Tensor as_saved = under(encoding.tensor_scale, description.tensor_scale_value);
    if (as_saved.tensor_scale().value().item<float>() == factor) return as_saved;
  }
  return under(TensorScale::kMultiplies, factor);
}

Tensor read_tensor(const MappedFile& file, const Source& source) {
  const Shape& shape = source.description.shape;
  const DType dtype = source.description.dtype;
  const std::optional<Encoding>& encoding = source.description.encoding;
  if (!encoding) return stored_tensor(file, source.entry.offset, dtype, shape);
  if (encoding->has_elements()) return read_fp4(file, source);
  const Tensor codes =
      stored_tensor(file, source.entry.offset, DType::kUInt8, encoding->code_shape(shape, dtype));
  return assemble("load", *encoding, shape, dtype, {.codes = codes});
}

UnreadTensor decodable(const MappedFile& file, const Source& source) {
  const Description& description = source.description;
  const Index bytes = source.entry.bytes + (source.scale ? source.scale->bytes : 0);
  return {
      tensor_info(source.name, description.shape, description.dtype, description.format(), bytes),
      [file, source] {
        return blame_tensor(file.path(), source.name, [&] { return read_tensor(file, source); });
      }};
}

UnreadTensor undecodable(const MappedFile& file, const std::string& name, const GgufEntry& entry) {
  const std::string type = gguf_type_name(entry.type_id);
  return {
      {name, entry.shape, {}, {}, type, entry.bytes}, [path = file.path(), name, type]() -> Tensor {
        reject_tensor(path, name, "has type ", type, "; supported are ", supported_gguf_types());
      }};
}

}  // namespace

UnreadTensors gguf_tensors(const GgufEntries& entries, const Descriptions& descriptions,
                           ExpertScales expert_scales) {
  UnreadTensors tensors;
  std::vector<std::string> scale_names;
  for (const auto& [name, entry] : entries) {
    const std::optional<GgufType> type = find_gguf_type(entry.type_id);
    if (!type || !type->dtype) {
      tensors.emplace(name, undecodable(entry.file, name, entry));
      continue;
    }
    Source source = source_of(name, entry, *type, descriptions);
    if (type->format && type->format->spec().family == Family::kNvfp4) {
      const auto scale = entries.find(gguf_scale_name(name));
      const auto is_listed = [&] {
        return expert_scales == ExpertScales::kListed && entry.shape.size() == 3 &&
               scale->second.shape == Shape{entry.shape[0]};
      };
      if (scale != entries.end() && !is_listed()) {
        source.scale = scale->second;
        scale_names.push_back(scale->first);
      }
    }
    tensors.emplace(name, decodable(entry.file, source));
  }
  for (const std::string& name : scale_names) tensors.erase(name);
  return tensors;
}

}  // namespace nybble
