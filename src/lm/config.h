#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/integers.h"

namespace nybble {

/// A model's settings, read strictly: a value of the wrong kind, or a missing one that has no
/// fallback, is a FormatError naming the file and the key. Null counts as missing.
class Config {
 public:
  Config(nlohmann::ordered_json object, std::string source);

  /// This, with the keys of the JSON object `defaults` that it does not have even as null.
  Config with_defaults(std::string_view defaults) const;

  bool empty() const;
  bool has(std::string_view key) const { return find(key) != nullptr; }

  /// An integer from 1 to 2^31 - 1.
  Index size(std::string_view key, std::optional<Index> fallback = {}) const;
  /// The same, or 0.
  Index count(std::string_view key, std::optional<Index> fallback = {}) const;
  /// A finite number, not negative.
  double number(std::string_view key, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key, bool fallback) const;
  std::string text(std::string_view key, std::optional<std::string> fallback = {}) const;
  /// One integer or a list of them; none if missing.
  std::vector<Index> integers(std::string_view key) const;
  /// A list of strings; none if missing.
  std::vector<std::string> texts(std::string_view key) const;
  /// A nested object; an empty one if missing.
  Config section(std::string_view key) const;

  /// Raises the error for a setting that cannot be honoured.
  [[noreturn]] void reject(std::string_view key, std::string_view expected) const;

 private:
  const nlohmann::ordered_json* find(std::string_view key) const;

  std::shared_ptr<const nlohmann::ordered_json> object_;
  std::string source_;
};

}  // namespace nybble
