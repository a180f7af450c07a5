#pragma once

#include <memory>

#include "nybble/device.h"

// On the CPU an operation has run when it returns, unless a Stream is in use.
namespace nybble {

class Fence;
class StreamImpl;

/// A point in a stream's work. The default one has been reached.
class Event {
 public:
  Event() = default;

  /// Whether the work before it is done. Never waits or raises.
  bool is_done() const;
  /// Waits until it is. Raises an error in that work, unless an earlier wait has.
  void wait() const;

 private:
  friend class Stream;
  std::shared_ptr<const Fence> fence_;
};

/// A queue of operations on one device, which run in order while their caller goes on.
///
/// Results are those of running inline. Queued work keeps its operands alive, and whoever uses
/// them elsewhere, or reads a value, waits as needed. An error that a kernel finds is raised at the
/// next wait, and what was queued between the two is skipped.
///
/// Copies of a handle are the same stream, and threads may share it. The last to go waits for it.
class Stream {
 public:
  explicit Stream(Device device = {});

  Device device() const;

  /// The point after all that has been queued so far.
  Event record() const;
  /// Makes what is queued from now on wait for `event`. Returns at once.
  void wait(const Event& event) const;
  /// `record().wait()`.
  void synchronize() const;

  /// The implementation, which is private to the library.
  StreamImpl& impl() const;

 private:
  std::shared_ptr<StreamImpl> impl_;
};

/// Sends this thread's operations on the stream's device to it, until the end of the scope.
class StreamScope {
 public:
  explicit StreamScope(Stream stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

 private:
  friend class StreamImpl;
  Stream stream_;
  const StreamScope* outer_;
};

}  // namespace nybble
