#include "core/isa.h"

#include <cstdlib>

#include "core/ascii.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble {
namespace {

Isa& active() {
  static Isa isa = [] {
    const char* forced = std::getenv("NYBBLE_ISA");
    return choose_isa(forced != nullptr ? forced : "");
  }();
  return isa;
}

}  // namespace

std::string_view name(Isa isa) {
  constexpr std::string_view kNames[] = {"portable", "avx2", "avx512"};
  return kNames[static_cast<std::size_t>(isa)];
}

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::kPortable};
#ifdef __x86_64__
  // Each answer is also false if the operating system does not save the registers in question.
  // Every processor with the first two has F16C, which not every compiler can ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return isas;
  isas.push_back(Isa::kAvx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni")) {
    isas.push_back(Isa::kAvx512);
  }
#endif
  return isas;
}

Isa choose_isa(std::string_view name) {
  const std::vector<Isa> isas = supported_isas();
  const std::string wanted = to_lower(trim(name));
  if (wanted.empty()) return isas.back();
  for (const Isa isa : isas) {
    if (nybble::name(isa) == wanted) return isa;
  }
  throw DeviceError(message("NYBBLE_ISA is '", name, "'; this processor runs ",
                            join_names(isas, [](Isa isa) { return nybble::name(isa); })));
}

Isa active_isa() { return active(); }

void set_active_isa(Isa isa) { active() = isa; }

}  // namespace nybble
