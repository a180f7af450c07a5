#include "io/numpy_writer.h"

#include <algorithm>
#include <utility>

#include "io/file_limits.h"
#include "io/json_text.h"
#include "io/npy_header.h"
#include "io/tensor_parts.h"
#include "io/zip_writer.h"

namespace nybble {
namespace {

ZipInput as_member(const Output& out, const UnwrittenArray& array) {
  constexpr std::size_t kMaxNameBytes = 65'535;
  std::string name = array.name + ".npy";
  // libzip takes no other control characters for UTF-8.
  const auto is_refused = [](unsigned char c) {
    return c < ' ' && c != '\t' && c != '\n' && c != '\r';
  };
  if (name.size() > kMaxNameBytes || std::ranges::any_of(name, is_refused)) {
    reject_tensor(out.path(), array.name,
                  "has a name that is too long for .npz, or has a control character in it; save "
                  "it as .safetensors");
  }
  return {std::move(name), npy_header(array.dtype, array.shape), array.bytes(), array.make};
}

UnwrittenArray as_array(const Output& out, const Metadata& metadata) {
  const std::string text = strings_json(metadata);
  check_json_size(out.path(), text);
  const Shape shape{std::ssize(text)};
  Tensor bytes = from_bytes(text.data(), std::ssize(text), DType::kUInt8, shape);
  return {std::string(kMetadataName), DType::kUInt8, shape, [bytes] { return bytes; }};
}

}  // namespace

void write_npy(Output& out, const TensorMap& tensors, const SaveOptions& options) {
  constexpr std::string_view kAdvice = "; use .npz or .safetensors";
  if (tensors.size() != 1)
    reject_file(out.path(), "got ", tensors.size(), " tensors, and .npy holds one", kAdvice);
  if (!options.metadata.empty())
    reject_file(out.path(), "got metadata, which .npy cannot hold", kAdvice);
  const auto& [key, tensor] = *tensors.begin();
  if (tensor.format() || !numpy_has(tensor.dtype())) {
    reject_tensor(out.path(), key, "is ",
                  tensor.format() ? tensor.format()->name() : name(tensor.dtype()),
                  ", which .npy cannot hold", kAdvice);
  }
  SaveProgress progress(out, options.progress, tensor.size() * itemsize(tensor.dtype()));
  out.write(npy_header(tensor.dtype(), tensor.shape()));
  write_elements(out, tensor, progress);
}

void write_npz(Output& out, const TensorMap& tensors, const SaveOptions& options) {
  SplitTensors split = split_into_parts(out.path(), tensors, options.metadata, numpy_has);
  // np.load lists every member, so a file that needs no metadata holds the caller's arrays alone.
  if (!split.is_all_plain || !options.metadata.empty())
    split.arrays.push_back(as_array(out, split.metadata));
  std::vector<ZipInput> members;
  members.reserve(split.arrays.size());
  std::uint64_t header_bytes = 0;
  for (const UnwrittenArray& array : split.arrays) {
    members.push_back(as_member(out, array));
    header_bytes += members.back().header.size();
  }
  check_file_limit(out.path(), "bytes of npy headers", header_bytes, kMaxParsedBytes);
  SaveProgress progress(out, options.progress, split.bytes());
  write_zip(out, members, progress);
}

}  // namespace nybble
