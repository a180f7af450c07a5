#include "io/safetensors_writer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "io/file_error.h"
#include "io/json_text.h"
#include "io/safetensors_types.h"
#include "io/tensor_parts.h"

namespace nybble {
namespace {

constexpr Index kDataAlignment = 64;

const SafetensorsType* find_type(DType dtype, std::string_view format = {}) {
  const auto* found = std::ranges::find_if(kSafetensorsTypes, [&](const SafetensorsType& type) {
    return type.dtype == dtype && type.format == format;
  });
  return found == std::end(kSafetensorsTypes) ? nullptr : found;
}

// The format allows no padding between arrays. In this order each still starts on a multiple of the
// largest power of two that divides its size, up to kDataAlignment.
std::vector<std::size_t> order_for_alignment(std::span<const UnwrittenArray> arrays) {
  std::vector<std::size_t> order(arrays.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    const std::string_view name = arrays[i].name;
    return std::pair(-std::gcd(arrays[i].bytes(), kDataAlignment), name);
  });
  return order;
}

struct Header {
  Header(std::span<const UnwrittenArray> arrays, const Metadata& metadata)
      : offsets(arrays.size()) {
    JsonObjectText json;
    json.add(kMetadataName, strings_json(metadata));
    for (const std::size_t i : order_for_alignment(arrays)) {
      const UnwrittenArray& array = arrays[i];
      offsets[i] = std::exchange(data_bytes, data_bytes + array.bytes());
      JsonObjectText fields;
      fields.add_string("dtype", find_type(array.dtype, array.format)->name);
      fields.add("shape", sizes_json(array.shape));
      fields.add("data_offsets", sizes_json({offsets[i], data_bytes}));
      json.add(array.name, fields.text());
    }
    text = json.text();
    constexpr Index kLengthBytes = sizeof(std::uint64_t);
    text.resize(round_up(kLengthBytes + std::ssize(text), kDataAlignment) - kLengthBytes, ' ');
  }

  std::string text;
  std::vector<Index> offsets;  // Of each array, from the header's end.
  Index data_bytes = 0;
};

}  // namespace

void write_safetensors(Output& out, const TensorMap& tensors, const SaveOptions& options) {
  const SplitTensors split =
      split_into_parts(out.path(), tensors, options.metadata,
                       [](DType dtype) { return find_type(dtype) != nullptr; });
  write_safetensors_arrays(out, split.arrays, split.metadata, options.progress);
}

void write_safetensors_arrays(Output& out, std::span<const UnwrittenArray> arrays,
                              const Metadata& metadata, const ProgressCallback& progress) {
  const Header header(arrays, metadata);
  const std::uint64_t length = header.text.size();
  if (length > kMaxSafetensorsHeader) {
    reject_file(out.path(), "names and metadata take ", length, " bytes; safetensors allows ",
                kMaxSafetensorsHeader);
  }
  check_json_size(out.path(), header.text);

  SaveProgress counter(out, progress, header.data_bytes);
  out.write(bytes_in(length));
  out.write(header.text);
  const Index start = out.position();
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    out.seek(start + header.offsets[i]);
    write_elements(out, arrays[i].make(), counter);
  }
  out.seek(start + header.data_bytes);
}

}  // namespace nybble
