#pragma once

#include <string>

#include "text/regex.h"
#include "text/steps.h"
#include "text/unicode.h"

namespace nybble::text {

/// @throws FormatError if steps have made a text far longer than any real tokenizer does. A few
/// that each double it would otherwise fill the memory.
void check_growth(std::size_t before, std::size_t after);

Normalizer to_normal_form(NormalForm form);

/// Puts `prefix` before any text that is not empty.
Normalizer prepend(const std::string& prefix);

Normalizer replace_matches(const Regex& pattern, const std::string& replacement);

/// Removes the white space at either end.
Normalizer strip_spaces(bool left, bool right);

}  // namespace nybble::text
