// A graph as text. Inputs and outputs go by their names, state is s0, s1, ..., constants are c0,
// c1, ... and temporaries are t0, t1, ...

#include <algorithm>
#include <map>
#include <ostream>

#include "core/message.h"
#include "graph/graph_impl.h"

namespace nybble {
namespace {

using Kind = Block::Kind;

class GraphText {
 public:
  GraphText(const Executable& executable, std::span<const Port> inputs,
            std::span<const Port> outputs)
      : executable_(&executable), names_(executable.program().blocks.size()) {
    for (const auto ports : {inputs, outputs}) {
      for (const Port& port : ports) name_parts(port.pattern, port.name);
    }
  }

  std::string port_line(std::string_view role, const Port& port) const {
    const auto is_written = [this](BlockId id) { return executable_->writes(id); };
    const bool is_updated = role == "input" && std::ranges::any_of(port.pattern.blocks, is_written);
    return message("  ", role, " ", port.name, ": ", type_text(port.pattern.layout),
                   is_updated ? ", updated" : "", "\n");
  }

  std::string step_line(const Step& step) {
    std::string arguments;
    const auto is_present = [](const Pattern& x) { return !x.blocks.empty(); };
    auto end = step.inputs.end();
    while (end != step.inputs.begin() && !is_present(end[-1])) --end;
    for (auto x = step.inputs.begin(); x != end; ++x) {
      if (x != step.inputs.begin()) arguments += ", ";
      arguments += is_present(*x) ? operand(*x) : "none";
    }
    std::string results;
    std::string offsets;
    for (const Pattern& y : step.outputs) {
      const BlockId id = y.blocks[0];
      if (names_[id].empty()) offsets += message(" ", executable_->arena_offset(id));
      if (!results.empty()) results += ", ";
      results += step.in_place ? operand(y) : message(name_of(y), ": ", type_text(y.layout));
    }
    return message("  ", results, step.in_place ? " <- " : " = ", step.op, "(", arguments, ")",
                   offsets.empty() || kind_of(step.outputs[0]) != Kind::kTemporary
                       ? ""
                       : "  @" + offsets.substr(1),
                   "\n");
  }

  /// Of the state and constants that the steps so far have used.
  const std::string& declarations() const { return declarations_; }

 private:
  Kind kind_of(const Pattern& pattern) const {
    return executable_->program().blocks[pattern.blocks[0]].kind;
  }

  void name_parts(const Pattern& pattern, const std::string& name) {
    for (std::size_t i = 0; i < pattern.blocks.size(); ++i) {
      std::string& own = names_[pattern.blocks[i]];
      if (own.empty()) own = i == 0 ? name : message(name, ".part", i);
    }
  }

  const std::string& name_of(const Pattern& pattern) {
    const BlockId id = pattern.blocks[0];
    if (!names_[id].empty()) return names_[id];
    const Kind kind = kind_of(pattern);
    const char* letter = kind == Kind::kState ? "s" : kind == Kind::kConstant ? "c" : "t";
    name_parts(pattern, message(letter, counts_[kind]++));
    if (kind != Kind::kTemporary) {
      declarations_ +=
          message(kind == Kind::kState ? "  state " : "  constant ", names_[id], ": ",
                  type_text(pattern.layout), executable_->writes(id) ? ", updated" : "", "\n");
    }
    return names_[id];
  }

  // A view shows its strides if they are not row-major, and its offset in bytes.
  std::string operand(const Pattern& pattern) {
    const Array& layout = pattern.layout;
    std::string text = message(name_of(pattern), layout.shape);
    if (!is_row_major(layout.shape, layout.strides)) text += message(" by ", layout.strides);
    if (layout.offset != 0) text += message(" from ", layout.offset);
    return text;
  }

  const Executable* executable_;
  std::vector<std::string> names_;  // By block.
  std::map<Kind, Index> counts_;
  std::string declarations_;
};

}  // namespace

void print_graph(std::ostream& out, const Executable& executable, std::span<const Port> inputs,
                 std::span<const Port> outputs) {
  GraphText text(executable, inputs, outputs);
  std::string steps;
  for (const Step& step : executable.program().steps) steps += text.step_line(step);

  out << "graph with an arena of " << executable.arena_bytes() << " bytes {\n";
  for (const Port& port : inputs) out << text.port_line("input", port);
  out << text.declarations() << steps;
  for (const Port& port : outputs) out << text.port_line("output", port);
  out << '}';
}

}  // namespace nybble
