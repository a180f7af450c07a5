#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace nybble {

/// How far a piece of long work has come.
struct Progress {
  enum class Unit : std::uint8_t { kItems, kBytes };

  std::string_view task;  ///< For people, such as "Downloading model.safetensors".
  std::int64_t done = 0;
  std::int64_t total = 0;  ///< 0 while unknown.
  Unit unit = Unit::kItems;
};

/// Called on the thread that started the work. Returning false stops it with `Cancelled`.
using ProgressCallback = std::function<bool(const Progress&)>;

}  // namespace nybble
