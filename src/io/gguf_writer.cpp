#include "io/gguf_writer.h"

#include <cmath>
#include <set>
#include <utility>

#include "io/description.h"
#include "io/file_limits.h"
#include "io/gguf_fp4.h"
#include "io/unwritten_array.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t kVersion = 3;
constexpr Index kAlignment = kGgufAlignment;
// ggml's limits.
constexpr Index kMaxAxes = 4;
constexpr std::size_t kMaxNameBytes = 63;

constexpr std::string_view kAdvice = "; save it as .safetensors, which holds any tensor";

// What will be written for the tensors. Everything but the values is checked in making it.
class Plan {
 public:
  Plan(fs::path path, const TensorMap& tensors) : path_(std::move(path)) {
    for (const auto& [name, tensor] : tensors) names_.insert(name);
    for (const auto& [name, tensor] : tensors) add(name, tensor);
  }

  const std::vector<GgufArray>& entries() const { return entries_; }
  const Descriptions& descriptions() const { return descriptions_; }

 private:
  void add(const std::string& name, const Tensor& tensor) {
    if (name.size() > kMaxNameBytes || name.find('\0') != std::string::npos) {
      reject_tensor(path_, name, "has a name that GGUF cannot hold: at most ", kMaxNameBytes,
                    " bytes, without NUL", kAdvice);
    }
    // Not every reader takes a tensor without axes.
    const bool is_scalar = tensor.ndim() == 0;
    entries_.push_back(
        {name, type_for(name, tensor), is_scalar ? Shape{1} : tensor.shape(), maker(name, tensor)});

    Description description = describe(tensor);
    const std::optional<Encoding>& encoding = description.encoding;
    if (encoding && encoding->family() == Family::kNvfp4)
      description.tensor_scale_value = add_scale(name, tensor);
    if (is_scalar ||
        (encoding && (encoding->has_elements() || tensor.dtype() != DType::kFloat32))) {
      descriptions_.emplace(name, std::move(description));
    }
  }

  GgufType type_for(const std::string& name, const Tensor& tensor) const {
    const std::optional<Format> format = tensor.format();
    const std::optional<GgufType> type = find_gguf_type(tensor.dtype(), format);
    if (!type) {
      reject_tensor(path_, name, "is ", format ? format->name() : nybble::name(tensor.dtype()),
                    ", which is none of GGUF's ", supported_gguf_types(), kAdvice);
    }
    if (tensor.ndim() > kMaxAxes) {
      reject_tensor(path_, name, "has ", tensor.ndim(), " axes, and GGUF allows ", kMaxAxes,
                    kAdvice);
    }
    if (row_length(tensor.shape()) % type->block_size != 0) {
      reject_tensor(path_, name, "has rows of ", row_length(tensor.shape()), " values, and GGUF's ",
                    type->name, " needs a multiple of ", type->block_size, kAdvice);
    }
    if (format && tensor.columnwise())
      reject_tensor(path_, name, "has a columnwise copy, which GGUF cannot hold", kAdvice);
    if (format && tensor.tensor_scale() && format->spec().family != Family::kNvfp4) {
      reject_tensor(path_, name, "has a tensor scale, which GGUF holds only for NVFP4", kAdvice);
    }
    return *type;
  }

  std::function<Tensor()> maker(const std::string& name, const Tensor& tensor) const {
    return [path = path_, name, tensor] {
      try {
        return gguf_data(tensor);
      } catch (const FormatError& error) {
        reject_tensor(path, name, "has a block whose ", error.what(), kAdvice);
      }
    };
  }

  // Returns the tensor scale as `tensor` stores it. The name is claimed even if there is none,
  // since a reader would take any tensor of that name for the scale.
  std::optional<float> add_scale(const std::string& name, const Tensor& tensor) {
    const std::string scale_name = gguf_scale_name(name);
    if (!names_.insert(scale_name).second) {
      reject_tensor(path_, name, "needs the name '", printable(scale_name),
                    "' for its scale, and that is taken; rename one");
    }
    const std::optional<Tensor> factor = tensor.tensor_scale();
    if (!factor) return std::nullopt;
    if (scale_name.size() > kMaxNameBytes) {
      reject_tensor(path_, name, "needs the name '", printable(scale_name),
                    "' for its scale, and GGUF allows ", kMaxNameBytes, " bytes; shorten it");
    }
    const auto stored = parts_of(tensor).tensor_scale.item<float>();
    if (!std::isfinite(stored) || !std::isfinite(factor->item<float>())) {
      reject_tensor(path_, name, "has a tensor scale that is not finite", kAdvice);
    }
    entries_.push_back(
        {scale_name, *find_gguf_type(DType::kFloat32, {}), {1}, [factor] { return *factor; }});
    return stored;
  }

  fs::path path_;
  std::set<std::string> names_;
  std::vector<GgufArray> entries_;
  Descriptions descriptions_;
};

void check_keys(const fs::path& path, const GgufMetadata& metadata) {
  std::set<std::string_view> seen;
  for (const auto& [key, value] : metadata) {
    // gguf-py keeps the header's fields among the keys, under "GGUF.".
    if (key.empty() || key.find('\0') != std::string::npos || key == "general.alignment" ||
        key.starts_with("GGUF.")) {
      reject_file(path, "GGUF cannot take '", printable(key),
                  "' as a metadata key; rename it or leave it out");
    }
    if (!seen.insert(key).second) reject_file(path, "key '", printable(key), "' appears twice");
  }
}

GgufBytes header_of(const GgufMetadata& metadata, std::span<const GgufArray> entries) {
  GgufBytes header;
  header.add(kVersion);
  header.add(std::uint64_t{entries.size()});
  header.add(std::uint64_t{metadata.size()});
  for (const auto& [key, value] : metadata) {
    header.add(key);
    header.add(value.encoded());
  }
  Index offset = 0;
  for (const GgufArray& entry : entries) {
    header.add(entry.name);
    header.add(static_cast<std::uint32_t>(entry.shape.size()));
    for (Index axis = entry.shape.size() - 1; axis >= 0; --axis) header.add(entry.shape[axis]);
    header.add(entry.type.id);
    header.add(offset);
    offset += round_up(entry.type.bytes(entry.shape), kAlignment);
  }
  return header;
}

void pad(Output& out) {
  out.write(std::string(round_up(out.position(), kAlignment) - out.position(), '\0'));
}

void write_file(Output& out, std::span<const GgufArray> arrays, const Descriptions& descriptions,
                GgufMetadata metadata, const ProgressCallback& progress) {
  Metadata own;
  put_descriptions(descriptions, own);
  metadata.insert(metadata.end(), own.begin(), own.end());
  check_description_size(out.path(), own);
  check_file_limit(out.path(), "tensors", arrays.size(), kMaxFileEntries);
  check_file_limit(out.path(), "metadata keys", metadata.size(), kMaxFileEntries);
  check_keys(out.path(), metadata);

  Index total = 0;
  for (const GgufArray& array : arrays) total += array.type.bytes(array.shape);
  SaveProgress counter(out, progress, total);
  out.write("GGUF");
  const GgufBytes header = header_of(metadata, arrays);
  check_file_limit(out.path(), "bytes of header", out.position() + header.bytes().size(),
                   kMaxParsedBytes);
  out.write(header.bytes());
  pad(out);
  for (const GgufArray& array : arrays) {
    write_elements(out, array.make(), counter);
    pad(out);
  }
}

}  // namespace

Tensor gguf_data(const Tensor& tensor) {
  if (!tensor.format()) return tensor;
  return tensor.element() ? to_gguf_blocks(tensor) : parts_of(tensor).codes;
}

void write_gguf(Output& out, const TensorMap& tensors, GgufMetadata metadata,
                const ProgressCallback& progress) {
  const Plan plan(out.path(), tensors);
  write_file(out, plan.entries(), plan.descriptions(), std::move(metadata), progress);
}

void write_gguf_arrays(Output& out, std::span<const GgufArray> arrays, GgufMetadata metadata,
                       const ProgressCallback& progress) {
  write_file(out, arrays, {}, std::move(metadata), progress);
}

}  // namespace nybble
