#pragma once

#include <csignal>

namespace nybble::cli {

/// While one lives, Ctrl-C only sets a flag, so that the work can stop in good order. A second
/// Ctrl-C ends the process. Hold one only around work that polls `interrupted`, as a ProgressBar's
/// callback does. Guards may nest.
class InterruptGuard {
 public:
  /// If `is_patient`, a second signal does no more than the first.
  explicit InterruptGuard(int signal = SIGINT, bool is_patient = false);
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  /// Restores the handler from before, and clears the flag.
  ~InterruptGuard();

 private:
  int signal_;
  struct sigaction previous_{};
  bool is_installed_ = false;
};

/// For work that has files to clean up or to save, however often it is told to stop.
struct StopGuard {
  InterruptGuard interrupt{SIGINT, /*is_patient=*/true};
  InterruptGuard terminate{SIGTERM, /*is_patient=*/true};
  InterruptGuard hang_up{SIGHUP, /*is_patient=*/true};
};

/// Whether a signal came under a guard that still lives.
bool interrupted();

/// The signal that a guard caught last, or SIGINT.
int last_signal();

}  // namespace nybble::cli
