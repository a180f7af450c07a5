#pragma once

#include "call.h"
#include "nybble/text_source.h"

namespace nybble::python {

NYBBLE_TYPE_NAME(TextSource, "nybble._typing.PathLike");

/// A str that could be a mistyped path is never taken for the text itself.
inline TextSource text_source(Call& call, nb::handle given) {
  constexpr std::size_t kLongestName = 255;
  if (!nb::isinstance<nb::str>(given)) {
    return TextSource::file(call.parse<std::filesystem::path>(given));
  }
  auto text = call.parse<std::string>(given);
  if (std::error_code is_no_path; !std::filesystem::exists(text, is_no_path)) {
    if (text.size() > kLongestName || text.find('\n') != std::string::npos) {
      return TextSource::string(std::move(text));
    }
    if (text.find(' ') != std::string::npos) {
      throw IoError(text + ": no such file. If this is the text itself, end it with a line break");
    }
  }
  return TextSource::file(call.parse<std::filesystem::path>(given));
}

}  // namespace nybble::python
