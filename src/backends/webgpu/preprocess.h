#pragma once

#include <string>
#include <string_view>

namespace nybble::webgpu {

/// WGSL has neither modules nor templates. This replaces each line of the form
///
///     #include "folder/file.wgsl" PLACEHOLDER=text ...
///
/// with that file, in which every placeholder, also as part of a longer name, has become its text.
/// A line that has been seen before is dropped. A file hands a placeholder on to another by naming
/// it on both sides: only the right one is replaced.
///
/// @throws DeviceError if there is no such file.
std::string preprocess(std::string_view source);

}  // namespace nybble::webgpu
