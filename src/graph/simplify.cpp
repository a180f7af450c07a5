#include <algorithm>
#include <numeric>
#include <ranges>

#include "graph/passes.h"

namespace nybble {
namespace {

using Kind = Block::Kind;

void drop_dead_steps(Program& program) {
  std::vector<bool> is_needed(program.blocks.size());
  const auto matters = [&](BlockId id) {
    const Block& block = program.blocks[id];
    return is_needed[id] || block.kind != Kind::kTemporary;
  };
  const auto is_empty = [](const Pattern& y) {
    return y.layout.size() == 0 && y.layout.is_plain();
  };
  std::vector<Step> kept;
  for (Step& step : std::views::reverse(program.steps)) {
    if (std::ranges::none_of(step.written, matters) || std::ranges::all_of(step.outputs, is_empty))
      continue;
    for_each_block(step, [&](BlockId id) { is_needed[id] = true; });
    kept.push_back(std::move(step));
  }
  std::ranges::reverse(kept);
  program.steps = std::move(kept);
  for (BlockId id = 0; id < program.blocks.size(); ++id) {
    if (!is_needed[id]) program.blocks[id].buffer.reset();
  }
}

bool fills_block(const Program& program, const Pattern& pattern) {
  const Array& layout = pattern.layout;
  return layout.offset == 0 && is_row_major(layout.shape, layout.strides) &&
         layout.bytes() == program.blocks[pattern.blocks[0]].bytes;
}

bool copies_whole_block(const Program& program, const Step& step) {
  if (!is_any_of<primitive::Copy>(step.primitive)) return false;
  const Pattern& from = step.inputs[0];
  const Pattern& to = step.outputs[0];
  return from.layout.dtype == to.layout.dtype && from.layout.shape == to.layout.shape &&
         fills_block(program, from) && fills_block(program, to);
}

struct Usage {
  std::size_t first = SIZE_MAX;
  std::size_t last = 0;
  std::size_t last_write = 0;
};

std::vector<Usage> find_usage(const Program& program) {
  std::vector<Usage> usage(program.blocks.size());
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    for_each_block(program.steps[i], [&](BlockId id) {
      usage[id].first = std::min(usage[id].first, i);
      usage[id].last = i;
    });
    for (const BlockId id : program.steps[i].written) usage[id].last_write = i;
  }
  return usage;
}

// A temporary that is copied whole is made in the copy's place, unless the two later differ while
// both are in use.
void drop_copies(Program& program) {
  std::vector<Usage> usage = find_usage(program);
  std::vector<BlockId> successor(program.blocks.size());
  std::iota(successor.begin(), successor.end(), 0);
  const auto resolve = [&](BlockId& id) {
    while (successor[id] != id) id = successor[id] = successor[successor[id]];
  };
  const auto merge = [&](const Step& step, std::size_t now) {
    BlockId from = step.inputs[0].blocks[0];
    resolve(from);
    const BlockId to = step.outputs[0].blocks[0];
    const Kind kind = program.blocks[to].kind;
    const bool stay_equal = usage[from].last_write < now && usage[to].last_write == now;
    if (program.blocks[from].kind != Kind::kTemporary || from == to || usage[to].first != now ||
        (kind != Kind::kTemporary && kind != Kind::kOutput) ||
        (usage[from].last != now && !stay_equal)) {
      return false;
    }
    successor[from] = to;
    usage[to].last = std::max(usage[to].last, usage[from].last);
    return true;
  };

  std::vector<Step> kept;
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    Step& step = program.steps[i];
    if (!copies_whole_block(program, step) || !merge(step, i)) kept.push_back(std::move(step));
  }
  for (Step& step : kept) {
    for_each_block(step, resolve);
    std::ranges::for_each(step.written, resolve);
  }
  program.steps = std::move(kept);
}

}  // namespace

void simplify(Program& program) {
  drop_dead_steps(program);
  drop_copies(program);
}

}  // namespace nybble
