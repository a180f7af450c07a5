#pragma once

#include "core/message.h"
#include "nybble/error.h"
#include "nybble/progress.h"

namespace nybble {

/// Passes `progress` to `callback`, if there is one.
/// @throws Cancelled if the callback asks to stop.
inline void report(const ProgressCallback& callback, const Progress& progress) {
  if (callback && !callback(progress)) throw Cancelled(message(progress.task, ": cancelled"));
}

}  // namespace nybble
