// Writes a model as a Hugging Face folder.

#include <algorithm>

#include "core/message.h"
#include "io/atomic_file.h"
#include "io/atomic_folder.h"
#include "io/file_error.h"
#include "io/mapped_file.h"
#include "io/safetensors_writer.h"
#include "io/shard_index.h"
#include "io/tensor_parts.h"
#include "lm/export/compressed_layout.h"
#include "lm/export/containers.h"
#include "lm/export/model_writer.h"
#include "lm/layouts/scheme.h"
#include "lm/mix.h"
#include "nybble/ops/shape.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;
using Role = StoredWeight::Role;

constexpr std::string_view kConfigFile = "config.json";
constexpr std::string_view kSentencePieceFile = "tokenizer.model";
constexpr std::string_view kCopiedFiles[] = {"generation_config.json",
                                             "tokenizer.json",
                                             "tokenizer_config.json",
                                             kSentencePieceFile,
                                             "vocab.json",
                                             "merges.txt",
                                             "special_tokens_map.json",
                                             "added_tokens.json",
                                             "chat_template.jinja",
                                             "chat_template.json",
                                             "LICENSE"};

// Replacing a folder deletes what it holds, so that must be no more than this writer puts there.
void check_replaceable(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    const bool is_ours =
        name == kConfigFile || name == kWeightsFile || std::ranges::count(kCopiedFiles, name) > 0;
    if (!is_ours || !entry->is_regular_file(error)) {
      throw IoError(message(folder.string(), ": holds ", printable(name),
                            ", which replacing the folder would delete. Choose another name"));
    }
  }
}

// Of each of a weight's matrices, as published checkpoints have them: experts are stored apart.
std::vector<std::string> matrix_names(const StoredWeight& weight) {
  if (weight.role != Role::kExperts || weight.names.size() > 1) return weight.names;
  constexpr std::string_view kExperts = ".experts.";
  const std::size_t at = weight.name().find(kExperts) + kExperts.size();
  const std::string part = weight.name().substr(at, weight.name().find('.', at) - at);
  if (part == "0") return weight.names;
  std::vector<std::string> names(static_cast<std::size_t>(weight.shape[0]));
  for (std::size_t i = 0; i < names.size(); ++i) {
    names[i] = message(weight.name().substr(0, at), i, ".", part, ".weight");
  }
  return names;
}

std::string module_of(const std::string& name) { return name.substr(0, name.rfind('.')); }

// Why only nybble will read the folder; nothing if transformers will too.
std::optional<std::string> why_own_layout(const Outline& model, const ModelContents& contents) {
  if (contents.label.empty()) return "a budget chooses among GGUF's types";
  if (std::holds_alternative<DType>(main_type(contents.label))) return std::nullopt;
  if (auto reason = why_not_compressed_tensors(model, contents.label)) return reason;
  for (const StoredWeight& weight : model.weights) {
    if (weight.gives_logits() && std::holds_alternative<Format>(contents.type_of(weight))) {
      return "its output matrix is quantized";
    }
  }
  return std::nullopt;
}

// The arrays of model.safetensors, and what config.json must say about them.
class Arrays {
 public:
  Arrays(const Outline& model, const ModelContents& contents, bool is_own)
      : latest_(contents), has_conv1d_(model.network->has_conv1d()), is_own_(is_own) {
    for (const StoredWeight& weight : model.weights) {
      const std::vector<std::string> names = matrix_names(weight);
      for (std::size_t i = 0; i < names.size(); ++i) {
        add(names[i], weight, contents.type_of(weight),
            [this, &weight, i] { return latest_(weight)[i]; });
      }
    }
  }

  Json quantization_config() const {
    if (is_own_) return {{"quant_method", layouts::kOwnMethod}};
    return compressed_ ? compressed_config(*compressed_, plain_modules_) : Json();
  }

  void write(Output& out, const ProgressCallback& progress) const {
    Metadata metadata{{"format", "pt"}};
    put_descriptions(descriptions_, metadata);
    write_safetensors_arrays(out, arrays_, metadata, progress);
  }

 private:
  void add(const std::string& name, const StoredWeight& weight, const WeightType& type,
           const std::function<Tensor()>& make) {
    const Shape shape =
        weight.role == Role::kExperts ? Shape{weight.shape[1], weight.shape[2]} : weight.shape;
    const auto* format = std::get_if<Format>(&type);
    if (format == nullptr) {
      add_plain(name, weight, shape, std::get<DType>(type), make);
    } else if (is_own_) {
      Description description{shape, weight.nominal_dtype(), Encoding(format->spec())};
      std::ranges::move(arrays_of_parts(name, description, make), std::back_inserter(arrays_));
      descriptions_.emplace(name, std::move(description));
    } else {
      std::ranges::move(compressed_arrays(module_of(name), *format, shape, make),
                        std::back_inserter(arrays_));
      compressed_ = *format;
    }
  }

  void add_plain(const std::string& name, const StoredWeight& weight, const Shape& shape,
                 DType dtype, const std::function<Tensor()>& make) {
    if (has_conv1d_ && weight.role == Role::kMatrix && !is_own_) {
      arrays_.push_back({name, dtype, {shape[1], shape[0]}, [make] { return transpose(make()); }});
    } else {
      arrays_.push_back({name, dtype, shape, make});
    }
    if (shape.size() == 2 && !weight.is_looked_up() && !weight.gives_logits()) {
      plain_modules_.push_back(module_of(name));
    }
  }

  LatestWeight latest_;
  bool has_conv1d_;
  bool is_own_;
  std::vector<UnwrittenArray> arrays_;
  Descriptions descriptions_;
  std::optional<Format> compressed_;
  std::vector<std::string> plain_modules_{"lm_head"};
};

class FolderModelWriter final : public ModelWriter {
 public:
  FolderModelWriter(const fs::path& path, const Outline& model, WriterOptions options)
      : path_(path), model_(&model), options_(std::move(options)), folder_(path) {
    check_target();
    if (!fs::is_directory(model.path)) {
      reject_file(model.path, "a GGUF model can be written only as GGUF, since a folder needs the ",
                  "original's settings and tokenizer files. End the output's name in .gguf");
    }
    for (const std::string_view name : kCopiedFiles) copy(name);
  }

  Index write(const ModelContents& contents, const ProgressCallback& progress) override {
    const std::optional<std::string> reason = why_own_layout(*model_, contents);
    if (reason) options_.notice("Only nybble reads this folder, since " + *reason);
    const Arrays arrays(*model_, contents, reason.has_value());
    add(kConfigFile, config(arrays.quantization_config(), contents.label).dump(2) + '\n');
    AtomicFile weights(folder_.place_of(kWeightsFile), path_ / kWeightsFile);
    arrays.write(weights, progress);
    weights.commit();
    check_target();
    folder_.commit();
    return bytes_ + weights.position();
  }

 private:
  void check_target() const { options_.overwrite ? check_replaceable(path_) : check_vacant(path_); }

  void add(std::string_view name, std::string_view contents) {
    folder_.write(name, contents);
    bytes_ += std::ssize(contents);
  }

  // Text is written as UTF-8 without a byte order mark, which is all that transformers reads.
  void copy(std::string_view name) {
    const fs::path source = model_->path / name;
    std::error_code is_absent;
    if (!fs::is_regular_file(source, is_absent)) return;
    const bool is_verbatim = name == kSentencePieceFile || name == "LICENSE";
    add(name, is_verbatim ? std::string(MappedFile(source).bytes()) : read_text_file(source));
  }

  Json config(const Json& quantization, std::string_view label) const {
    Json result = read_json_object(model_->path / kConfigFile);
    result.erase("compression_config");
    result.erase("quantization_config");
    result["tie_word_embeddings"] =
        std::ranges::count(model_->weights, Role::kTied, &StoredWeight::role) > 0;
    if (!quantization.is_null()) {
      result["quantization_config"] = quantization;
    } else {
      result["dtype"] = name(parse_dtype(label));
      if (result.contains("torch_dtype")) result["torch_dtype"] = result["dtype"];
    }
    return result;
  }

  fs::path path_;
  const Outline* model_;
  WriterOptions options_;
  AtomicFolder folder_;
  Index bytes_ = 0;
};

}  // namespace

std::unique_ptr<ModelWriter> folder_model_writer(const fs::path& path, const Outline& model,
                                                 const WriterOptions& options) {
  return std::make_unique<FolderModelWriter>(path, model, options);
}

}  // namespace nybble
