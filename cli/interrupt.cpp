#include "interrupt.h"

#include <atomic>

namespace nybble::cli {
namespace {

std::atomic<bool>& flag() {
  static constinit std::atomic<bool> is_set = false;
  return is_set;
}

std::atomic<int>& caught() {
  static constinit std::atomic<int> signal = SIGINT;
  return signal;
}

void on_interrupt(int signal) {
  caught() = signal;
  flag() = true;
}

}  // namespace

InterruptGuard::InterruptGuard(int signal, bool is_patient) : signal_(signal) {
  sigaction(signal_, nullptr, &previous_);
  // A shell has its background jobs ignore the signal.
  is_installed_ =
      previous_.sa_handler != SIG_IGN && previous_.sa_handler != on_interrupt && !flag();
  if (!is_installed_) return;
  struct sigaction action{};
  action.sa_handler = on_interrupt;
  action.sa_flags = static_cast<int>(is_patient ? SA_RESTART : SA_RESETHAND | SA_RESTART);
  sigaction(signal_, &action, nullptr);
}

InterruptGuard::~InterruptGuard() {
  if (!is_installed_) return;
  sigaction(signal_, &previous_, nullptr);
  flag() = false;
}

bool interrupted() { return flag(); }

int last_signal() { return caught(); }

}  // namespace nybble::cli
