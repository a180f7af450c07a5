#include "progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "interrupt.h"
#include "output.h"
#include "text.h"

namespace nybble::cli {
namespace {

using namespace std::chrono_literals;

std::string amount(const Progress& progress) {
  const auto show = [&](std::int64_t count) {
    return progress.unit == Progress::Unit::kBytes ? megabytes(static_cast<double>(count))
                                                   : std::to_string(count);
  };
  return show(progress.done) + (progress.total > 0 ? " of " + show(progress.total) : "");
}

}  // namespace

void ProgressBar::update(const Progress& progress) {
  if (progress.total > 0 && progress.done >= progress.total) {
    erase();
    return;
  }
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_shown_ < (terminal ? 100ms : 2000ms)) return;
  last_shown_ = now;
  if (!terminal) {
    std::cerr << displayable(progress.task) << ": " << amount(progress) << '\n';
    return;
  }
  constexpr std::int64_t kWidth = 20;
  constexpr std::size_t kTaskWidth = 34;  // So that the line fits 80 columns and can be redrawn.
  const std::int64_t filled = progress.total > 0 ? kWidth * progress.done / progress.total : 0;
  std::cerr << "\r" << as_utf8(displayable(progress.task).substr(0, kTaskWidth)) << " ["
            << std::string(filled, '#') << std::string(kWidth - filled, '-') << "] "
            << amount(progress) << "\033[K";
  visible_ = true;
}

ProgressCallback ProgressBar::callback() {
  return [this](const Progress& progress) {
    update(progress);
    return !interrupted();
  };
}

void ProgressBar::notify(std::string_view notice) {
  erase();
  std::cerr << "nybble: " << printable(notice) << '\n';
}

void ProgressBar::erase() {
  if (visible_) std::cerr << "\r\033[K";
  visible_ = false;
}

}  // namespace nybble::cli
