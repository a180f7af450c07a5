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

/// Calls `take(index, block)` for each block of `values`.
template <class Block, class Take>
void fit_small_blocks(std::span<const float> values, std::span<const float> importance,
                      const Take& take) {
  constexpr std::size_t kBatch = kLanes * kSmallBlock;
  for (std::size_t first = 0; first < values.size(); first += kBatch) {
    const auto x = values.subspan(first, std::min(kBatch, values.size() - first));
    std::array<SmallBlock, kLanes> storage;
    const auto batch = std::span(storage).first(x.size() / kSmallBlock);
    Block::fit(x, batch);
    if (!importance.empty()) improve(Block::kType, x, importance.subspan(first, x.size()), batch);
    for (std::size_t j = 0; j < batch.size(); ++j) take(first / kSmallBlock + j, batch[j]);
  }
}

template <class Block, class Take>
void fit_super_blocks(std::span<const float> values, std::span<const float> importance,
                      const Take& take) {
  for (std::size_t first = 0; first < values.size(); first += kSuperBlock) {
    const auto x = values.subspan(first, kSuperBlock);
    SuperBlock unpacked = Block::fit(x);
    if (!importance.empty())
      improve(Block::kType, x, importance.subspan(first, x.size()), unpacked);
    take(first / kSuperBlock, unpacked);
  }
}

template <class Block>
constexpr bool kIsSuper = std::is_same_v<decltype(Block::kType), const SuperType>;

template <class Block, class Take>
void fit_blocks(std::span<const float> values, std::span<const float> importance,
                const Take& take) {
  if constexpr (kIsSuper<Block>) {
    fit_super_blocks<Block>(values, importance, take);
  } else {
    fit_small_blocks<Block>(values, importance, take);
  }
}

template <class Block>
void encode_blocks(std::span<const float> values, std::span<const float> importance,
                   std::byte* blocks) {
  fit_blocks<Block>(values, importance, [blocks](std::size_t i, const auto& unpacked) {
    as_blocks<Block>(blocks)[i].put(unpacked);
  });
}

template <class Block>
void choose_scalings(std::span<const float> values, std::span<const float> importance,
                     std::span<Scaling> scalings) {
  fit_blocks<Block>(values, importance, [scalings](std::size_t i, const auto& unpacked) {
    read_scalings(Block::kType, unpacked, &scalings[i * Block::kType.parts()]);
  });
}

template <class Block, std::size_t kValues>
void write_blocks(std::span<const Scaling> scalings, std::span<const float> levels,
                  std::byte* blocks) {
  for (std::size_t i = 0; i < levels.size() / kValues; ++i) {
    as_blocks<Block>(blocks)[i].put(block_of(Block::kType, &scalings[i * Block::kType.parts()],
                                             levels.subspan(i * kValues, kValues)));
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
constexpr BlockCodec codec_of(std::uint32_t type) {
  constexpr std::size_t kValues = kIsSuper<Block> ? kSuperBlock : kSmallBlock;
  return {.type = type,
          .values = kValues,
          .bytes = sizeof(Block),
          .encode = encode_blocks<Block>,
          .decode = decode_blocks<Block, kValues>,
          .spec = Block::kType.spec(),
          .choose = choose_scalings<Block>,
          .write = write_blocks<Block, kValues>};
}

}  // namespace nybble::gguf
