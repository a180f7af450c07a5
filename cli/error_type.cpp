#include "error_type.h"

#include <filesystem>
#include <new>
#include <stdexcept>

#include "nybble/hub.h"

namespace nybble::cli {
namespace {

template <class Type>
bool is(const std::exception& error) {
  return dynamic_cast<const Type*>(&error) != nullptr;
}

// Each class comes before its base.
constexpr struct {
  bool (*matches)(const std::exception&);
  const char* name;
} kErrors[] = {
    {is<IndexError>, "IndexError"},
    {is<ShapeError>, "ShapeError"},
    {is<DTypeError>, "DTypeError"},
    {is<ValueError>, "ValueError"},
    {is<MemoryError>, "MemoryError"},
    {is<std::bad_alloc>, "MemoryError"},
    {is<std::length_error>, "MemoryError"},
    {is<DeviceError>, "DeviceError"},
    {is<ContextError>, "ContextError"},
    {is<FormatError>, "FormatError"},
    {is<ModelNotFound>, "ModelNotFound"},
    {is<HubUnreachable>, "HubUnreachable"},
    {is<IoError>, "IoError"},
    {is<std::filesystem::filesystem_error>, "IoError"},
    {is<Cancelled>, "Cancelled"},
    {is<Error>, "Error"},
};

}  // namespace

const char* error_type(const std::exception& error) {
  for (const auto& [matches, name] : kErrors) {
    if (matches(error)) return name;
  }
  return nullptr;
}

}  // namespace nybble::cli
