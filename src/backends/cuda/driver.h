#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/integers.h"

// The calls that the back end makes to CUDA. nvidia/ implements them, and so does the tests'
// emulator. Each throws DeviceError if it fails, unless it is noexcept.
namespace nybble::cuda::driver {

struct Card {
  int ordinal;
  std::string name;
  int capability;  ///< 90 for sm_90.
  Index bytes;
  bool is_emulated = false;
};

/// Never empty: the error says why there is none.
std::vector<Card> cards();

/// Makes a card the calling thread's, which the calls below need. Returns the one before.
int select(int ordinal);
/// Selects a card again, unless nothing has used it: that would take some of its memory.
void restore(int ordinal);

/// Waits for all work on the card, other libraries' too.
void synchronize_card();

/// The card whose own memory `address` is in.
std::optional<int> owner_of(const void* address);

/// Runs its work in order, and in order with CUDA's default stream. It has a pool of memory.
struct Stream;
Stream* make_stream(int ordinal);
void synchronize(Stream& stream);

/// Memory for the work that is queued from now on, or null if there is too little.
std::byte* allocate(Stream& stream, Index bytes);
/// Returns it to the pool once the work that is queued so far is done.
void release(Stream& stream, std::byte* memory);
/// Gives the pool's idle memory back to the driver.
void trim(Stream& stream);

/// Host memory that a queued copy can use. It is never freed.
std::byte* allocate_pinned(Index bytes);

/// Each side is the card's memory or pinned.
void copy(Stream& stream, void* to, const void* from, Index bytes);
void zero(Stream& stream, void* memory, Index bytes);

/// A place in a stream's work. One that was never recorded has passed.
struct Event;
Event* make_event();
void destroy(Event* event) noexcept;
void record(Event& event, Stream& stream);
bool has_passed(Event& event);
void wait(Event& event);

}  // namespace nybble::cuda::driver
