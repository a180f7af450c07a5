#include "lm/gguf_checkpoint.h"

#include "io/file_error.h"
#include "io/gguf.h"
#include "lm/gguf_settings.h"

namespace nybble {
namespace {

UnreadTensors renamed(const std::filesystem::path& path, const Architecture& architecture,
                      const UnreadTensors& tensors) {
  UnreadTensors result;
  for (const auto& [name, tensor] : tensors) {
    // For rounding activations to NVFP4, which nybble does not do.
    if (name.ends_with(".input_scale")) continue;
    const std::optional<std::string> known = architecture.kind->gguf->transformers_name(name);
    if (!known) reject_tensor(path, name, "has no place in a ", architecture.gguf.name, " model");
    result.emplace(*known, tensor);
  }
  return result;
}

}  // namespace

Checkpoint open_gguf_checkpoint(const std::filesystem::path& path) {
  const GgufFile file(path, ExpertScales::kListed);
  UnreadTensors tensors = file.tensors();
  const Architecture& architecture = find_gguf_architecture(Config(file.metadata(), path.string()));
  const GgufDialect* dialect = architecture.kind->gguf;

  GgufSettingsReader reader(architecture, file.metadata(), path.string());
  Json config = reader.translated();
  dialect->complete(config, reader, tensors);
  reader.reject_unread();

  const auto embedding = tensors.find("token_embd.weight");
  if (embedding == tensors.end() || embedding->second.info.shape.size() != 2) {
    reject_file(path, "the matrix token_embd.weight is missing");
  }
  config["vocab_size"] = embedding->second.info.shape[0];
  config["tie_word_embeddings"] = !tensors.contains("output.weight");
  return {.path = path,
          .config = Config(std::move(config), path.string()),
          .tensors = renamed(path, architecture, tensors),
          .pairing = architecture.gguf.pairing,
          .has_conv1d = false,
          .name_in_file = [dialect](const std::string& name) {
            return dialect->gguf_name(name).value_or(name);
          }};
}

}  // namespace nybble
