#pragma once

#include <csignal>

namespace nybble::cli {

/// While one lives, Ctrl-C only sets a flag, so that the work can stop in good order. A second
/// Ctrl-C ends the process. Hold one only around work that polls `interrupted`, as a ProgressBar's
/// callback does. Guards may nest.
class InterruptGuard {
 public:
  InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  /// Restores the handler from before, and clears the flag.
  ~InterruptGuard();

 private:
  struct sigaction previous_ {};
  bool is_installed_ = false;
};

/// Whether Ctrl-C was pressed under a guard that still lives.
bool interrupted();

}  // namespace nybble::cli
