#include "fuzz/readers.h"

#include <map>
#include <numeric>

#include "lm/finetune/records.h"
#include "nybble/model.h"
#include "nybble/nybble.h"
#include "support/files.h"
#include "text/jinja/render.h"

namespace nybble::testing {
namespace {

constexpr std::string_view kText = " Hello, wörld!\r\n  It's 12345 <s>\t世界 🙂 aaaa";

std::filesystem::path written(std::string_view name, std::string_view bytes) {
  static const TempFolder kFolder;
  return kFolder.write(name, bytes);
}

void use(const Tokenizer& tokenizer) {
  std::vector<Token> first(std::min<std::int64_t>(tokenizer.vocabulary_size(), 16));
  std::iota(first.begin(), first.end(), 0);
  tokenizer.decode(first, {.skip_special = true});
  TextStream stream(tokenizer);
  for (const Token id : tokenizer.encode(kText, {.add_special = true})) stream.push(id);
  stream.finish();
}

void read_tensors(std::string_view bytes) {
  const TensorMap tensors = load_bytes(std::as_bytes(std::span(bytes)));
  for (const auto& [name, tensor] : tensors) tensor.dequantize().copy();
  save_bytes(tensors);
}

void read_tokenizer(std::string_view bytes) {
  const char* name = bytes.starts_with('{') ? "tokenizer.json" : "tokenizer.model";
  use(Tokenizer::load(written(name, bytes)));
}

void read_template(std::string_view bytes) {
  using text::jinja::Value;
  const auto turn = [](const char* role) {
    return Value::dict({{"role", role}, {"content", kText}});
  };
  constexpr std::size_t kSteps = 20'000;  // Or endless loops would take most of the time.
  text::jinja::render(bytes,
                      {{"messages", Value::list({turn("system"), turn("user"), turn("assistant")})},
                       {"add_generation_prompt", true},
                       {"bos_token", "<s>"}},
                      kSteps);
}

void read_data(std::string_view bytes) { read_records(written("data", bytes)); }

void read_model(std::string_view bytes) {
  const Model model = Model::load(written("model.gguf", bytes).string());
  model.logits(std::vector<Token>{0, 1, 2});
  use(model.tokenizer());
}

// Its files' contents follow each other. The adapter is in the same folder.
void read_folder(std::string_view bytes) {
  const TempFolder folder;
  for (const char* name : kFolderFiles) {
    const std::size_t end = std::min(bytes.find(kFileSeparator), bytes.size());
    if (end > 0) folder.write(name, bytes.substr(0, end));
    bytes.remove_prefix(std::min(end + kFileSeparator.size(), bytes.size()));
  }
  ModelOptions options;
  if (exists(folder.path() / "adapter_config.json")) options.adapter = folder.path();
  const Model model = Model::load(folder.path().string(), options);
  model.logits(std::vector<Token>{0, 1, 2});
  if (!exists(folder.path() / "tokenizer.json")) return;
  use(model.tokenizer());
  if (model.tokenizer().has_chat_template()) model.tokenizer().encode_chat({{"user", "a"}});
}

}  // namespace

bool feed_reader(std::string_view name, std::string_view bytes) {
  static const std::map<std::string_view, void (*)(std::string_view)> kReaders = {
      {"data", read_data},         {"folder", read_folder},   {"model", read_model},
      {"template", read_template}, {"tensors", read_tensors}, {"tokenizer", read_tokenizer},
  };
  try {
    kReaders.at(name)(bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace nybble::testing
