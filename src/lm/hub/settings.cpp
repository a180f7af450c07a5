#include "lm/hub/settings.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <initializer_list>

#include "core/ascii.h"
#include "io/file_error.h"
#include "io/json_file.h"

namespace nybble::hub {
namespace {

namespace fs = std::filesystem;

// The value of the first of `names` that is set and not blank, or else "".
std::string variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && !trim(value).empty()) return std::string(trim(value));
  }
  return {};
}

// Expands a leading "~", which a .env file or a Dockerfile leaves as it is.
fs::path path_variable(std::initializer_list<const char*> names) {
  const std::string value = variable(names);
  const std::string home = variable({"HOME"});
  const bool in_home = !home.empty() && (value == "~" || value.starts_with("~/"));
  return in_home ? home + value.substr(1) : value;
}

bool flag_variable(const char* name) {
  const std::string value = to_lower(variable({name}));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

Seconds seconds_variable(const char* name, Seconds fallback) {
  const std::string value = variable({name});
  if (value.empty()) return fallback;
  std::int64_t seconds = 0;
  const char* end = value.data() + value.size();
  if (std::from_chars(value.data(), end, seconds).ptr != end || seconds <= 0) {
    throw ValueError(
        message(name, " is '", printable(value), "'; expected a positive whole number of seconds"));
  }
  return std::chrono::seconds(seconds);
}

// Empty if there is no home directory to put it in.
fs::path hub_home() {
  if (fs::path home = path_variable({"HF_HOME"}); !home.empty()) return home;
  if (const fs::path xdg = path_variable({"XDG_CACHE_HOME"}); !xdg.empty())
    return xdg / "huggingface";
  const fs::path home = path_variable({"HOME"});
  return home.empty() ? home : home / ".cache" / "huggingface";
}

fs::path find_cache(const fs::path& home) {
  fs::path cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  if (!cache.empty()) return cache;
  if (home.empty()) throw IoError("no folder to keep models in: set HF_HOME or HOME");
  return home / "hub";
}

std::string token_in(const fs::path& file) {
  try {
    return std::string(trim(read_text_file(file)));
  } catch (const IoError&) {
    return {};
  }
}

std::string find_token(const fs::path& home) {
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  fs::path file = path_variable({"HF_TOKEN_PATH"});
  if (file.empty() && !home.empty()) file = home / "token";
  if (token.empty()) token = token_in(file);

  // The token goes into a request's header, where a line break would start another.
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    throw ValueError("HF_TOKEN, or the token file, holds a space or a character that is not ASCII");
  }
  return token;
}

}  // namespace

Settings settings_from_environment() {
  Settings settings;
  if (const std::string endpoint = variable({"HF_ENDPOINT"}); !endpoint.empty()) {
    if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://")) {
      throw ValueError("HF_ENDPOINT must begin with https:// or http://");
    }
    settings.endpoint = endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
  }
  const fs::path home = hub_home();
  settings.cache = find_cache(home);
  settings.token = find_token(home);
  settings.ca_file = variable({"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"});
  settings.ca_folder = variable({"SSL_CERT_DIR"});
  settings.offline = flag_variable("HF_HUB_OFFLINE");
  settings.lookup_timeout = seconds_variable("HF_HUB_ETAG_TIMEOUT", settings.lookup_timeout);
  settings.download_timeout =
      seconds_variable("HF_HUB_DOWNLOAD_TIMEOUT", settings.download_timeout);
  return settings;
}

}  // namespace nybble::hub
