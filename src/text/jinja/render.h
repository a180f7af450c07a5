#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace nybble::text::jinja {

/// Renders a Jinja template in the environment that transformers gives chat templates. Strings in
/// `variables` must be UTF-8; they are data, and never read as a template. The size of the source,
/// the depth of recursion, the memory of values and the number of steps are bounded.
///
/// @throws FormatError naming the line, for a mistake or an unsupported construct.
/// @throws ValueError if the template calls `raise_exception`.
std::string render(std::string_view source, Variables variables,
                   std::size_t max_steps = 20'000'000);

}  // namespace nybble::text::jinja
