#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace nybble {

/// The processor's name, for people.
std::string processor_name();

/// How many cores' worth of time this process's control groups allow, rounded up; nothing if
/// they set no limit. `root` stands for "/".
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

/// The physical cores that this process may run on, capped by its quota. A second thread on a
/// core only competes for its vector units.
int usable_cores();

}  // namespace nybble
