#pragma once

#include <array>
#include <cstdint>

namespace nybble {

using RandomBits = std::array<std::uint64_t, 2>;

/// Philox 4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"): 128 random bits
/// as a pure function of a key and a counter, so any thread can make any part of a tensor.
constexpr RandomBits philox(std::uint64_t key, std::uint64_t counter_low,
                            std::uint64_t counter_high) {
  const auto low = [](std::uint64_t bits) { return static_cast<std::uint32_t>(bits); };
  const auto high = [](std::uint64_t bits) { return static_cast<std::uint32_t>(bits >> 32U); };
  std::array state = {low(counter_low), high(counter_low), low(counter_high), high(counter_high)};
  std::array round_key = {low(key), high(key)};
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD251'1F53} * state[0];
    const std::uint64_t second = std::uint64_t{0xCD9E'8D57} * state[2];
    state = {high(second) ^ state[1] ^ round_key[0], low(second),
             high(first) ^ state[3] ^ round_key[1], low(first)};
    round_key[0] += 0x9E37'79B9U;
    round_key[1] += 0xBB67'AE85U;
  }
  return {state[0] | std::uint64_t{state[1]} << 32U, state[2] | std::uint64_t{state[3]} << 32U};
}

/// A multiple of 2^-digits below 1.
constexpr double random_fraction(std::uint64_t bits, unsigned digits = 53) {
  return static_cast<double>(bits >> (64 - digits)) /
         static_cast<double>(std::uint64_t{1} << digits);
}

/// From 128 bits, so the bias is below 2^-64.
constexpr std::uint64_t random_below(std::uint64_t count, const RandomBits& bits) {
  return static_cast<std::uint64_t>((__uint128_t{bits[1]} << 64U | bits[0]) % count);
}

}  // namespace nybble
