#include <algorithm>

#include "core/message.h"
#include "graph/graph_impl.h"
#include "graph/passes.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

// Whether a step takes a value from each block.
std::vector<bool> find_read_blocks(const Program& program) {
  std::vector<bool> is_read(program.blocks.size());
  for (const Step& step : program.steps) {
    for (const Pattern& input : step.inputs) {
      for (const BlockId block : input.blocks) is_read[block] = true;
    }
  }
  return is_read;
}

}  // namespace

struct GraphBuilder::Symbol {
  Tensor tensor;
  Port port;
  bool is_defined = false;

  bool is_among(const std::vector<bool>& blocks) const {
    return std::ranges::any_of(port.pattern.blocks, [&](BlockId block) { return blocks[block]; });
  }
};

GraphBuilder::GraphBuilder() : capture_(std::make_shared<Capture>()) {
  capture_->open_scope({}, {});
}
GraphBuilder::~GraphBuilder() { capture_->end(); }

Tensor GraphBuilder::symbol(std::string_view name, const Shape& shape, DType dtype, Device device) {
  capture_->check_usable("symbol");
  return symbol_like(
      name, wrap(allocate_array("symbol", {shape, dtype}, device.backend(), capture_.get())));
}

Tensor GraphBuilder::symbol_like(std::string_view name, const Tensor& example) {
  capture_->check_usable("symbol");
  if (name.empty()) throw ValueError("symbol: the name is empty");
  if (std::ranges::any_of(symbols_, [&](const Symbol& other) { return other.port.name == name; }))
    throw ValueError(message("symbol: the name '", name, "' is taken; choose another"));
  Tensor made = make_symbol(*capture_, array_of(example));
  symbols_.push_back(
      {made, {std::string(name), capture_->pattern_of(array_of(made)), made.impl().serial}});
  return made;
}

std::size_t GraphBuilder::index_of(std::string_view op, const Tensor& symbol) const {
  const auto found = std::ranges::find(symbols_, symbol.impl().serial,
                                       [](const Symbol& other) { return other.port.symbol; });
  if (found == symbols_.end()) {
    throw ValueError(message(op, ": the tensor of shape ", symbol.shape(),
                             " is not one of this builder's named symbols; declare or define it"));
  }
  return found - symbols_.begin();
}

void GraphBuilder::define(const Tensor& symbol, const Tensor& value) {
  capture_->check_usable("define");
  Symbol& entry = symbols_[index_of("define", symbol)];
  const auto subject = [&] { return message("define: the value of '", entry.port.name, "'"); };
  if (entry.is_defined) throw ValueError(message(subject(), " has been given already"));
  check_like(subject, array_of(value), entry.port.pattern.layout, symbol.device().backend());
  capture_of("define", std::array{&array_of(value)}, capture_.get());
  const std::uint64_t context = admit("define", std::array{symbol, value});

  Program& program = capture_->program();
  const bool is_tracked = value.requires_grad() && !thread_mode().no_grad;
  if (is_tracked && entry.is_among(find_read_blocks(program))) {
    throw ContextError(message(subject(), " is tracked, but the symbol has been used without that ",
                               "history; define it first, or detach the value"));
  }
  add_copy(program, capture_->pattern_of(array_of(value)), entry.port.pattern, /*defines=*/true);
  for (const BlockId block : entry.port.pattern.blocks)
    program.blocks[block].kind = Block::Kind::kTemporary;
  entry.is_defined = true;
  symbol.impl().context = context;
  if (is_tracked) symbol.impl().edge = value.impl().edge;
}

Tensor GraphBuilder::define(std::string_view name, const Tensor& value) {
  capture_of("define", std::array{&array_of(value)}, capture_.get());
  Tensor made = symbol_like(name, value);
  define(made, value);
  return made;
}

Graph GraphBuilder::compile(const std::vector<Tensor>& outputs) const {
  capture_->check_usable("compile");
  Blueprint blueprint{.program = capture_->program()};
  order_steps(blueprint.program, [this](BlockId block) {
    const auto holds = [block](const Symbol& s) {
      return std::ranges::count(s.port.pattern.blocks, block) > 0;
    };
    return std::ranges::find_if(symbols_, holds)->port.name;
  });

  std::vector<Tensor> arguments;
  std::vector<Tensor> results = outputs;
  const std::vector<bool> is_read = find_read_blocks(blueprint.program);
  for (const Symbol& entry : symbols_) {
    if (!entry.is_defined) {
      arguments.push_back(entry.tensor);
      blueprint.inputs.emplace_back(entry.port).is_tracked = entry.tensor.requires_grad();
    } else if (outputs.empty() && !entry.is_among(is_read)) {
      results.push_back(entry.tensor);
    }
  }
  if (results.empty()) {
    throw ValueError(
        "compile: the graph has no output; define a symbol that nothing reads, or list outputs");
  }
  for (const Tensor& result : results) {
    const Symbol& entry = symbols_[index_of("compile", result)];
    if (!entry.is_defined) {
      throw ValueError(
          message("compile: the output '", entry.port.name, "' is unbound; define it first"));
    }
    blueprint.add_output(entry.port.name, entry.port.pattern, result);
    blueprint.outputs.back().symbol = entry.port.symbol;
  }
  blueprint.find_variables(results, arguments, UINT64_MAX);
  return Graph(std::make_shared<GraphImpl>(std::move(blueprint)));
}

}  // namespace nybble
