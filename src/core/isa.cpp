#include "core/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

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

#if defined(__x86_64__) && defined(NYBBLE_EMULATE_VNNI)
bool has_avx_vnni() { return true; }
bool has_avx512_vnni() { return true; }
#elif defined(__x86_64__)
// Not every compiler can ask about it by name.
bool has_avx_vnni() {
  unsigned features = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 &&
         (features & 1U << 4) != 0;
}
bool has_avx512_vnni() { return __builtin_cpu_supports("avx512vnni"); }
#elif defined(__aarch64__) && defined(__APPLE__)
bool has(const char* feature) {
  int present = 0;
  std::size_t size = sizeof present;
  return sysctlbyname(feature, &present, &size, nullptr, 0) == 0 && present != 0;
}
bool has_dotprod() { return has("hw.optional.arm.FEAT_DotProd"); }
bool has_i8mm() { return has("hw.optional.arm.FEAT_I8MM"); }
#elif defined(__aarch64__)
bool has_dotprod() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool has_i8mm() { return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }
#endif

}  // namespace

std::string_view name(Isa isa) {
  constexpr std::string_view kNames[] = {"portable", "avx2",    "avx_vnni",
                                         "avx512",   "dotprod", "i8mm"};
  return kNames[static_cast<std::size_t>(isa)];
}

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::kPortable};
#ifdef __x86_64__
  // Each answer is also false if the operating system does not save the registers in question.
  // Every processor with the first two has F16C, which not every compiler can ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return isas;
  isas.push_back(Isa::kAvx2);
  if (has_avx_vnni()) isas.push_back(Isa::kAvxVnni);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && has_avx512_vnni()) {
    isas.push_back(Isa::kAvx512);
  }
#elif defined(__aarch64__)
  if (!has_dotprod()) return isas;
  isas.push_back(Isa::kDotprod);
  if (has_i8mm()) isas.push_back(Isa::kI8mm);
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
