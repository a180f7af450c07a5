#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nybble {

/// Times this thread's kernels until the end of the scope, by operation. It waits for a GPU after
/// each one, which slows that. Kernels that are queued on a stream are not timed.
class Profile {
 public:
  struct Entry {
    std::string op;
    std::int64_t calls = 0;
    double seconds = 0;
  };

  Profile();
  ~Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  /// The slowest first.
  std::vector<Entry> entries() const;

 private:
  friend class KernelTimer;

  Profile* outer_;
  std::vector<Entry> entries_;
};

}  // namespace nybble
