#pragma once

#include <cstdint>

#include "nybble/io.h"

// The processes that mpirun starts. Without it there is one, and these functions still work. Under
// mpirun, a build without MPI raises DeviceError.
//
// Every rank must make the same calls in the same order. If their tensors differ in shape or dtype,
// all raise ShapeError. Results are plain, and on their operand's device. A rank that exits with an
// error, or is killed, ends the job.
namespace nybble::distributed {

std::int64_t rank();
std::int64_t size();
/// How many of the ranks are on this machine.
std::int64_t local_size();

enum class Reduce : std::uint8_t { kSum, kMean, kMax, kMin };

/// Combines the ranks' real tensors. Only the sum and the mean have a derivative.
Tensor all_reduce(const Tensor& x, Reduce op = Reduce::kSum);

/// The tensor of the rank `root`.
Tensor broadcast(const Tensor& x, std::int64_t root = 0);

/// The ranks' tensors, each under 2 GiB, stacked along a new first axis.
Tensor all_gather(const Tensor& x);

/// Replaces each gradient with its mean over the ranks. A missing one counts as zeros.
void average_gradients(const TensorMap& parameters);

}  // namespace nybble::distributed
