#include <algorithm>
#include <functional>
#include <optional>
#include <queue>

#include "core/message.h"
#include "graph/passes.h"
#include "nybble/error.h"

namespace nybble {
namespace {

using Positions = std::vector<std::size_t>;

// For each step, the steps that must come before it.
std::vector<Positions> find_predecessors(const Program& program) {
  std::vector<std::optional<std::size_t>> writer(program.blocks.size());
  std::vector<Positions> readers(program.blocks.size());
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    if (program.steps[i].defines) writer[program.steps[i].written[0]] = i;
  }

  std::vector<Positions> before(program.steps.size());
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    const auto read = [&](BlockId block) {
      if (writer[block]) before[i].push_back(*writer[block]);
      readers[block].push_back(i);
    };
    if (step.defines) {
      read(step.inputs[0].blocks[0]);
      continue;
    }
    for_each_block(step, read);
    for (const BlockId block : step.written) {
      std::ranges::copy_if(readers[block], std::back_inserter(before[i]),
                           [i](std::size_t reader) { return reader != i; });
      readers[block].clear();
      writer[block] = i;
    }
  }
  return before;
}

// Every step that still waits has a predecessor that does, so following them comes round.
[[noreturn]] void report_cycle(const Program& program, const std::vector<Positions>& before,
                               const Positions& waits,
                               FunctionRef<std::string(BlockId)> symbol_of) {
  const auto is_stuck = [&](std::size_t step) { return waits[step] > 0; };
  const auto next = [&](std::size_t step) { return *std::ranges::find_if(before[step], is_stuck); };
  std::size_t start = 0;
  while (!is_stuck(start)) ++start;
  for (std::size_t i = 0; i < before.size(); ++i) start = next(start);
  while (!program.steps[start].defines) start = next(start);

  const auto name = [&](std::size_t step) { return symbol_of(program.steps[step].written[0]); };
  std::string chain = message("'", name(start), "' needs ");
  for (std::size_t step = next(start); step != start; step = next(step)) {
    if (program.steps[step].defines) chain += message("'", name(step), "', which needs ");
  }
  throw ValueError(message("compile: the definitions form a cycle: ", chain, "'", name(start),
                           "'; make one of them an input"));
}

}  // namespace

void order_steps(Program& program, FunctionRef<std::string(BlockId)> symbol_of) {
  const std::vector<Positions> before = find_predecessors(program);
  std::vector<Positions> after(before.size());
  Positions waits(before.size());
  std::priority_queue<std::size_t, Positions, std::greater<>> ready;
  for (std::size_t i = 0; i < before.size(); ++i) {
    for (const std::size_t earlier : before[i]) after[earlier].push_back(i);
    waits[i] = before[i].size();
    if (waits[i] == 0) ready.push(i);
  }

  std::vector<Step> ordered;
  while (!ready.empty()) {
    const std::size_t step = ready.top();
    ready.pop();
    ordered.push_back(std::move(program.steps[step]));
    for (const std::size_t later : after[step]) {
      if (--waits[later] == 0) ready.push(later);
    }
  }
  if (ordered.size() < before.size()) report_cycle(program, before, waits, symbol_of);
  program.steps = std::move(ordered);
}

}  // namespace nybble
