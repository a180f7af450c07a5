#include "io/file_error.h"

#include "core/ascii.h"

namespace nybble {

void reject_failed_download(const std::filesystem::path& path, std::string_view contents) {
  constexpr std::size_t kStart = 256;
  reject_lfs_pointer(path, contents);
  const std::string_view text = trim(contents.substr(0, kStart));
  const std::string lower = to_lower(text);
  if (lower.starts_with("<!doctype html") || lower.starts_with("<html")) {
    reject_file(path, "is a web page, not the file itself; download it again from an address ",
                "with /resolve/ in place of /blob/, or give nybble the model's name on the hub");
  }
  for (const std::string_view refusal : {"access to model ", "entry not found",
                                         "invalid username or password", "repository not found"}) {
    if (lower.starts_with(refusal)) {
      reject_file(
          path, "holds the hub's refusal, not the file itself: '", printable(text),
          "'; check the address, and for a gated model accept its licence and set HF_TOKEN");
    }
  }
}

}  // namespace nybble
