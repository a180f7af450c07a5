#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nybble::hub {

/// The GGUF models among `files`, each by its first part. Vision projectors are left out.
std::vector<std::string> gguf_models(const std::vector<std::string>& files);

/// Whether `tag` is a whole word of the file's name, in any letter case. F16 is not in BF16, nor
/// Q4_K in Q4_K_M.
bool has_tag(std::string_view file, std::string_view tag);

/// Tells the user how to name one of `choices`, of which there is at least one.
std::string how_to_choose(std::string_view model, const std::vector<std::string>& choices);

}  // namespace nybble::hub
