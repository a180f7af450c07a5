#pragma once

#include <memory>
#include <vector>

#include "backends/queue.h"
#include "graph/arena.h"
#include "tensor/capture.h"

namespace nybble {

/// Where a block lies.
struct Place {
  std::shared_ptr<Buffer> buffer;
  Index offset = 0;
};

/// By block.
using Places = std::vector<Place>;

/// The array that `pattern` is once its blocks have those places.
Array locate(const Pattern& pattern, const Places& places);

/// A simplified program with an arena for its temporaries. For one run at a time.
class Executable {
 public:
  /// @throws DeviceError if it spans devices; MemoryError.
  explicit Executable(Program program);

  const Program& program() const { return program_; }
  Index arena_bytes() const { return arena_bytes_; }
  Index peak_live_bytes() const { return peak_live_bytes_; }
  Index arena_offset(BlockId temporary) const { return places_[temporary].offset; }
  bool uses(BlockId block) const { return is_used_[block]; }
  bool writes(BlockId block) const { return is_written_[block]; }

  /// Says where an input or output lies in the next run. Each block that it uses needs a place.
  void place(BlockId block, Place place) { places_[block] = std::move(place); }
  /// Lets go of the inputs and outputs.
  void clear_places();

  /// Runs the steps, or queues them as one batch on this thread's stream.
  void run();
  /// Adds the steps to another graph instead.
  void record_into(Capture& capture) const;

 private:
  // An operand that lies in an input or output, and so may move between runs.
  struct Moving {
    Array* array;
    const Pattern* pattern;
  };

  bool is_port(BlockId block) const;
  void allocate_arena();
  void make_kernels();
  void draw_keys();

  Program program_;
  Backend* backend_ = &cpu_backend();
  std::vector<bool> is_used_;
  std::vector<bool> is_written_;
  std::vector<BlockId> outside_;  // The blocks in use that are not in the arena.
  std::shared_ptr<Buffer> arena_;
  Index arena_bytes_ = 0;
  Index peak_live_bytes_ = 0;
  Places places_;
  std::vector<Kernel> kernels_;  // One for each step.
  std::vector<Moving> moving_;
};

}  // namespace nybble
