#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json_file.h"
#include "lm/config.h"
#include "lm/layouts/scheme.h"

namespace nybble::layouts {

/// An object of settings, any of whose keys might change the weights' values.
class Settings : public Config {
 public:
  using Words = std::initializer_list<std::string_view>;

  Settings(const Json& object, const std::string& source);

  /// Whether `key` has a value other than null, false or an empty one.
  bool is_set(std::string_view key) const;
  /// @throws FormatError if any other key is set.
  void allow_only(Words keys) const;
  /// One of `choices`, which the file may write in any letter case.
  std::string_view choice(std::string_view key, const std::vector<std::string_view>& choices,
                          std::optional<std::string> fallback = {}) const;
  /// [rows, columns], or "ROWSxCOLUMNS".
  BlockShape block(std::string_view key) const;

  bool has_key(std::string_view key) const { return object_.contains(key); }
  bool is_list(std::string_view key) const { return has_key(key) && object_.at(key).is_array(); }
  /// A nested object; an empty one if missing.
  Settings part(std::string_view key) const;
  /// Every value, each of which must be an object.
  std::vector<Settings> parts() const;

 private:
  Settings nested(std::string_view key, const Json& value) const;

  Json object_;
  std::string source_;
};

// Each throws a FormatError that names the file and the setting.

/// The layout of the model in `folder`, unless its settings say nothing of quantization.
std::optional<Layout> read_layout(const std::filesystem::path& folder);

Layout fp8_layout(const Settings& settings);
Layout modelopt_layout(const Settings& settings);
Layout compressed_tensors_layout(const Settings& settings);

}  // namespace nybble::layouts
