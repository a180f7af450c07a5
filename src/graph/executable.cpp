#include "graph/executable.h"

#include <algorithm>

#include "core/message.h"
#include "tensor/streams.h"

namespace nybble {
namespace {

using Kind = Block::Kind;

std::vector<Array> locate_all(const std::vector<Pattern>& patterns, const Places& places) {
  std::vector<Array> arrays(patterns.size());
  std::ranges::transform(patterns, arrays.begin(),
                         [&](const Pattern& pattern) { return locate(pattern, places); });
  return arrays;
}

std::vector<const Array*> addresses(const std::vector<Array>& arrays) {
  std::vector<const Array*> result(arrays.size());
  std::ranges::transform(arrays, result.begin(),
                         [](const Array& array) { return array.buffer ? &array : nullptr; });
  return result;
}

// All are taken, even those of steps that were dropped, so that the sources move on as in eager
// code.
std::vector<Rng::Key> next_keys(const Program& program) {
  std::vector<Rng::Key> keys(program.draws.size());
  std::ranges::transform(program.draws, keys.begin(), &Rng::next_key);
  return keys;
}

void set_key(Primitive& params, const Step& step, const std::vector<Rng::Key>& keys) {
  const auto* random = std::get_if<primitive::Random>(&step.primitive);
  if (random == nullptr) return;
  std::get<primitive::Random>(params).seed = keys[random->draw].seed;
  std::get<primitive::Random>(params).draw = keys[random->draw].draw;
}

}  // namespace

Array locate(const Pattern& pattern, const Places& places) {
  if (pattern.blocks.empty()) return {};
  const BlockId* block = pattern.blocks.data();
  return with_changed_parts(pattern.layout, [&](Array& part) {
    const Place& place = places[*block++];
    part.buffer = place.buffer;
    part.offset += place.offset;
  });
}

Executable::Executable(Program program)
    : program_(std::move(program)),
      is_used_(program_.blocks.size()),
      is_written_(program_.blocks.size()),
      places_(program_.blocks.size()) {
  if (!program_.steps.empty()) backend_ = program_.blocks[program_.steps[0].written[0]].backend;
  for (const Step& step : program_.steps) {
    for_each_block(step, [this](BlockId id) { is_used_[id] = true; });
    for (const BlockId id : step.written) is_written_[id] = true;
  }
  for (BlockId id = 0; id < program_.blocks.size(); ++id) {
    const Block& block = program_.blocks[id];
    if (!is_used_[id]) continue;
    if (block.backend != backend_) {
      throw DeviceError(message("compile: got tensors on ", backend_->name(), " and ",
                                block.backend->name(), "; a graph runs on one device"));
    }
    places_[id].buffer = block.buffer;
    if (block.kind != Kind::kTemporary) outside_.push_back(id);
  }
  allocate_arena();
  make_kernels();
}

bool Executable::is_port(BlockId block) const {
  const Kind kind = program_.blocks[block].kind;
  return kind == Kind::kInput || kind == Kind::kOutput;
}

void Executable::allocate_arena() {
  constexpr std::size_t kUnseen = SIZE_MAX;
  std::vector<std::size_t> position(program_.blocks.size(), kUnseen);
  std::vector<Lifetime> lifetimes;
  for (Index i = 0; i < std::ssize(program_.steps); ++i) {
    for_each_block(program_.steps[i], [&](BlockId id) {
      if (program_.blocks[id].kind != Kind::kTemporary) return;
      if (position[id] == kUnseen) {
        position[id] = lifetimes.size();
        lifetimes.push_back({program_.blocks[id].bytes, i});
      }
      lifetimes[position[id]].last = i;
    });
  }
  const ArenaPlan plan = plan_arena(lifetimes);
  arena_bytes_ = plan.bytes;
  peak_live_bytes_ = plan.peak_live_bytes;
  arena_ = backend_->allocate(plan.bytes);
  for (BlockId id = 0; id < position.size(); ++id) {
    if (position[id] != kUnseen) places_[id] = {arena_, plan.offsets[position[id]]};
  }
}

void Executable::make_kernels() {
  const auto note_moving = [this](std::vector<Array>& arrays,
                                  const std::vector<Pattern>& patterns) {
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (std::ranges::any_of(patterns[i].blocks, [this](BlockId id) { return is_port(id); }))
        moving_.push_back({&arrays[i], &patterns[i]});
    }
  };
  kernels_.reserve(program_.steps.size());
  for (const Step& step : program_.steps) {
    Kernel& kernel = kernels_.emplace_back(Kernel{step.primitive, locate_all(step.inputs, places_),
                                                  locate_all(step.outputs, places_)});
    note_moving(kernel.inputs, step.inputs);
    note_moving(kernel.outputs, step.outputs);
  }
}

void Executable::clear_places() {
  for (const Moving& operand : moving_) {
    operand.array->buffer.reset();
    operand.array->quantized.reset();
  }
  for (const BlockId id : outside_) {
    if (is_port(id)) places_[id] = {};
  }
}

void Executable::draw_keys() {
  if (program_.draws.empty()) return;
  const std::vector<Rng::Key> keys = next_keys(program_);
  for (std::size_t i = 0; i < kernels_.size(); ++i)
    set_key(kernels_[i].primitive, program_.steps[i], keys);
}

void Executable::run() {
  std::vector<Use> accesses;
  accesses.reserve(outside_.size() + 1);
  accesses.push_back({arena_.get(), Access::kMake});
  for (const BlockId id : outside_) {
    const Access write = program_.blocks[id].kind == Kind::kOutput ? Access::kMake : Access::kWrite;
    accesses.push_back({places_[id].buffer.get(), is_written_[id] ? write : Access::kRead});
  }
  StreamImpl* stream = StreamImpl::current(*backend_);
  for (const auto& [buffer, access] : accesses) {
    if (stream == nullptr) await(*buffer, access);
    if (access == Access::kWrite) ++buffer->version;
  }

  draw_keys();
  for (const Moving& operand : moving_) *operand.array = locate(*operand.pattern, places_);
  if (stream != nullptr) {
    stream->submit({.kernels = kernels_}, accesses);
  } else {
    for (const Kernel& kernel : kernels_) kernel.run(*backend_);
  }
}

void Executable::record_into(Capture& capture) const {
  if (!program_.draws.empty() && thread_route().capture == nullptr) {
    throw ContextError(
        "graph: it draws random numbers, so it cannot run on a GraphBuilder's symbols; use "
        "compile");
  }
  const std::vector<Rng::Key> keys = next_keys(program_);
  Places places = places_;
  for (BlockId id = 0; id < places.size(); ++id) {
    if (is_used_[id] && program_.blocks[id].kind == Kind::kTemporary)
      places[id] = {capture.add_placeholder(*backend_, program_.blocks[id].bytes)};
  }
  for (const Step& step : program_.steps) {
    Primitive params = step.primitive;
    set_key(params, step, keys);
    const std::vector<Array> inputs = locate_all(step.inputs, places);
    const std::vector<Array> outputs = locate_all(step.outputs, places);
    capture.record(
        {step.op, params, *backend_, addresses(inputs), addresses(outputs), step.in_place});
  }
  for (const BlockId id : outside_) {
    if (is_written_[id]) ++places[id].buffer->version;
  }
  std::ranges::copy(program_.assumptions, std::back_inserter(capture.program().assumptions));
}

}  // namespace nybble
