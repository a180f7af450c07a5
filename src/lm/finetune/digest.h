#pragma once

#include <cstdint>

#include "lm/model_impl.h"

// Hashes that tell one run from another. Checkpoints store them, so they must never change.
namespace nybble {

inline std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32);
}

/// Of the exact values of the first row of each matrix.
std::uint64_t digest_of(const Model::Impl& model);

/// Of its names and values.
std::uint64_t digest_of(const Adapter& adapter);

}  // namespace nybble
