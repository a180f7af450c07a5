#pragma once

#include <cstdint>

#include "text/regex.h"
#include "text/steps.h"

namespace nybble::text {

/// What becomes of the delimiters. The examples cut "a--b" at "-".
enum class SplitBehavior : std::uint8_t {
  kRemoved,             ///< a, b
  kIsolated,            ///< a, -, -, b
  kMergedWithPrevious,  ///< a-, -, b
  kMergedWithNext,      ///< a, -, -b
  kContiguous,          ///< a, --, b
};

/// Cuts text at the matches of `delimiter` or, with `invert`, at what lies between them.
PreTokenizer split(const Regex& delimiter, SplitBehavior behavior = SplitBehavior::kIsolated,
                   bool invert = false);

/// Cuts off each digit, or each run of digits.
PreTokenizer split_digits(bool individually);

}  // namespace nybble::text
