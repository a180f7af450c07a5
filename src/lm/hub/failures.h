#pragma once

#include <filesystem>
#include <string_view>

#include "core/message.h"
#include "lm/hub/settings.h"
#include "nybble/hub.h"

namespace nybble::hub {

/// Returns `fetch()`, and says of a failure of the network or the disk what it means for `name`.
template <class Fetch>
std::filesystem::path explaining_failures(std::string_view name, const Settings& settings,
                                          const Fetch& fetch) {
  try {
    return fetch();
  } catch (const HubUnreachable& error) {
    throw HubUnreachable(message(name, ": not complete in ", settings.cache.string(),
                                 ", and cannot be downloaded: ", error.what()));
  } catch (const std::filesystem::filesystem_error& error) {
    throw IoError(message(name, ": cannot use the cache at ", error.path1().string(), ": ",
                          error.code().message(), "; set HF_HOME to a folder that you can write"));
  }
}

}  // namespace nybble::hub
