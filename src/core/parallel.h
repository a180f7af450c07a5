#pragma once

#include "core/function_ref.h"
#include "core/integers.h"

namespace nybble {

/// Calls `task(i)` for each i below `count`, on the pool's threads and this one, and waits.
///
/// Threads claim tasks as they become free, so a task's result must not depend on which thread
/// runs it. All round as the caller does. A call made inside a task, or while another thread has
/// the pool, runs on its own thread alone. The exception of the lowest i is rethrown, as in a plain
/// loop, and later tasks may be skipped.
void parallel_for(Index count, FunctionRef<void(Index)> task);

/// Calls `body(begin, end)` on ranges that cover [0, count). `item_cost` is roughly how many
/// elements one item touches; work too small to repay a hand-over stays on this thread.
void parallel_ranges(Index count, Index item_cost, FunctionRef<void(Index, Index)> body);

}  // namespace nybble
