#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nybble {

/// Passes on a text that comes in pieces, up to the first of some strings. What may yet turn out to
/// begin one is held back.
class StopStrings {
 public:
  /// @throws ValueError if one is empty or not UTF-8.
  explicit StopStrings(std::vector<std::string> strings);

  /// The text that can be shown now. Not to be called once `found`.
  std::string push(std::string_view piece);
  /// Whatever is still held back.
  std::string finish();

  bool found() const { return found_; }

 private:
  std::vector<std::string> strings_;
  std::string held_;
  bool found_ = false;
};

}  // namespace nybble
