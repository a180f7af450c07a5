#pragma once

#include <optional>
#include <string>

#include "text/jinja/value.h"

namespace nybble::text::jinja {

/// Python's `str`, which is what `{{ value }}` writes.
std::string to_text(const Value& value);

struct JsonOptions {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<std::string> indent;  ///< Without it, everything is on one line.
  std::string item_separator = ", ";
  std::string key_separator = ": ";
};

/// Python's `json.dumps`.
std::string to_json(const Value& value, const JsonOptions& options);

}  // namespace nybble::text::jinja
