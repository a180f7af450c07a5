#include "io/gguf_fp4.h"

#include <array>
#include <memory>

#include "core/host_memory.h"
#include "io/stored_tensor.h"
#include "io/unwritten_array.h"

namespace nybble {
namespace {

using Byte = std::uint8_t;

constexpr Byte kCodeSign = 0x08;
constexpr Byte kE8m0Nan = 0xFF;
constexpr Byte kE4m3Nan = 0x7F;

// A block is its scales, then for each a group of codes. Byte j of a group of n bytes holds value j
// in its low nibble and value n + j in its high one.
struct BlockLayout {
  explicit BlockLayout(const Encoding& encoding)
      : is_mx(encoding.family() == Family::kMx),
        groups(is_mx ? 1 : 4),
        group_bytes(is_mx ? 16 : 8) {}

  Index bytes() const { return groups * (1 + group_bytes); }
  Index scale_offset(Index group) const { return group / groups * bytes() + group % groups; }
  Index code_offset(Index group) const {
    return group / groups * bytes() + groups + group % groups * group_bytes;
  }

  bool is_mx;
  Index groups;
  Index group_bytes;
};

using Group = std::array<Byte, 32>;

// To ggml the largest MX scale is 2^128, not NaN. Half that scale with doubled codes gives the same
// values. The codes that cannot double overflow float32 either way.
Byte read_mx_scale(Byte scale, Group& codes) {
  if (scale != kE8m0Nan) return scale;
  constexpr Byte kDoubled[] = {0, 2, 4, 5, 6, 7, 7, 7};
  for (Byte& code : codes) code = (code & kCodeSign) | kDoubled[code & 7];
  return kE8m0Nan - 1;
}

// ggml reads E4M3's positive NaN as 0, and ignores the sign of any other byte.
Byte read_nvfp4_scale(Byte scale) {
  if (scale == 0xFF)
    throw FormatError("ggml reads its scale byte 0xFF as 480, which E4M3 does not have");
  return scale == kE4m3Nan ? 0 : scale & 0x7F;
}

std::shared_ptr<Byte> allocate(Index bytes) {
  const auto memory = std::make_shared<HostMemory>(bytes);
  return {memory, memory->data<Byte>()};
}

}  // namespace

std::string gguf_scale_name(std::string_view name) {
  constexpr std::string_view kWeight = ".weight";
  if (name.ends_with(kWeight)) name.remove_suffix(kWeight.size());
  return std::string(name) + ".scale";
}

Tensor to_gguf_blocks(const Tensor& q) {
  const BlockLayout layout(encoding_of("save", q));
  const Parts parts = parts_of(q);
  const HostBytes scales(parts.scales);
  const HostBytes codes(parts.codes);
  const Index group_count = std::ssize(scales.view());
  const Index bytes = group_count / layout.groups * layout.bytes();
  const std::shared_ptr<Byte> blocks = allocate(bytes);

  const auto* scale = reinterpret_cast<const Byte*>(scales.view().data());
  const auto* from = reinterpret_cast<const Byte*>(codes.view().data());
  const Index n = layout.group_bytes;
  for (Index group = 0; group < group_count; ++group, from += n) {
    if (scale[group] >= (layout.is_mx ? kE8m0Nan : kE4m3Nan)) {
      throw FormatError("scale is NaN or negative, which GGUF cannot hold");
    }
    blocks.get()[layout.scale_offset(group)] = scale[group];
    const auto code = [from](Index i) { return from[i / 2] >> (i % 2 * 4) & 0x0F; };
    Byte* to = blocks.get() + layout.code_offset(group);
    for (Index j = 0; j < n; ++j) to[j] = code(j) | code(n + j) << 4;
  }
  return from_memory(blocks.get(), {bytes}, {}, [blocks] {});
}

Parts from_gguf_blocks(const MappedFile& file, std::string_view blocks, const Encoding& encoding,
                       const Shape& shape, NegativeZero negative_zero) {
  const BlockLayout layout(encoding);
  const Index n = layout.group_bytes;
  const Index group_count = std::ssize(blocks) / layout.bytes() * layout.groups;
  const std::shared_ptr<Byte> scales = allocate(group_count);
  const std::shared_ptr<Byte> codes = allocate(group_count * n);

  const auto* stored = reinterpret_cast<const Byte*>(blocks.data());
  const Byte zero = negative_zero == NegativeZero::kKept ? kCodeSign : 0;
  for (Index group = 0; group < group_count; ++group) {
    const Byte* from = stored + layout.code_offset(group);
    Group values{};
    for (Index j = 0; j < n; ++j) {
      values[j] = from[j] & 0x0F;
      values[n + j] = from[j] >> 4;
    }
    for (Byte& code : values) code = code == kCodeSign ? zero : code;
    const Byte scale = stored[layout.scale_offset(group)];
    scales.get()[group] = layout.is_mx ? read_mx_scale(scale, values) : read_nvfp4_scale(scale);
    Byte* to = codes.get() + group * n;
    for (Index j = 0; j < n; ++j) to[j] = values[2 * j] | values[2 * j + 1] << 4;
  }
  if (!file.is_borrowed()) release_file_pages(stored, std::ssize(blocks));
  return {.codes = converted_tensor(file, codes, DType::kUInt8,
                                    encoding.code_shape(shape, DType::kFloat32)),
          .scales = converted_tensor(file, scales, DType::kUInt8, encoding.scale_shape(shape))};
}

}  // namespace nybble
