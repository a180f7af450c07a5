#pragma once

#include <cstddef>
#include <string_view>

#include "core/message.h"
#include "nybble/error.h"

// The work and memory that a template may take. A template is rendered on one thread, and the
// accounts are that thread's own, so a value must not pass to another.

namespace nybble::text::jinja {

/// Reports a mistake in a template. `render` adds the line.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw FormatError(message(parts...));
}

/// Refuses a value or an output of more than 64 MiB.
void check_size(std::size_t bytes);

/// While it lives, the work of this thread's values counts against a limit. Each operation charges
/// for itself, so that no filter can hide a loop in one step.
class StepLimit {
 public:
  explicit StepLimit(std::size_t steps);
  ~StepLimit();
  StepLimit(const StepLimit&) = delete;
  StepLimit& operator=(const StepLimit&) = delete;
};

/// One step, which copies or compares `bytes`.
void charge_step(std::size_t bytes = 0);
/// Comparing `bytes`, as a part of a step.
void charge_bytes(std::size_t bytes);
/// Copying or comparing values, without their contents.
void charge_items(std::size_t count);
/// Going through `text` one character at a time.
void charge_characters(std::string_view text);

/// Counts memory as held while it lives, and refuses more than 256 MiB in all.
class HeldBytes {
 public:
  HeldBytes() = default;
  ~HeldBytes();
  HeldBytes(const HeldBytes&) = delete;
  HeldBytes& operator=(const HeldBytes&) = delete;

  void add(std::size_t bytes);

 private:
  std::size_t bytes_ = 0;
};

}  // namespace nybble::text::jinja
