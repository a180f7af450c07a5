#pragma once

#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "nybble/random.h"
#include "tensor/node.h"

namespace nybble {

class Watch;

/// How this thread's operations are recorded.
struct Mode {
  bool no_grad = false;
  bool trace = false;
  Watch* watch = nullptr;
  bool hides_reads = false;  ///< From the watches, which still see what is drawn.
};

Mode& thread_mode();

/// Turns recording on or off until the end of the scope.
class ScopedRecording {
 public:
  explicit ScopedRecording(bool record, bool trace = false) : previous_(thread_mode()) {
    thread_mode().no_grad = !record;
    thread_mode().trace = trace;
  }
  ~ScopedRecording() { thread_mode() = previous_; }
  ScopedRecording(const ScopedRecording&) = delete;
  ScopedRecording& operator=(const ScopedRecording&) = delete;

 private:
  Mode previous_;
};

/// The recipe that this thread's linear layers follow. Only `nn` knows its type, but recomputation
/// must bring it back.
std::shared_ptr<const void>& thread_recipe();

class ScopedRecipe {
 public:
  explicit ScopedRecipe(std::shared_ptr<const void> recipe)
      : previous_(std::exchange(thread_recipe(), std::move(recipe))) {}
  ~ScopedRecipe() { thread_recipe() = std::move(previous_); }
  ScopedRecipe(const ScopedRecipe&) = delete;
  ScopedRecipe& operator=(const ScopedRecipe&) = delete;

 private:
  std::shared_ptr<const void> previous_;
};

/// Notes, for as long as it lives, what this thread's operations take from outside: the tensors
/// that are older than it, and values that differ from one run to the next.
class Watch {
 public:
  /// A random key, or a snapshot of some state.
  using Drawn = std::variant<Rng::Key, Tensor>;

  /// `replay`, if given, supplies those, in order.
  explicit Watch(const std::vector<Drawn>* replay = nullptr);
  ~Watch() { thread_mode().watch = outer_; }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  std::uint64_t serial() const { return serial_; }
  /// Each once, in the order in which they were first read.
  const std::vector<Tensor>& tensors() const { return tensors_; }
  /// Whether `tensors()[index]` has been written since it was first read.
  bool has_changed(std::size_t index) const {
    return version_of(array_of(tensors_[index])) != versions_[index];
  }
  const std::vector<Drawn>& drawn() const { return drawn_; }

  /// Tells this thread's watches that `x` is being read.
  static void note(const Tensor& x);
  /// Whether this thread is running again a function that is younger than `serial`.
  static bool replays_after(std::uint64_t serial);
  /// A replayed value, or else `fresh()`. `T` is one of the kinds of Drawn.
  template <class T>
  static T draw(const std::function<T()>& fresh);

 private:
  Watch* outer_;
  const std::vector<Drawn>* replay_;
  std::uint64_t serial_ = next_serial();
  std::vector<Tensor> tensors_;
  std::vector<std::uint64_t> versions_;
  std::unordered_set<std::uint64_t> seen_;
  std::vector<Drawn> drawn_;
};

/// Whether an operation on `inputs` would be recorded now, if its result is float or complex.
bool will_record(Tensors inputs);
inline bool will_record(std::initializer_list<Tensor> inputs) {
  return will_record(Tensors(inputs.begin(), inputs.size()));
}

/// What every operation does first. Returns the context of its results.
/// @throws ContextError if contexts are mixed, or an input's history is out of date.
std::uint64_t admit(std::string_view op, Tensors inputs);

/// Makes `outputs` the results of a new node, which saves what its derivative reads.
void record(const Op& op, const Primitive& params, Tensors inputs, Tensors outputs);
void record(std::unique_ptr<ClosureRule> rule, Tensors inputs, Tensors outputs);

}  // namespace nybble
