#include "backends/webgpu/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "core/message.h"
#include "nybble/error.h"

namespace nybble::webgpu {
namespace {

// Other major versions number their enums differently.
constexpr std::uint32_t kVersion = 27;

#ifdef __APPLE__
constexpr std::string_view kExtension = ".dylib";
#else
constexpr std::string_view kExtension = ".so";
#endif

void* open_library() {
  constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;
  if (const char* given = std::getenv("NYBBLE_WGPU_LIBRARY"); given != nullptr && *given != 0) {
    if (void* library = dlopen(given, kFlags)) return library;
    throw DeviceError(message("NYBBLE_WGPU_LIBRARY cannot be loaded: ", dlerror()));
  }
  const std::string places[] = {
#ifdef NYBBLE_WGPU_FOLDER
      message(NYBBLE_WGPU_FOLDER "/libwgpu_native-release", kExtension),
#endif
      message("libwgpu_native", kExtension)};
  for (const std::string& place : places) {
    if (void* library = dlopen(place.c_str(), kFlags)) return library;
  }
  throw DeviceError(message("wgpu-native ", kVersion, " is not installed; run scripts/setup or ",
                            "pip install 'nybble[webgpu]', or name its library in ",
                            "NYBBLE_WGPU_LIBRARY"));
}

template <class Function>
void find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr)
    throw DeviceError(message("the library that should be wgpu-native has no ", name));
}

Library load() {
  void* library = open_library();
  decltype(&wgpuGetVersion) version = nullptr;
  find(library, "wgpuGetVersion", version);
  if (const std::uint32_t major = version() >> 24U; major != kVersion) {
    throw DeviceError(message("wgpu-native is version ", major, "; expected ", kVersion,
                              ", which PyPI's wgpu 0.31.1 holds"));
  }
  Library functions;
#define NYBBLE_FIND(name) find(library, "wgpu" #name, functions.name);
#define NYBBLE_FIND_RELEASE(object) NYBBLE_FIND(object##Release)
  NYBBLE_WGPU_FUNCTIONS(NYBBLE_FIND)
  NYBBLE_WGPU_OBJECTS(NYBBLE_FIND_RELEASE)
  return functions;
}

}  // namespace

const Library& wgpu() {
  static const Library kLibrary = load();
  return kLibrary;
}

}  // namespace nybble::webgpu
