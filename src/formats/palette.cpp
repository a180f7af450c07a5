#include "formats/palette.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numeric>
#include <vector>

#include "core/half.h"
#include "formats/clustering.h"

namespace nybble {
namespace {

constexpr Index kMostEntries = 256;

Index palette_bytes(const PaletteLayout& layout) { return itemsize(layout.dtype) << layout.bits; }

void write_entry(double mean, DType dtype, std::byte* out) {
  const auto write = [out](auto entry) { std::memcpy(out, &entry, sizeof(entry)); };
  if (dtype == DType::kFloat16) write(Float16(static_cast<float>(mean)));
  if (dtype == DType::kBFloat16) write(BFloat16(static_cast<float>(mean)));
  if (dtype == DType::kFloat32) write(static_cast<float>(mean));
  if (dtype == DType::kFloat64) write(mean);
}

// Reads only the bytes that the index lies in.
template <unsigned kBits>
unsigned index_at(const std::byte* indices, std::size_t i) {
  const std::byte* at = indices + i * kBits / 8;
  const unsigned end = i * kBits % 8 + kBits;
  const auto high = std::to_integer<unsigned>(at[0]);
  const unsigned index =
      end <= 8 ? high >> (8 - end) : (high << 8U | std::to_integer<unsigned>(at[1])) >> (16 - end);
  return index & ((1U << kBits) - 1);
}

template <unsigned kBits, std::size_t kEntryBytes>
void decode_block(const std::byte* palette, std::size_t first, std::size_t end,
                  std::byte* __restrict out) {
  const std::byte* indices = palette + (kEntryBytes << kBits);
  const auto write = [&](std::size_t index) {
    std::memcpy(out, palette + index * kEntryBytes, kEntryBytes);
    out += kEntryBytes;
  };
  std::size_t i = first;
  for (; i < end && i % 8 != 0; ++i) write(index_at<kBits>(indices, i));
  // Eight indices fill whole bytes, so their shifts are constants.
  for (const std::byte* eight = indices + i / 8 * kBits; i + 8 <= end; i += 8, eight += kBits) {
#pragma GCC unroll 8
    for (std::size_t j = 0; j < 8; ++j) write(index_at<kBits>(eight, j));
  }
  for (; i < end; ++i) write(index_at<kBits>(indices, i));
}

using BlockDecoder = void (*)(const std::byte*, std::size_t, std::size_t, std::byte*);

template <std::size_t kEntryBytes>
constexpr std::array<BlockDecoder, 5> kDecoders = {
    decode_block<4, kEntryBytes>, decode_block<5, kEntryBytes>, decode_block<6, kEntryBytes>,
    decode_block<7, kEntryBytes>, decode_block<8, kEntryBytes>};

BlockDecoder block_decoder(const PaletteLayout& layout) {
  switch (itemsize(layout.dtype)) {
    case 2:
      return kDecoders<2>[layout.bits - 4];
    case 4:
      return kDecoders<4>[layout.bits - 4];
    default:
      return kDecoders<8>[layout.bits - 4];
  }
}

}  // namespace

Index PaletteLayout::group() const { return 8 / std::gcd(bits, 8); }

Index PaletteLayout::bytes(Index values) const {
  return ceil_div(values, block) * palette_bytes(*this) + round_up(values, group()) * bits / 8;
}

void PaletteLayout::encode_block(std::span<const double> values, std::byte* out) const {
  const Index entries = Index{1} << bits;
  const std::vector<Cluster> clusters = optimal_clusters(values, entries);
  std::fill_n(out, bytes(std::ssize(values)), std::byte{0});

  std::array<double, kMostEntries> lowest{};
  lowest.fill(std::numeric_limits<double>::lowest());
  Index entry = entries - std::ssize(clusters);
  for (const Cluster& cluster : clusters) {
    write_entry(cluster.mean, dtype, out + entry * itemsize(dtype));
    lowest[entry++] = cluster.lowest;
  }

  std::byte* next = out + palette_bytes(*this);
  std::uint64_t pending = 0;
  Index pending_bits = 0;
  for (const double value : values) {
    // Not std::upper_bound, whose branches are mispredicted half of the time.
    Index index = 0;
    for (Index step = entries / 2; step > 0; step /= 2)
      index += step * static_cast<Index>(lowest[index + step] <= value);
    pending = pending << bits | index;
    pending_bits += bits;
    if (pending_bits >= 8) {
      pending_bits -= 8;
      *next++ = static_cast<std::byte>(pending >> pending_bits);
    }
  }
  if (pending_bits > 0) *next = static_cast<std::byte>(pending << (8 - pending_bits));
}

void PaletteLayout::decode(const std::byte* blob, Index first, Index count, void* out) const {
  const BlockDecoder decoder = block_decoder(*this);
  const Index block_bytes = palette_bytes(*this) + block * bits / 8;
  auto* next = static_cast<std::byte*>(out);
  for (Index b = first / block, start = first % block; count > 0; ++b, start = 0) {
    const Index taken = std::min(count, block - start);
    decoder(blob + b * block_bytes, start, start + taken, next);
    next += taken * itemsize(dtype);
    count -= taken;
  }
}

}  // namespace nybble
