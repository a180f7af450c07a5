#include "lm/hub/fetch.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <system_error>
#include <vector>

#include "core/ascii.h"
#include "core/message.h"
#include "nybble/hub.h"

namespace nybble {
namespace hub {
namespace {

namespace fs = std::filesystem;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (c == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

// The end of a message, if `source` is a slip or two away from a path that exists.
std::string suggestion(std::string_view source) {
  const fs::path path(source.substr(0, source.find_last_not_of('/') + 1));
  const std::string wanted = to_lower(path.filename().string());
  std::size_t least = std::min<std::size_t>(2, wanted.size() / 4) + 1;
  std::string text;
  std::error_code error;
  for (fs::directory_iterator entry(path.has_parent_path() ? path.parent_path() : ".", error), end;
       entry != end; entry.increment(error)) {
    const fs::path name = entry->path().filename();
    const std::size_t distance = edit_distance(wanted, to_lower(name.string()));
    if (distance >= least || name == path.filename()) continue;
    least = distance;
    text = message(". Did you mean ", (path.parent_path() / name).string(), "?");
  }
  return text;
}

}  // namespace

fs::path fetch(std::string_view source, const ProgressCallback& progress,
               const SettingsCheck& check) {
  std::error_code error;
  if (fs::exists(source, error)) return source;
  const std::optional<HubName> name = parse_hub_name(source);
  if (!name) {
    throw IoError(message("'", source, "': ", error ? error.message() : "no such file or folder",
                          ", and not a Hugging Face name of the form owner/model, "
                          "owner/model:Q4_K_M or owner/model/file.gguf",
                          suggestion(source)));
  }
  const Settings settings = settings_from_environment();
  try {
    if (name->model == source) return fetch_snapshot(source, settings, progress, check);
    return fetch_gguf(*name, settings, progress);
  } catch (const ModelNotFound& failure) {
    throw ModelNotFound(failure.what() + suggestion(source));
  } catch (const HubUnreachable& failure) {
    throw HubUnreachable(failure.what() + suggestion(source));
  }
}

}  // namespace hub

std::filesystem::path fetch_model(std::string_view source, const ProgressCallback& progress) {
  return hub::fetch(source, progress, {});
}

}  // namespace nybble
