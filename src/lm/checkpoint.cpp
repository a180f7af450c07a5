#include "lm/checkpoint.h"

#include <utility>

#include "core/ascii.h"
#include "core/message.h"
#include "io/gguf_split.h"
#include "io/json_file.h"
#include "io/safetensors.h"
#include "lm/gguf_checkpoint.h"
#include "lm/layouts/layouts.h"
#include "lm/layouts/scheme.h"

namespace nybble {

Checkpoint open_checkpoint(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) {
    const std::string extension = to_lower(path.extension().string());
    if (extension == ".safetensors" || extension == ".json") {
      throw FormatError(message(path.string(), ": this is only part of a model; name its folder"));
    }
    return open_gguf_checkpoint(path);
  }
  if (const auto gguf = find_gguf_model(path)) return open_gguf_checkpoint(*gguf);
  UnreadTensors tensors = open_safetensors_folder(path).tensors;
  const std::filesystem::path config_path = path / "config.json";
  Config config(read_json_object(config_path), config_path.string());
  std::vector<std::string> notices = join_quantized_weights(path, tensors);
  const bool is_own = to_lower(config.section("quantization_config").text("quant_method", "")) ==
                      layouts::kOwnMethod;
  return {.path = path,
          .config = std::move(config),
          .tensors = std::move(tensors),
          .notices = std::move(notices),
          .has_conv1d = !is_own};
}

}  // namespace nybble
