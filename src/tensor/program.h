#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "backends/backend.h"

// Kernel calls whose operands have no memory yet: what a capture gives and a graph is made from.
namespace nybble {

/// The position of a block in `Program::blocks`.
using BlockId = std::size_t;

/// The stand-in for one buffer.
struct Block {
  enum class Kind : std::uint8_t { kTemporary, kInput, kOutput, kState, kConstant };

  Kind kind;
  Backend* backend;
  Index bytes = 0;                 ///< 0 for state.
  std::shared_ptr<Buffer> buffer;  ///< Only of state and constants.
};

/// An array whose parts lie in blocks. One without blocks is an absent input.
struct Pattern {
  Array layout;                 ///< It has no buffers, and its offsets are within the blocks.
  std::vector<BlockId> blocks;  ///< In the order of `for_each_part`.
};

struct Step {
  std::string_view op;
  Primitive primitive;  ///< The `draw` of a random one is its position in `Program::draws`.
  std::vector<Pattern> inputs;
  std::vector<Pattern> outputs;
  std::vector<BlockId> written;  ///< Among the outputs' blocks.
  bool in_place = false;
  /// It defines a symbol, and so comes before all other steps that use the block it writes.
  bool defines = false;
};

/// Calls `visit` with a reference to the id of each block of each operand of `step`.
template <class AnyStep, class Visit>
void for_each_block(AnyStep& step, const Visit& visit) {
  for (auto* patterns : {&step.inputs, &step.outputs}) {
    for (auto& pattern : *patterns) {
      for (auto& block : pattern.blocks) visit(block);
    }
  }
}

/// Values that a program takes to stay as they were, since it may have folded them.
struct Assumption {
  std::weak_ptr<Buffer> buffer;
  std::uint64_t version;
  Shape shape;
};

class Rng;

struct Program {
  std::vector<Block> blocks;
  std::vector<Step> steps;
  std::vector<Rng*> draws;  ///< The source of each key that a run takes.
  std::vector<Assumption> assumptions;

  BlockId add(Block block) {
    blocks.push_back(std::move(block));
    return blocks.size() - 1;
  }
};

}  // namespace nybble
