#include "tensor/launch.h"

#include <algorithm>

#include "core/message.h"
#include "tensor/capture.h"
#include "tensor/kernel_timer.h"
#include "tensor/streams.h"
#include "tensor/tensor_impl.h"

namespace nybble {
namespace {

constinit thread_local Route route;

Capture* owner_of(const Buffer& buffer, Capture* scope) {
  if (buffer.placeholder) return buffer.placeholder->capture.get();
  return scope != nullptr && scope->is_state(buffer) ? scope : nullptr;
}

// The caller may change or free its own memory as soon as the call returns.
bool copies_borrowed_memory(const Launch& call) {
  return is_any_of<primitive::Copy, primitive::Transfer>(call.primitive) &&
         (call.inputs[0]->buffer->borrowed || call.outputs[0]->buffer->borrowed);
}

}  // namespace

bool Launch::reads(const Buffer& buffer) const {
  bool found = false;
  for_each_part(inputs, [&](const Array& part) { found = found || part.buffer.get() == &buffer; });
  return found;
}

Route& thread_route() { return route; }

Capture* capture_of(std::string_view op, Arrays arrays, Capture* found) {
  Capture* scope = route.capture;
  for_each_part(arrays, [&](const Array& part) {
    Capture* owner = owner_of(*part.buffer, scope);
    if (owner == nullptr) return;
    owner->check_usable(op);
    if (const Capture* other = scope != nullptr ? scope : found; other != nullptr && other != owner)
      throw ContextError(message(op, ": got symbols of two graphs; use those of one"));
    found = owner;
  });
  return found;
}

bool is_symbolic(const Array& array) {
  bool found = false;
  for_each_part(array, [&](const Array& part) {
    found = found || owner_of(*part.buffer, route.capture) != nullptr;
  });
  return found;
}

bool predates_compile(const Tensor& x) {
  return route.capture != nullptr && x.impl().serial < route.capture->scope();
}

std::shared_ptr<Buffer> allocate_buffer(Backend& backend, Index bytes, Capture* capture) {
  if (capture != nullptr) return capture->add_placeholder(backend, bytes);
  std::shared_ptr<Buffer> buffer = backend.allocate(bytes);
  if (route.capture != nullptr) buffer->scope = route.capture->scope();
  return buffer;
}

void launch(const Launch& call, Capture* capture) {
  const auto is_empty = [](const Array* y) { return y->size() == 0 && !y->quantized; };
  if (std::ranges::all_of(call.outputs, is_empty)) return;
  if (capture != nullptr) {
    capture->record(call);
  } else if (route.capture != nullptr) {
    route.capture->fold(call);
  } else {
    execute(call);
  }
}

void execute(const Launch& call) {
  if (route.stream != nullptr && !copies_borrowed_memory(call)) {
    if (StreamImpl* stream = StreamImpl::current(call.backend)) {
      stream->submit(call);
      return;
    }
  }
  for_each_part(call.inputs, [](const Array& part) { await(*part.buffer, Access::kRead); });
  if (call.in_place)
    for_each_part(call.outputs, [](const Array& part) { await(*part.buffer, Access::kWrite); });
  KernelTimer::run(call);
}

void require_values(std::string_view op, const Array& array) {
  if (capture_of(op, std::array{&array}) != nullptr) {
    throw ContextError(message(
        op, ": a tensor of shape ", array.shape, " has no values until its graph runs; make it an ",
        "output. Indexing by a mask, nonzero and repeat by counts read values too; use where"));
  }
  if (route.capture != nullptr)
    for_each_part(array, [](const Array& part) { route.capture->note_read(part); });
}

void await_values(std::string_view op, const Array& array) {
  require_values(op, array);
  for_each_part(array, [](const Array& part) { await(*part.buffer, Access::kWrite); });
}

}  // namespace nybble
