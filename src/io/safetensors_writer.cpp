#include "io/safetensors_writer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "io/file_error.h"
#include "io/json_file.h"
#include "io/safetensors_types.h"
#include "io/tensor_parts.h"

namespace nybble {
namespace {

constexpr Index kDataAlignment = 64;

const SafetensorsType* find_type(DType dtype) {
  const auto* found = std::ranges::find(kSafetensorsTypes, dtype, &SafetensorsType::dtype);
  return found == std::end(kSafetensorsTypes) ? nullptr : found;
}

// The format allows no padding between arrays. In this order each still starts on a multiple of the
// largest power of two that divides its size, up to kDataAlignment.
void sort_for_alignment(std::vector<UnwrittenArray>& arrays) {
  std::ranges::sort(arrays, {}, [](const UnwrittenArray& array) {
    return std::pair(-std::gcd(array.bytes(), kDataAlignment), std::string_view(array.name));
  });
}

std::string header_text(const SplitTensors& split) {
  JsonMembers members;
  members.emplace_back(kMetadataName,
                       make_json_object({split.metadata.begin(), split.metadata.end()}));
  Index offset = 0;
  for (const UnwrittenArray& array : split.arrays) {
    members.emplace_back(array.name,
                         Json{{"dtype", find_type(array.dtype)->name},
                              {"shape", std::vector(array.shape.begin(), array.shape.end())},
                              {"data_offsets", {offset, offset + array.bytes()}}});
    offset += array.bytes();
  }
  std::string text = make_json_object(std::move(members)).dump();
  constexpr Index kLengthBytes = sizeof(std::uint64_t);
  text.resize(round_up(kLengthBytes + std::ssize(text), kDataAlignment) - kLengthBytes, ' ');
  return text;
}

}  // namespace

void write_safetensors(Output& out, const TensorMap& tensors, const SaveOptions& options) {
  SplitTensors split = split_into_parts(out.path(), tensors, options.metadata,
                                        [](DType dtype) { return find_type(dtype) != nullptr; });
  sort_for_alignment(split.arrays);
  const std::string header = header_text(split);
  const std::uint64_t length = header.size();
  if (length > kMaxSafetensorsHeader) {
    reject_file(out.path(), "names and metadata take ", length, " bytes; safetensors allows ",
                kMaxSafetensorsHeader);
  }

  SaveProgress progress(out, options.progress, split.bytes());
  out.write(bytes_in(length));
  out.write(header);
  for (const UnwrittenArray& array : split.arrays) write_elements(out, array.make(), progress);
}

}  // namespace nybble
