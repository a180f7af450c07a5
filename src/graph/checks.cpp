// What a run requires of its inputs, and of the tensors that the graph captured.

#include <algorithm>

#include "core/message.h"
#include "graph/graph_impl.h"
#include "tensor/recording.h"

namespace nybble {

void GraphImpl::check_input(std::string_view op, const Port& port, const Tensor& value) const {
  const auto subject = [&] { return message(op, ": '", port.name, "'"); };
  check_like(subject, array_of(value), port.pattern.layout, backend_of(port));
  if (!writes(port)) return;
  if (!value.is_writable()) {
    throw ValueError(message(subject(), " is read-only, but the graph updates it; pass a copy"));
  }
  if (thread_mode().no_grad) return;
  if (value.impl().hides_history) {
    throw ContextError(message(subject(), " is a view of a tracked tensor that was taken under ",
                               "no_grad, and the graph updates it; run it under no_grad too"));
  }
  if (is_recorded_result(value)) {
    throw ContextError(message(subject(), " is a recorded result, but the graph updates it in ",
                               "place, which has no derivative; detach it"));
  }
}

void GraphImpl::check_captured() const {
  for (const Assumption& assumption : executable_.program().assumptions) {
    const std::shared_ptr<Buffer> buffer = assumption.buffer.lock();
    if (!buffer || buffer->version == assumption.version) continue;
    throw ContextError(message("graph: a constant of shape ", assumption.shape,
                               " has been changed in place since the graph read it; make it an "
                               "input or list it as state"));
  }
  for (const auto& [tensor, array, was_tracked] : state_) {
    if (array_of(tensor).buffer == array.buffer && array_of(tensor).offset == array.offset)
      continue;
    throw ContextError(message("graph: set_data gave other storage to state of shape ", array.shape,
                               "; use assign, or compile again"));
  }
}

// Compiling refuses to write a tracked value in place, but only if it knows that it is tracked.
void GraphImpl::check_tracking(Tensors arguments) const {
  if (thread_mode().no_grad || !was_recorded_) return;
  bool is_newly_tracked = std::ranges::any_of(
      state_, [](const State& s) { return s.tensor.requires_grad() && !s.was_tracked; });
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    is_newly_tracked = is_newly_tracked ||
                       (uses(inputs_[i]) && arguments[i].requires_grad() && !inputs_[i].is_tracked);
  }
  if (!is_newly_tracked) return;
  if (std::ranges::any_of(inputs_, [this](const Port& port) { return writes(port); }) ||
      std::ranges::any_of(captured_, [](const auto& entry) { return entry.second; })) {
    throw ContextError(
        "graph: it updates tensors in place, and an input or state is tracked that was not when it "
        "was compiled; detach that, run under no_grad, or compile again");
  }
}

// The operations were captured on separate symbols, and took none of their care over overlaps.
void GraphImpl::check_overlaps(Tensors arguments, Tensors results) const {
  struct Range {
    const Buffer* buffer;
    Index begin;
    Index end;
    const Port* port;
    bool is_written;
  };
  std::vector<Range> ranges;
  ranges.reserve(arguments.size() + results.size());
  const auto add = [&](std::span<const Port> ports, Tensors tensors) {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (!uses(ports[i])) continue;
      for_each_part(array_of(tensors[i]), [&](const Array& part) {
        const auto [begin, end] = extent_of(part);
        ranges.push_back({part.buffer.get(), begin, end, &ports[i], writes(ports[i])});
      });
    }
  };
  add(inputs_, arguments);
  add(outputs_, results);
  std::ranges::sort(ranges, {}, [](const Range& r) {
    return std::pair(reinterpret_cast<std::uintptr_t>(r.buffer), r.begin);
  });

  const auto refuse = [](const Range& range, const std::string& other) {
    throw ValueError(message("graph: '", range.port->name, "' shares memory with ", other,
                             ", and the graph writes to one of them; pass a copy"));
  };
  for (auto a = ranges.begin(); a != ranges.end(); ++a) {
    const auto captured = captured_.find(a->buffer);
    if (captured != captured_.end() && (a->is_written || captured->second))
      refuse(*a, "its state or constants");
    for (auto b = a + 1; b != ranges.end() && b->buffer == a->buffer && b->begin < a->end; ++b) {
      if (a->port != b->port && (a->is_written || b->is_written))
        refuse(*a, message("'", b->port->name, "'"));
    }
  }
}

}  // namespace nybble
