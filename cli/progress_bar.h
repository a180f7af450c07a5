#pragma once

#include <chrono>
#include <string>

#include "nybble/progress.h"

namespace nybble::cli {

/// Shows long work on standard error: a bar on a terminal, and a line now and then elsewhere. Work
/// that ends quickly shows nothing.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void update(const Progress& progress);

  /// Calls `update`, and cancels on Ctrl-C under an InterruptGuard. Valid for as long as this bar
  /// is.
  ProgressCallback callback();

  /// Prints a line for the user, in the bar's place.
  void notify(std::string_view notice);

  /// Clears the line, for something else to be printed.
  void erase();

 private:
  std::chrono::steady_clock::time_point last_shown_ = std::chrono::steady_clock::now();
  bool visible_ = false;
};

}  // namespace nybble::cli
