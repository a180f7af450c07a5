#pragma once

#include "call.h"
#include "nybble/text_source.h"

namespace nybble::python {

NYBBLE_TYPE_NAME(TextSource, "nybble._typing.PathLike");

/// A path is a file. So is a str that names one, ends in ".txt" or has no white space.
inline TextSource text_source(Call& call, nb::handle given) {
  if (nb::isinstance<nb::str>(given)) {
    auto text = call.parse<std::string>(given);
    std::error_code is_no_path;
    if (text.find_first_of(" \t\n") != std::string::npos &&
        !std::filesystem::exists(text, is_no_path) && !text.ends_with(".txt")) {
      return TextSource::string(std::move(text));
    }
  }
  return TextSource::file(call.parse<std::filesystem::path>(given));
}

}  // namespace nybble::python
