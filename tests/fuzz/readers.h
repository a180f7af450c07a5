#pragma once

#include <string_view>

namespace nybble::testing {

/// The files of the reader "folder", in the order of its input. An empty one is left out.
inline constexpr const char* kFolderFiles[] = {"config.json",
                                               "model.safetensors",
                                               "adapter_config.json",
                                               "adapter_model.safetensors",
                                               "tokenizer.json",
                                               "tokenizer_config.json",
                                               "generation_config.json",
                                               "model.safetensors.index.json"};
inline constexpr std::string_view kFileSeparator = "\n=====\n";

/// Gives `bytes` to the reader `name`, and uses what it makes of them. Returns whether it took
/// them. Only the library's own errors count as refusals, and any other exception passes through.
bool feed_reader(std::string_view name, std::string_view bytes);

}  // namespace nybble::testing
