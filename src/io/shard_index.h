#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace nybble {

/// What a Hugging Face model folder calls its weights, whole and sharded.
inline constexpr std::string_view kWeightsFile = "model.safetensors";
inline constexpr std::string_view kShardIndexFile = "model.safetensors.index.json";

/// What to tell someone whose model has neither.
inline constexpr std::string_view kConvertPickles =
    "convert pytorch_model.bin to safetensors, since a pickle can run any code: in transformers, "
    "AutoModelForCausalLM.from_pretrained(MODEL).save_pretrained(FOLDER)";

/// For each shard's file name, the tensors to take from it.
using ShardIndex = std::map<std::string, std::vector<std::string>>;

/// Reads a .safetensors.index.json. No shard's name leads out of the index's folder.
/// @throws IoError or FormatError naming the path.
ShardIndex read_shard_index(const std::filesystem::path& path);

}  // namespace nybble
