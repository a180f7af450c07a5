#pragma once

#include <cstddef>
#include <span>

#include "core/integers.h"
#include "nybble/dtype.h"

// Moves bytes between ranks. Only `ranks` may be called if there is just one.
namespace nybble::distributed::transport {

struct Ranks {
  int own = 0;
  int count = 1;
  int on_this_machine = 1;
};

/// Joins the job at the first call.
const Ranks& ranks();

/// In place. `dtype` is float32, float64 or int64.
void reduce(std::span<std::byte> values, DType dtype, bool takes_largest);
void broadcast(std::span<std::byte> bytes, int root);
/// `all` has a part for each rank, and holds this rank's.
void gather(std::span<std::byte> all);

}  // namespace nybble::distributed::transport
