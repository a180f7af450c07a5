#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

#include "formats/gguf/codec.h"
#include "formats/gguf/importance.h"
#include "formats/gguf/unpacked.h"

// Makes a codec of a block type: a struct of bytes in the file's layout, with these members.
//   kType        A SmallType or a SuperType.
//   fit          Static. Quantizes without importance: the values of one super-block, or of up to
//                kLanes small blocks.
//   put          Packs a SmallBlock or a SuperBlock.
//   decode       Writes the block's values.
namespace nybble::gguf {

/// A Float16 at any address.
struct PackedHalf {
  PackedHalf& operator=(Float16 value) {
    store(bytes.data(), value);
    return *this;
  }
  explicit operator float() const { return static_cast<float>(load<Float16>(bytes.data())); }

  std::array<std::uint8_t, 2> bytes;
};

/// Blocks are used in place: reading back a copy of so odd a size stalls the processor.
template <class Block, class Byte>
Block* as_blocks(Byte* bytes) {
  static_assert(alignof(Block) == 1 && std::is_trivial_v<Block>);
  return reinterpret_cast<Block*>(bytes);
}

/// Writes `value_of` each code less `zero`, for one run. It takes and gives Floats.
template <class ValueOf>
void decode_run(Bytes codes, float zero, float* x, const ValueOf& value_of) {
  for (const Floats levels : widen(codes, zero)) {
    store(x, value_of(levels));
    x += kLanes;
  }
}

template <class Block>
void encode_small_blocks(std::span<const float> values, std::span<const float> importance,
                         std::byte* blocks) {
  constexpr std::size_t kBatch = kLanes * kSmallBlock;
  for (std::size_t first = 0; first < values.size(); first += kBatch) {
    const auto x = values.subspan(first, std::min(kBatch, values.size() - first));
    std::array<SmallBlock, kLanes> storage;
    const auto batch = std::span(storage).first(x.size() / kSmallBlock);
    Block::fit(x, batch);
    if (!importance.empty()) improve(Block::kType, x, importance.subspan(first, x.size()), batch);
    for (std::size_t j = 0; j < batch.size(); ++j)
      as_blocks<Block>(blocks)[first / kSmallBlock + j].put(batch[j]);
  }
}

template <class Block>
void encode_super_blocks(std::span<const float> values, std::span<const float> importance,
                         std::byte* blocks) {
  for (std::size_t first = 0; first < values.size(); first += kSuperBlock) {
    const auto x = values.subspan(first, kSuperBlock);
    SuperBlock unpacked = Block::fit(x);
    if (!importance.empty())
      improve(Block::kType, x, importance.subspan(first, x.size()), unpacked);
    as_blocks<Block>(blocks)[first / kSuperBlock].put(unpacked);
  }
}

// Flattened so that the positions of fields, and with them the shifts, become constants.
template <class Block, std::size_t kValues>
[[gnu::flatten]] void decode_blocks(const std::byte* blocks, std::span<float> values) {
  for (std::size_t i = 0; i < values.size() / kValues; ++i) {
    as_blocks<const Block>(blocks)[i].decode(&values[i * kValues]);
  }
}

template <class Block>
constexpr BlockCodec small_codec(std::uint32_t type) {
  return {type, kSmallBlock, sizeof(Block), encode_small_blocks<Block>,
          decode_blocks<Block, kSmallBlock>};
}

template <class Block>
constexpr BlockCodec super_codec(std::uint32_t type) {
  return {type, kSuperBlock, sizeof(Block), encode_super_blocks<Block>,
          decode_blocks<Block, kSuperBlock>};
}

}  // namespace nybble::gguf
