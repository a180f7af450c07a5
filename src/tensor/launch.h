#pragma once

#include <string_view>

#include "backends/backend.h"
#include "nybble/tensor.h"

// Where a kernel call goes: into a graph, onto a stream, or straight to the back end.
namespace nybble {

class Capture;
class StreamScope;

struct Launch {
  std::string_view op;
  const Primitive& primitive;
  Backend& backend;
  Arrays inputs;
  Arrays outputs;
  bool in_place = false;  ///< Whether the outputs existed before.

  /// Calls `visit` with each part that the kernel writes. A new output may share its scales with an
  /// input, and those it leaves alone.
  template <class Visit>
  void for_each_written(const Visit& visit) const {
    for (const Array* output : outputs) {
      for_each_part(*output, [&](const Array& part) {
        if (in_place || &part == output || !reads(*part.buffer)) visit(part);
      });
    }
  }

  bool reads(const Buffer& buffer) const;
};

/// Calls `visit` with each part of each array that is present.
template <class Visit>
void for_each_part(Arrays arrays, const Visit& visit) {
  for (const Array* array : arrays) {
    if (array != nullptr) for_each_part(*array, visit);
  }
}

/// The scopes that divert a thread's kernels.
struct Route {
  Capture* capture = nullptr;  ///< That of the `compile` or symbolic composite that it is in.
  const StreamScope* stream = nullptr;
};

Route& thread_route();

/// Replaces this thread's route until the end of the scope.
class ScopedRoute {
 public:
  explicit ScopedRoute(Route route) : previous_(thread_route()) { thread_route() = route; }
  ~ScopedRoute() { thread_route() = previous_; }
  ScopedRoute(const ScopedRoute&) = delete;
  ScopedRoute& operator=(const ScopedRoute&) = delete;

 private:
  Route previous_;
};

/// The capture whose runs give some of `arrays` their values, or else `found`.
/// @throws ContextError if there are two, or it has ended.
Capture* capture_of(std::string_view op, Arrays arrays, Capture* found = nullptr);

/// Whether only a run of a graph will have its values.
bool is_symbolic(const Array& array);

/// Whether this thread is inside a `compile` that `x` came to from outside.
bool predates_compile(const Tensor& x);

/// Memory, or a placeholder for it if a `capture` is given.
std::shared_ptr<Buffer> allocate_buffer(Backend& backend, Index bytes, Capture* capture = nullptr);

/// Adds the call to `capture`, which `capture_of` gave for its operands, or executes it if that is
/// null.
void launch(const Launch& call, Capture* capture);

/// Queues the call on this thread's stream, or runs it once its operands are ready.
void execute(const Launch& call);

/// What comes before a copy of `array` leaves the library, where no graph can follow it.
/// @throws ContextError if it is symbolic.
void require_values(std::string_view op, const Array& array);

/// The same before the host gets its address, and so may write to it: waits for all work on it.
/// @throws ContextError if it is symbolic; an error found by that work.
void await_values(std::string_view op, const Array& array);

}  // namespace nybble
