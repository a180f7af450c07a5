#include "nybble/graph.h"

#include <algorithm>

#include "core/ascii.h"
#include "core/message.h"
#include "graph/graph_impl.h"
#include "graph/passes.h"
#include "nybble/ops/creation.h"
#include "ops/copy.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

Program simplified(Program program) {
  simplify(program);
  return program;
}

Array on_buffers(const Port& port, const Buffers& buffers) {
  auto next = buffers.begin();
  return with_changed_parts(port.pattern.layout, [&](Array& part) { part.buffer = *next++; });
}

Buffers buffers_of(const Array& array) {
  Buffers buffers;
  for_each_part(array, [&](const Array& part) { buffers.push_back(part.buffer); });
  return buffers;
}

void fill_with_zeros(const Array& array) {
  for (const std::shared_ptr<Buffer>& buffer : buffers_of(array)) {
    copy_into(wrap({buffer, 0, {buffer->bytes}, {1}, DType::kUInt8}),
              zeros({}, DType::kUInt8, Device(*buffer->backend)));
  }
}

std::optional<std::size_t> find_port(std::span<const Port> ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found != ports.end() ? std::optional(found - ports.begin()) : std::nullopt;
}

std::string list_names(std::span<const Port> ports) {
  return ports.empty() ? "none" : join_names(ports, [](const Port& port) { return port.name; });
}

// The graph that a run on `arguments` becomes part of, if any.
Capture* enclosing_capture(Tensors arguments) {
  Capture* capture = thread_route().capture;
  for (const Tensor& x : arguments) {
    if (x.defined()) capture = capture_of("graph", std::array{&array_of(x)}, capture);
  }
  return capture;
}

}  // namespace

GraphImpl::GraphImpl(Blueprint blueprint)
    : inputs_(std::move(blueprint.inputs)),
      outputs_(std::move(blueprint.outputs)),
      variables_(std::move(blueprint.variables)),
      was_recorded_(blueprint.was_recorded),
      stand_in_(allocate_array("compile", {{0}, DType::kFloat32}, cpu_backend())),
      executable_(simplified(std::move(blueprint.program))),
      spares_(outputs_.size()),
      input_buffers_(inputs_.size()),
      output_buffers_(outputs_.size()) {
  for (const Tensor& x : blueprint.state) state_.push_back({x, array_of(x), x.requires_grad()});
  const Program& program = executable_.program();
  for (const Port& port : inputs_) info_.inputs.push_back(port.name);
  for (const Port& port : outputs_) info_.outputs.push_back(port.name);
  info_.kernels = std::ssize(program.steps);
  info_.arena_bytes = executable_.arena_bytes();
  info_.peak_live_bytes = executable_.peak_live_bytes();
  for (BlockId id = 0; id < program.blocks.size(); ++id) {
    const Block& block = program.blocks[id];
    if (block.buffer) captured_[block.buffer.get()] = executable_.writes(id);
    if (block.buffer && block.kind == Block::Kind::kConstant) info_.constant_bytes += block.bytes;
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    for (Buffers& spare : spares_[i]) spare = buffers_of(allocate(outputs_[i], nullptr));
  }
}

bool GraphImpl::uses(const Port& port) const {
  return std::ranges::any_of(port.pattern.blocks, [&](BlockId id) { return executable_.uses(id); });
}

bool GraphImpl::writes(const Port& port) const {
  return std::ranges::any_of(port.pattern.blocks,
                             [&](BlockId id) { return executable_.writes(id); });
}

Backend& GraphImpl::backend_of(const Port& port) const {
  return *executable_.program().blocks[port.pattern.blocks[0]].backend;
}

Array GraphImpl::allocate(const Port& port, Capture* capture) const {
  Backend& backend = backend_of(port);
  return with_changed_parts(port.pattern.layout, [&](Array& part) {
    part.buffer = allocate_buffer(backend, backend.stored_bytes(part), capture);
  });
}

// Two sets serve `y = graph(x)` in a loop, where one result is held while the next is made.
Array GraphImpl::spare_result(std::size_t output) {
  const auto is_free = [](const auto& buffer) { return buffer.use_count() == 1; };
  auto& [older, newer] = spares_[output];
  if (!std::ranges::all_of(newer, is_free)) {
    if (!std::ranges::all_of(older, is_free))
      older = buffers_of(allocate(outputs_[output], nullptr));
    older.swap(newer);
  }
  std::atomic_thread_fence(std::memory_order_acquire);  // After the last holder's reads.
  return on_buffers(outputs_[output], newer);
}

// An argument that the graph does not use may be undefined.
void GraphImpl::execute(Tensors arguments, Tensors results, Capture* capture) {
  const ScopedRecording off(false);
  check_overlaps(arguments, results);
  std::vector<Tensor> dense(arguments.size());
  for (std::size_t i = 0; i < dense.size(); ++i) {
    if (uses(inputs_[i]))
      dense[i] = arguments[i].is_contiguous() ? arguments[i] : arguments[i].copy();
  }

  const auto place = [this](std::span<const Port> ports, Tensors tensors) {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (!uses(ports[i])) continue;
      const BlockId* block = ports[i].pattern.blocks.data();
      for_each_part(array_of(tensors[i]), [&](const Array& part) {
        if (executable_.uses(*block)) executable_.place(*block, {part.buffer, part.offset});
        ++block;
      });
    }
  };
  const auto clear = [](Executable* executable) { executable->clear_places(); };
  const std::unique_ptr<Executable, decltype(clear)> placed(&executable_);
  place(inputs_, dense);
  place(outputs_, results);
  capture != nullptr ? executable_.record_into(*capture) : executable_.run();

  for (std::size_t i = 0; i < dense.size(); ++i) {
    if (writes(inputs_[i]) && !arguments[i].is_contiguous()) copy_into(arguments[i], dense[i]);
  }
}

// Results that eager code would track get a history that raises, so that no gradient goes missing.
void GraphImpl::refuse_derivatives(Tensors arguments, Tensors results) const {
  if (thread_mode().no_grad) return;
  std::vector<Tensor> sources;
  const auto add_source = [&](Edge edge) {
    sources.push_back(wrap(stand_in_));
    sources.back().impl().edge = std::move(edge);
  };
  // Compiling saw nothing of where such a tensor's values go, so any result may depend on it.
  bool is_newly_tracked = false;
  // Under Trace, an untracked tensor can be differentiated by too.
  const auto add_traced = [&](const Tensor& x) {
    if (x.requires_grad() || !will_record({x})) return;
    sources.push_back(x);
    is_newly_tracked = true;
  };
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!uses(inputs_[i]) || !arguments[i].defined()) continue;
    add_traced(arguments[i]);
    if (!arguments[i].requires_grad()) continue;
    add_source(arguments[i].impl().edge);
    is_newly_tracked = is_newly_tracked || !inputs_[i].is_tracked || !was_recorded_;
  }
  for (const State& state : state_) {
    add_traced(state.tensor);
    if (!state.tensor.requires_grad() || (state.was_tracked && was_recorded_)) continue;
    add_source(state.tensor.impl().edge);
    is_newly_tracked = true;
  }
  for (const std::shared_ptr<Node>& variable : variables_) add_source({variable});

  std::vector<Tensor> tracked;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].defined() && (is_newly_tracked || outputs_[i].is_tracked))
      tracked.push_back(results[i]);
  }
  if (sources.empty() || tracked.empty()) return;
  constexpr const char* kRefusal =
      "graph: a run has no derivative; differentiate inside the graph, or detach its results";
  // `checkpoint` drops this history, and cannot see the variables that the graph captured.
  if (thread_mode().watch != nullptr && !variables_.empty()) throw ContextError(kRefusal);
  const auto refuse = [](const Call&, Tensors) -> std::vector<Tensor> {
    throw ContextError(kRefusal);
  };
  record(std::make_unique<ClosureRule>(ClosureRule{"graph", kInputs, refuse}), sources, tracked);
}

std::vector<Tensor> GraphImpl::call(Tensors arguments) {
  if (arguments.size() != inputs_.size()) {
    throw ValueError(message("graph: got ", arguments.size(), " inputs; expected ", inputs_.size(),
                             ": ", list_names(inputs_)));
  }
  for (std::size_t i = 0; i < inputs_.size(); ++i) check_input("graph", inputs_[i], arguments[i]);
  check_captured();
  check_tracking(arguments);
  const std::uint64_t context = admit("graph", arguments);
  for (const State& state : state_) Watch::note(state.tensor);
  Capture* capture = enclosing_capture(arguments);

  const std::scoped_lock lock(mutex_);
  std::vector<Tensor> results(outputs_.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = wrap(capture != nullptr ? allocate(outputs_[i], capture) : spare_result(i));
    results[i].impl().context = context;
  }
  execute(arguments, results, capture);
  refuse_derivatives(arguments, results);
  return results;
}

void GraphImpl::run() {
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (input_buffers_[i].defined()) {
      check_input("run", inputs_[i], input_buffers_[i]);
    } else if (uses(inputs_[i])) {
      throw ValueError(message("run: the symbol '", inputs_[i].name,
                               "' is unbound; bind a tensor to it, fill its buffer, or define it"));
    }
  }
  if (enclosing_capture(input_buffers_) != nullptr)
    throw ContextError("run: buffers cannot be part of another graph; call this one with inputs");
  check_captured();
  check_tracking(input_buffers_);
  admit("run", input_buffers_);

  std::vector<Tensor> results(outputs_.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = wrap(output_buffer(i));
    for_each_part(array_of(results[i]), [](const Array& part) { ++part.buffer->version; });
  }
  execute(input_buffers_, results, nullptr);
}

const Array& GraphImpl::output_buffer(std::size_t output) {
  if (!output_buffers_[output].buffer) output_buffers_[output] = spare_result(output);
  return output_buffers_[output];
}

const std::string& GraphImpl::name_of(std::string_view op, const Tensor& symbol) const {
  for (const auto* ports : {&inputs_, &outputs_}) {
    const auto found = std::ranges::find(*ports, symbol.impl().serial, &Port::symbol);
    if (found != ports->end()) return found->name;
  }
  throw ValueError(message(op, ": the tensor of shape ", symbol.shape(),
                           " is not the symbol of an input (", list_names(inputs_),
                           ") or of an output (", list_names(outputs_), ")"));
}

Tensor GraphImpl::buffer(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  const ScopedRoute direct({});
  if (const auto output = find_port(outputs_, name)) {
    if (!output_buffers_[*output].buffer) fill_with_zeros(output_buffer(*output));
    std::vector<Tensor> results(outputs_.size());
    results[*output] = wrap(output_buffer(*output));
    refuse_derivatives(input_buffers_, results);
    return results[*output];
  }
  const auto input = find_port(inputs_, name);
  if (!input) {
    throw ValueError(message("buffer: '", name, "' is not an input (", list_names(inputs_),
                             ") or an output (", list_names(outputs_), ")"));
  }
  if (!input_buffers_[*input].defined()) {
    const Array array = allocate(inputs_[*input], nullptr);
    fill_with_zeros(array);
    input_buffers_[*input] = wrap(array);
  }
  return input_buffers_[*input];
}

void GraphImpl::bind(std::string_view name, const Tensor& value) {
  const auto input = find_port(inputs_, name);
  if (!input) {
    throw ValueError(message("bind: '", name, "' is not an input (", list_names(inputs_), ")"));
  }
  check_input("bind", inputs_[*input], value);
  const std::scoped_lock lock(mutex_);
  input_buffers_[*input] = value;
}

GraphImpl& Graph::impl() const {
  if (!impl_) throw ValueError("the graph was moved from");
  return *impl_;
}

std::vector<Tensor> Graph::operator()(const std::vector<Tensor>& inputs) const {
  return impl().call(inputs);
}

void Graph::run() const { impl().run(); }

Tensor Graph::buffer(const Tensor& symbol) const {
  return buffer(impl().name_of("buffer", symbol));
}
Tensor Graph::buffer(std::string_view name) const { return impl().buffer(name); }

void Graph::bind(const Tensor& symbol, const Tensor& value) const {
  bind(impl().name_of("bind", symbol), value);
}
void Graph::bind(std::string_view name, const Tensor& value) const { impl().bind(name, value); }

const GraphInfo& Graph::info() const { return impl().info(); }

std::ostream& operator<<(std::ostream& out, const Graph& graph) {
  const GraphImpl& impl = graph.impl();
  print_graph(out, impl.executable_, impl.inputs_, impl.outputs_);
  return out;
}

}  // namespace nybble
