#include "lm/export/model_writer.h"

#include "core/message.h"

namespace nybble {

void check_vacant(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::exists(path, error) && !(fs::is_directory(path, error) && fs::is_empty(path, error))) {
    throw IoError(message(path.string(), ": exists already. Choose another name, or replace it ",
                          "with --force (the option overwrite)"));
  }
}

}  // namespace nybble
