#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/message.h"
#include "io/json_file.h"
#include "nybble/error.h"
#include "text/added_tokens.h"
#include "text/bpe.h"
#include "text/unicode.h"

// What the readers of tokenizer files share.

namespace nybble::text {

/// Runs `read`, and turns any complaint about the contents into a FormatError that names `path`.
template <class Read>
auto naming_file(const std::filesystem::path& path, Read read) {
  try {
    return read();
  } catch (const FormatError& error) {
    throw FormatError(message(path.string(), ": ", abridged(error.what())));
  } catch (const Json::exception& error) {
    throw FormatError(message(path.string(), ": unexpected JSON: ", abridged(error.what())));
  }
}

/// The value of `key`, or nullptr if it is missing or null.
inline const Json* find_field(const Json& object, std::string_view key) {
  const auto entry = object.find(key);
  return entry == object.end() || entry->is_null() ? nullptr : &*entry;
}

inline const std::string& as_string(const Json& value) {
  if (!value.is_string()) throw FormatError(message("expected a string, got ", value.type_name()));
  return value.get_ref<const std::string&>();
}

inline const Json::array_t& as_array(const Json& value) {
  if (!value.is_array()) throw FormatError(message("expected an array, got ", value.type_name()));
  return value.get_ref<const Json::array_t&>();
}

inline Token as_token(const Json& value) {
  if (!value.is_number_integer()) {
    throw FormatError(message("expected a whole token id, got ", value.type_name()));
  }
  return checked_token(value.get<std::int64_t>());
}

inline AddedToken as_added_token(const Json& entry, Token id) {
  const bool special = entry.value("special", false);
  return {.content = as_string(entry.at("content")),
          .id = id,
          .special = special,
          .normalized = entry.value("normalized", !special),
          .single_word = entry.value("single_word", false),
          .lstrip = entry.value("lstrip", false),
          .rstrip = entry.value("rstrip", false)};
}

}  // namespace nybble::text
