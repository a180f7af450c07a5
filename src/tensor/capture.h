#pragma once

#include <memory>
#include <thread>
#include <unordered_map>
#include <vector>

#include "nybble/random.h"
#include "tensor/launch.h"
#include "tensor/program.h"

namespace nybble {

struct Placeholder {
  std::shared_ptr<Capture> capture;
  BlockId block;
};

/// Collects the kernel calls that have a symbolic operand. Views, composites, decompositions and
/// derivatives all come down to those, so a graph computes what eager code does.
///
/// Calls on known values run at once, which folds constants.
class Capture : public std::enable_shared_from_this<Capture> {
 public:
  /// Readies it to be a thread's route, in which `state` is symbolic too and `rngs` may be drawn
  /// from. What is made from now on belongs to its scope.
  void open_scope(const std::vector<Tensor>& state, std::vector<Rng*> rngs);
  /// A serial later than that of any tensor from outside; 0 without a scope.
  std::uint64_t scope() const { return scope_; }

  /// @throws ContextError if it has ended, or another thread made it.
  void check_usable(std::string_view op) const;
  /// Lets go of all that it holds. Its placeholders can no longer be used.
  void end();

  Program& program() { return program_; }

  std::shared_ptr<Buffer> add_placeholder(Backend& backend, Index bytes);
  /// Known parts of `array` become constants.
  Pattern pattern_of(const Array& array);
  bool is_state(const Buffer& buffer) const { return state_.contains(&buffer); }

  /// Adds a call that has a symbolic operand.
  /// @throws ContextError if it writes to a tensor from outside.
  void record(const Launch& call);
  /// Executes a call, within the scope, that has none.
  void fold(const Launch& call);
  /// Notes that the program depends on these known values.
  void note_read(const Array& part);

  /// Stands for the key that each run will take from `rng`.
  /// @throws ContextError unless the scope may draw from it.
  Rng::Key draw(Rng& rng);
  bool has_drawn(Rng::Key key) const { return key.seed == ~scope_; }

 private:
  // A known buffer that a block stands for: a constant, or a temporary that is filled alike.
  struct Known {
    std::weak_ptr<Buffer> buffer;
    BlockId block;
  };

  bool is_local(const Buffer& buffer) const { return scope_ != 0 && buffer.scope == scope_; }
  const Known* find_known(const Buffer& buffer) const;
  BlockId block_of(const Array& part);
  void add_step(const Launch& call);
  void require_local(std::string_view op, const Array& target) const;
  void release_block(const std::shared_ptr<Buffer>& buffer);
  void make_symbolic(const std::shared_ptr<Buffer>& buffer);

  Program program_;
  std::uint64_t scope_ = 0;
  std::thread::id thread_ = std::this_thread::get_id();
  std::atomic<bool> has_ended_ = false;
  std::vector<Rng*> rngs_;
  std::unordered_map<const Buffer*, BlockId> state_;
  std::unordered_map<const Buffer*, Known> known_;
  std::unordered_map<const Buffer*, std::size_t> assumed_;  // Positions in the assumptions.
};

/// The capture that gave `key` on this thread, or null for a real key.
Capture* capture_of(Rng::Key key);

}  // namespace nybble
