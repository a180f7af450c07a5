#include "io/json_file.h"

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "core/message.h"
#include "nybble/error.h"

namespace nybble {

std::string read_text_file(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in) throw IoError(message(path.string(), ": ", std::generic_category().message(errno)));
  std::ostringstream contents;
  contents << in.rdbuf();
  std::string text = std::move(contents).str();
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

Json read_json_object(const std::filesystem::path& path) {
  try {
    Json json = Json::parse(read_text_file(path));
    if (!json.is_object()) throw FormatError(message(path.string(), ": expected a JSON object"));
    return json;
  } catch (const Json::exception& error) {
    throw FormatError(message(path.string(), ": not valid JSON: ", error.what()));
  }
}

}  // namespace nybble
