#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/message.h"
#include "nybble/error.h"

namespace nybble {

/// Throws a FormatError about the contents of the file at `path`.
template <class... Parts>
[[noreturn]] void reject_file(const std::filesystem::path& path, const Parts&... cause) {
  throw FormatError(message(path.string(), ": ", cause...));
}

/// Text from a file or a server, made fit for a message: short, and in printable ASCII.
inline std::string printable(std::string_view text) {
  constexpr std::size_t kMaxLength = 200;
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string result;
  for (const char c : text.substr(0, kMaxLength)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && byte <= '~') {
      result += c;
    } else {
      result += {'\\', 'x', kHex[byte / 16], kHex[byte % 16]};
    }
  }
  return text.size() > kMaxLength ? result + "..." : result;
}

/// Throws a FormatError about one tensor of the file at `path`.
template <class... Parts>
[[noreturn]] void reject_tensor(const std::filesystem::path& path, std::string_view name,
                                const Parts&... cause) {
  reject_file(path, "tensor '", printable(name), "' ", cause...);
}

/// Returns `make()`. If that finds its arguments wrong, the fault is the file's.
template <class Make>
auto blame_tensor(const std::filesystem::path& path, std::string_view name, const Make& make) {
  try {
    return make();
  } catch (const DeviceError&) {
    throw;
  } catch (const Error& error) {
    reject_tensor(path, name, "is invalid: ", printable(error.what()));
  }
}

/// Rejects the small text file that git leaves in place of a large one, a common cause of
/// "corrupt" weights.
inline void reject_lfs_pointer(const std::filesystem::path& path, std::string_view contents) {
  if (contents.starts_with("version https://git-lfs")) {
    reject_file(path, "is a Git LFS pointer, not the file itself; run `git lfs pull`");
  }
}

/// Rejects such a pointer, and the web page or refusal that a failed download leaves.
void reject_failed_download(const std::filesystem::path& path, std::string_view contents);

}  // namespace nybble
