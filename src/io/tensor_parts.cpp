#include "io/tensor_parts.h"

#include <set>
#include <utility>

#include "core/ascii.h"
#include "io/file_error.h"
#include "nybble/ops/shape.h"
#include "ops/parts.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

// One of the arrays that a tensor is stored as.
struct PartLayout {
  std::string_view role;
  DType dtype;
  Shape shape;
  Tensor Parts::* member = nullptr;  // Null for the one part of an unquantized tensor.
};

PartLayout plain_layout(DType dtype, Shape shape) {
  if (dtype == DType::kBFloat16) return {"bits", DType::kInt16, shape};
  if (dtype != DType::kComplex128) return {"values", dtype, shape};
  if (shape.size() == kMaxRank) shape = {element_count(shape)};
  shape.push_back(2);
  return {"pairs", DType::kFloat64, shape};
}

std::vector<PartLayout> layouts_of(const Description& description) {
  const Shape& shape = description.shape;
  if (!description.encoding) return {plain_layout(description.dtype, shape)};
  const Encoding& encoding = *description.encoding;
  std::vector<PartLayout> layouts{
      {"codes", DType::kUInt8, encoding.code_shape(shape, description.dtype), &Parts::codes}};
  if (!encoding.has_elements()) return layouts;

  layouts.push_back(
      {"scales", encoding.scale_dtype(), encoding.scale_shape(shape), &Parts::scales});
  if (encoding.has_zero_points) {
    layouts.push_back(
        {"zero_points", DType::kFloat32, encoding.scale_shape(shape), &Parts::zero_points});
  }
  if (encoding.tensor_scale != TensorScale::kNone) {
    layouts.push_back({"tensor_scale", DType::kFloat32, {1}, &Parts::tensor_scale});
  }
  return layouts;
}

class Splitter {
 public:
  explicit Splitter(const TensorMap& tensors) {
    for (const auto& [name, tensor] : tensors) names_.insert(name);
  }

  void add_whole(const std::string& name, const Tensor& tensor) {
    arrays_.push_back({name, tensor.dtype(), tensor.shape(), [tensor] { return tensor; }});
  }

  Description add_parts(const std::string& stem, const Tensor& tensor) {
    Description description = describe(tensor);
    for (UnwrittenArray& array : arrays_of_parts(stem, description, [tensor] { return tensor; })) {
      std::string& listed = description.parts.at(array.name.substr(stem.size() + 1));
      while (!names_.insert(listed).second) listed += '_';
      array.name = listed;
      arrays_.push_back(std::move(array));
    }
    if (const auto copy = description.encoding ? tensor.columnwise() : std::nullopt) {
      description.columnwise =
          std::make_shared<Description>(add_parts(stem + ".columnwise", *copy));
    }
    return description;
  }

  std::vector<UnwrittenArray> take_arrays() { return std::move(arrays_); }

 private:
  std::set<std::string> names_;
  std::vector<UnwrittenArray> arrays_;
};

// The bytes of `part` as another dtype, which needs no more alignment.
Tensor reinterpret(const Tensor& part, DType dtype, const Shape& shape) {
  const Tensor bytes = contiguous(part);
  return from_memory(const_cast<void*>(bytes.data()), dtype, shape,
                     {.deleter = [bytes] {}, .read_only = !part.is_writable()});
}

UnreadTensor take_part(const fs::path& path, const std::string& name,
                       const Description& description, const PartLayout& layout,
                       UnreadTensors& arrays) {
  const auto named = description.parts.find(layout.role);
  if (named == description.parts.end())
    reject_tensor(path, name, "names no array for its ", layout.role);
  auto array = arrays.extract(named->second);
  if (!array) {
    reject_tensor(path, name, "lacks its ", layout.role, ": '", printable(named->second),
                  "' is missing, or is another part already");
  }
  const TensorInfo& found = array.mapped().info;
  if (found.format || found.dtype != layout.dtype || found.shape != layout.shape) {
    reject_tensor(path, name, "has ", layout.role, " of ", found.type, " ", found.shape,
                  "; expected ", layout.dtype, " ", layout.shape);
  }
  return std::move(array.mapped());
}

// Takes the tensor's parts out of `arrays`.
UnreadTensor join(const fs::path& path, const std::string& name, const Description& description,
                  UnreadTensors& arrays) {
  const std::vector<PartLayout> layouts = layouts_of(description);
  if (description.parts.size() > layouts.size() || description.tensor_scale_value) {
    reject_tensor(path, name, "has parts beside its ",
                  join_names(layouts, [](const PartLayout& layout) { return layout.role; }));
  }
  std::vector<std::pair<Tensor Parts::*, UnreadTensor>> unread;
  unread.reserve(layouts.size() + 1);
  for (const PartLayout& layout : layouts) {
    unread.emplace_back(layout.member, take_part(path, name, description, layout, arrays));
  }
  if (description.columnwise) {
    unread.emplace_back(&Parts::columnwise, join(path, name, *description.columnwise, arrays));
  }

  Index bytes = 0;
  for (const auto& [member, part] : unread) bytes += part.info.bytes;
  const auto read = [path, name, description, unread] {
    if (!description.encoding)
      return reinterpret(unread[0].second.read(), description.dtype, description.shape);
    Parts parts;
    for (const auto& [member, part] : unread) parts.*member = part.read();
    return blame_tensor(path, name, [&] {
      return assemble("load", *description.encoding, description.shape, description.dtype, parts);
    });
  };
  return {tensor_info(name, description.shape, description.dtype, description.format(), bytes),
          read};
}

}  // namespace

Index SplitTensors::bytes() const {
  Index total = 0;
  for (const UnwrittenArray& array : arrays) total += array.bytes();
  return total;
}

SplitTensors split_into_parts(const fs::path& path, const TensorMap& tensors,
                              const Metadata& metadata, bool (*has_dtype)(DType)) {
  if (tensors.contains(kMetadataName)) {
    reject_tensor(path, kMetadataName, "has the name that the file keeps for metadata; rename it");
  }
  Splitter splitter(tensors);
  Descriptions descriptions;
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.format() && has_dtype(tensor.dtype())) {
      splitter.add_whole(name, tensor);
    } else {
      descriptions.emplace(name, splitter.add_parts(name, tensor));
    }
  }
  SplitTensors split{splitter.take_arrays(), metadata, descriptions.empty()};
  put_descriptions(descriptions, split.metadata);
  check_description_size(path, split.metadata);
  return split;
}

std::vector<UnwrittenArray> arrays_of_parts(const std::string& stem, Description& description,
                                            const std::function<Tensor()>& make) {
  std::vector<UnwrittenArray> arrays;
  for (const PartLayout& layout : layouts_of(description)) {
    const auto make_part = [make, member = layout.member] {
      return member == nullptr ? make() : parts_of(make()).*member;
    };
    arrays.push_back(
        {stem + '.' + std::string(layout.role), layout.dtype, layout.shape, make_part});
    description.parts.emplace(layout.role, arrays.back().name);
  }
  return arrays;
}

OpenedFile join_parts(const fs::path& path, OpenedFile arrays) {
  OpenedFile joined{.metadata = std::move(arrays.metadata)};
  for (const auto& [name, description] : take_descriptions(path, joined.metadata)) {
    joined.tensors.emplace(name, join(path, name, description, arrays.tensors));
  }
  joined.tensors.merge(arrays.tensors);
  if (!arrays.tensors.empty()) {
    reject_tensor(path, arrays.tensors.begin()->first, "appears twice: as an array, and as parts");
  }
  return joined;
}

}  // namespace nybble
