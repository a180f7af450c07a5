#include "lm/config.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/message.h"
#include "io/file_error.h"
#include "io/json_file.h"
#include "nybble/error.h"

namespace nybble {

Config::Config(Json object, std::string source)
    : object_(std::make_shared<Json>(std::move(object))), source_(std::move(source)) {}

Config Config::with_defaults(std::string_view defaults) const {
  Json object = *object_;
  const Json given = Json::parse(defaults);
  for (const auto& [key, value] : given.items()) object.emplace(key, Json(value));
  return {std::move(object), source_};
}

bool Config::empty() const { return object_->empty(); }

const Json* Config::find(std::string_view key) const {
  const auto found = object_->find(std::string(key));
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

void Config::reject(std::string_view key, std::string_view expected) const {
  constexpr std::size_t kShown = 80;
  const Json* value = find(key);
  const std::string shown =
      value != nullptr ? value->dump(-1, ' ', true, Json::error_handler_t::replace) : "missing";
  throw FormatError(message(source_, ": ", printable(key), " is ", shown.substr(0, kShown),
                            "; expected ", expected));
}

Index Config::size(std::string_view key, std::optional<Index> fallback) const {
  const Json* value = find(key);
  if (value == nullptr && fallback) return *fallback;
  if (value == nullptr || !value->is_number_integer() || value->get<Index>() < 1 ||
      value->get<Index>() > std::numeric_limits<std::int32_t>::max()) {
    reject(key, "a positive 32-bit integer");
  }
  return value->get<Index>();
}

Index Config::count(std::string_view key, std::optional<Index> fallback) const {
  const Json* value = find(key);
  return value != nullptr && *value == 0 ? 0 : size(key, fallback);
}

double Config::number(std::string_view key, std::optional<double> fallback) const {
  const Json* value = find(key);
  if (value == nullptr && fallback) return *fallback;
  if (value == nullptr || !value->is_number() || !std::isfinite(value->get<double>()) ||
      value->get<double>() < 0) {
    reject(key, "a number that is not negative");
  }
  return value->get<double>();
}

bool Config::flag(std::string_view key, bool fallback) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_boolean()) reject(key, "true or false");
  return value->get<bool>();
}

std::string Config::text(std::string_view key, std::optional<std::string> fallback) const {
  const Json* value = find(key);
  if (value == nullptr && fallback) return *fallback;
  if (value == nullptr || !value->is_string()) reject(key, "a string");
  return value->get<std::string>();
}

std::vector<Index> Config::integers(std::string_view key) const {
  std::vector<Index> result;
  if (const Json* value = find(key)) {
    for (const Json& item : value->is_array() ? *value : Json::array({*value})) {
      if (!item.is_number_integer()) reject(key, "an integer or a list of them");
      result.push_back(item.get<Index>());
    }
  }
  return result;
}

std::vector<std::string> Config::texts(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return {};
  if (!value->is_array() || !std::ranges::all_of(*value, &Json::is_string)) {
    reject(key, "a list of strings");
  }
  return value->get<std::vector<std::string>>();
}

Config Config::section(std::string_view key) const {
  const Json* value = find(key);
  if (value != nullptr && !value->is_object()) reject(key, "an object");
  return {value != nullptr ? *value : Json::object(), message(source_, ": ", key)};
}

}  // namespace nybble
