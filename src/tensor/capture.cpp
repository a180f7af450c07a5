#include "tensor/capture.h"

#include <algorithm>

#include "core/message.h"
#include "tensor/tensor_impl.h"

namespace nybble {
namespace {

Array all_bytes(const std::shared_ptr<Buffer>& buffer) {
  return {.buffer = buffer, .shape = {buffer->bytes}, .strides = {1}, .dtype = DType::kUInt8};
}

// As a constant, the result would hold memory for as long as the graph lives, to save almost no
// time.
bool is_large_fill(const Launch& call) {
  constexpr Index kLargestKept = 1024;
  if (call.in_place || !is_any_of<primitive::Copy>(call.primitive)) return false;
  const Array& source = *call.inputs[0];
  bool repeats = true;
  for (Index axis = 0; axis < source.ndim(); ++axis)
    repeats = repeats && (source.shape[axis] == 1 || source.strides[axis] == 0);
  return repeats && call.outputs[0]->bytes() > kLargestKept;
}

}  // namespace

void Capture::open_scope(const std::vector<Tensor>& state, std::vector<Rng*> rngs) {
  for (const Tensor& x : state) {
    for_each_part(array_of(x), [this](const Array& part) {
      if (is_state(*part.buffer)) return;
      state_[part.buffer.get()] =
          program_.add({Block::Kind::kState, part.buffer->backend, 0, part.buffer});
    });
  }
  rngs_ = std::move(rngs);
  scope_ = next_serial();
}

void Capture::check_usable(std::string_view op) const {
  if (has_ended_) {
    throw ContextError(message(op,
                               ": got a symbol that compile or a GraphBuilder has left behind, ",
                               "perhaps as a grad; it has no values, so make it an output"));
  }
  if (thread_ != std::this_thread::get_id())
    throw ContextError(message(op, ": another thread is making this graph; use its symbols there"));
}

void Capture::end() {
  has_ended_ = true;
  program_ = {};
  state_ = {};
  known_ = {};
  assumed_ = {};
}

std::shared_ptr<Buffer> Capture::add_placeholder(Backend& backend, Index bytes) {
  auto buffer = std::make_shared<Buffer>();
  buffer->backend = &backend;
  buffer->bytes = bytes;
  buffer->placeholder = std::make_shared<Placeholder>(
      Placeholder{shared_from_this(), program_.add({Block::Kind::kTemporary, &backend, bytes})});
  return buffer;
}

const Capture::Known* Capture::find_known(const Buffer& buffer) const {
  const auto found = known_.find(&buffer);
  return found == known_.end() || found->second.buffer.expired() ? nullptr : &found->second;
}

BlockId Capture::block_of(const Array& part) {
  const Buffer& buffer = *part.buffer;
  if (buffer.placeholder) return buffer.placeholder->block;
  if (is_state(buffer)) return state_.at(&buffer);
  if (const Known* known = find_known(buffer)) return known->block;
  const Index bytes = buffer.borrowed ? buffer.backend->stored_bytes(part) : buffer.bytes;
  const BlockId block = program_.add({Block::Kind::kConstant, buffer.backend, bytes, part.buffer});
  known_[&buffer] = {part.buffer, block};
  note_read(part);
  return block;
}

Pattern Capture::pattern_of(const Array& array) {
  Pattern pattern;
  pattern.layout = with_changed_parts(array, [&](Array& part) {
    pattern.blocks.push_back(block_of(part));
    part.buffer.reset();
  });
  return pattern;
}

void Capture::note_read(const Array& part) {
  if (is_local(*part.buffer)) return;
  std::vector<Assumption>& assumptions = program_.assumptions;
  const auto [entry, is_new] = assumed_.try_emplace(part.buffer.get());
  if (!is_new && !assumptions[entry->second].buffer.expired()) return;
  entry->second = assumptions.size();
  assumptions.push_back({part.buffer, part.buffer->version, part.shape});
}

void Capture::add_step(const Launch& call) {
  Step step{.op = call.op, .primitive = call.primitive, .in_place = call.in_place};
  for (const Array* x : call.inputs)
    step.inputs.push_back(x != nullptr ? pattern_of(*x) : Pattern());
  for (const Array* y : call.outputs) step.outputs.push_back(pattern_of(*y));
  call.for_each_written([&](const Array& part) { step.written.push_back(block_of(part)); });
  program_.steps.push_back(std::move(step));
}

void Capture::require_local(std::string_view op, const Array& target) const {
  if (is_local(*target.buffer)) return;
  throw ContextError(message(op, ": the target of shape ", target.shape,
                             " is a constant of the graph, so it cannot be changed in place; ",
                             thread_route().capture == this
                                 ? "pass it as an argument or list it as state"
                                 : "declare it as a symbol"));
}

// Before a known buffer is written: the steps that have read it keep its old values.
void Capture::release_block(const std::shared_ptr<Buffer>& buffer) {
  const Known* known = find_known(*buffer);
  if (known == nullptr) return;
  if (Block& block = program_.blocks[known->block]; block.kind == Block::Kind::kConstant) {
    const Array from = all_bytes(buffer);
    const Array to = all_bytes(allocate_buffer(*buffer->backend, buffer->bytes));
    execute({"copy", primitive::Copy{}, *buffer->backend, std::array{&from}, std::array{&to}});
    block.buffer = to.buffer;
  }
  known_.erase(buffer.get());
}

// Before symbolic values are written to a known buffer: each run starts it from its present ones.
void Capture::make_symbolic(const std::shared_ptr<Buffer>& buffer) {
  const Array from = all_bytes(buffer);
  const Array to = all_bytes(add_placeholder(*buffer->backend, buffer->bytes));
  add_step({"copy", primitive::Copy{}, *buffer->backend, std::array{&from}, std::array{&to}});
  release_block(buffer);
  buffer->placeholder = to.buffer->placeholder;
}

void Capture::record(const Launch& call) {
  call.for_each_written([&](const Array& part) {
    if (part.buffer->placeholder || is_state(*part.buffer)) return;
    require_local(call.op, part);
    make_symbolic(part.buffer);
  });
  add_step(call);
}

void Capture::fold(const Launch& call) {
  for_each_part(call.inputs, [this](const Array& part) { note_read(part); });
  call.for_each_written([&](const Array& part) {
    require_local(call.op, part);
    release_block(part.buffer);
  });
  execute(call);
  if (!is_large_fill(call)) return;
  const std::shared_ptr<Buffer>& filled = call.outputs[0]->buffer;
  known_[filled.get()] = {filled,
                          program_.add({Block::Kind::kTemporary, filled->backend, filled->bytes})};
  add_step(call);
}

Rng::Key Capture::draw(Rng& rng) {
  if (std::ranges::find(rngs_, &rng) == rngs_.end()) {
    throw ContextError(
        "compile: the function draws from a random generator that is not listed; list it, so "
        "that each run draws anew, or draw outside");
  }
  program_.draws.push_back(&rng);
  return {~scope_, program_.draws.size() - 1};
}

Capture* capture_of(Rng::Key key) {
  Capture* scope = thread_route().capture;
  return scope != nullptr && scope->has_drawn(key) ? scope : nullptr;
}

}  // namespace nybble
