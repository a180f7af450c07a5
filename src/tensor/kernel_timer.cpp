#include "tensor/kernel_timer.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "nybble/profile.h"

namespace nybble {
namespace {

constinit thread_local Profile* innermost = nullptr;

}  // namespace

Profile::Profile() : outer_(std::exchange(innermost, this)) {}

Profile::~Profile() { innermost = outer_; }

std::vector<Profile::Entry> Profile::entries() const {
  std::vector<Entry> sorted = entries_;
  std::ranges::stable_sort(sorted, std::greater(), &Entry::seconds);
  return sorted;
}

void KernelTimer::run(const Launch& call) {
  if (innermost == nullptr) {
    call.backend.run(call.primitive, call.inputs, call.outputs);
    return;
  }
  const auto start = std::chrono::steady_clock::now();
  call.backend.run(call.primitive, call.inputs, call.outputs);
  call.backend.reach(call.backend.mark(), /*wait=*/true);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  for (Profile* profile = innermost; profile != nullptr; profile = profile->outer_) {
    std::vector<Profile::Entry>& entries = profile->entries_;
    auto entry = std::ranges::find(entries, call.op, &Profile::Entry::op);
    if (entry == entries.end()) entry = entries.insert(entry, {std::string(call.op)});
    ++entry->calls;
    entry->seconds += elapsed.count();
  }
}

}  // namespace nybble
