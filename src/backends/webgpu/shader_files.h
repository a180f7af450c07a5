#pragma once

#include <span>
#include <string_view>

namespace nybble::webgpu {

struct ShaderFile {
  std::string_view name;  ///< Its path under shaders/.
  std::string_view text;
};

/// The build embeds them.
std::span<const ShaderFile> shader_files();

}  // namespace nybble::webgpu
