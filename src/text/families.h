#pragma once

#include <span>
#include <string_view>

#include "text/parts.h"

namespace nybble::text {

/// Byte-level tokenizers that cut text alike, under the name that GGUF's tokenizer.ggml.pre gives
/// them. Files other than tokenizer.json hold a vocabulary and merges, but not these steps.
struct Family {
  std::string_view name;
  bool normalizes = false;  ///< To NFC.
  bool splits_digits = false;
  std::string_view words;  ///< Empty for GPT-2's pattern.
  bool ignore_merges = false;
  bool adds_bos = false;  ///< Unless the file says otherwise.

  Steps steps() const;
};

/// Where several names mean the same, the usual one is first.
std::span<const Family> families();

/// @throws FormatError listing the known names.
Family find_family(std::string_view name);

}  // namespace nybble::text
