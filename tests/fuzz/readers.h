#pragma once

#include <string_view>

namespace nybble::testing {

/// Gives `bytes` to the reader `name`, and uses what it makes of them. Returns whether it took
/// them. Only the library's own errors count as refusals, and any other exception passes through.
bool feed_reader(std::string_view name, std::string_view bytes);

}  // namespace nybble::testing
