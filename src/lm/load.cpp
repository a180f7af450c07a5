#include "lm/load.h"

#include "io/json_file.h"
#include "lm/adapter_files.h"
#include "lm/hub/fetch.h"
#include "lm/layouts/layouts.h"
#include "lm/mix.h"
#include "lm/model_impl.h"
#include "lm/models/architectures.h"
#include "lm/rounding.h"
#include "nybble/ops/shape.h"

namespace nybble {
namespace {

void check_settings(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "config.json";
  find_architecture(Config(read_json_object(path), path.string()));
  check_quantization_settings(folder);
}

void load_tokenizer(const std::filesystem::path& path, Model::Impl& model) {
  try {
    model.tokenizer = Tokenizer::load(path);
    const std::vector<Token>& ends = model.tokenizer->end_tokens();
    model.end_tokens.insert(model.end_tokens.end(), ends.begin(), ends.end());
  } catch (const Error&) {
    model.tokenizer_error = std::current_exception();
  }
}

WeightSupplier converter(const Mix& mix, std::vector<std::string>& notices) {
  return [mix, &notices](const StoredWeight& weight) {
    const WeightType type = mix.type_of(weight, notices);
    return type == weight.type ? weight.read() : round_weight(weight, type, /*search=*/false);
  };
}

// The gate and up matrices of experts may be stored as one, but are converted and written apart.
void separate_gate_and_up(UnreadTensors& tensors) {
  constexpr std::string_view kFused = "gate_up_proj";
  for (const auto& [name, fused] : UnreadTensors(tensors)) {
    const std::size_t at = name.find(kFused);
    const bool is_stack = fused.info.shape.size() == 3;
    if (at == std::string::npos || name.find(".experts.") == std::string::npos ||
        (is_stack && fused.info.shape[1] % 2 != 0))
      continue;
    for (const Index half : {0, 1}) {
      UnreadTensor part = fused;
      if (is_stack) {
        const Index rows = part.info.shape[1] /= 2;
        part.info.bytes /= 2;
        part.read = [read = fused.read, first = half * rows, rows] {
          return slice(read(), 1, first, first + rows);
        };
      }
      const char* word = half == 0 ? "gate_proj" : "up_proj";
      tensors.emplace(std::string(name).replace(at, kFused.size(), word), std::move(part));
    }
    tensors.erase(name);
  }
}

}  // namespace

std::filesystem::path fetch_supported(std::string_view source, const ProgressCallback& progress) {
  return hub::fetch(source, progress, check_settings);
}

std::unique_ptr<Network> load_network(const std::filesystem::path& path, Checkpoint& checkpoint,
                                      const ModelOptions& options, ModelInfo& info,
                                      WeightSupplier supplier) {
  const Architecture& architecture = find_architecture(checkpoint.config);
  info.architecture = architecture.model_type;
  info.notices = checkpoint.notices;
  if (supplier) separate_gate_and_up(checkpoint.tensors);
  Weights weights(std::move(checkpoint.tensors), path.string(), options, info,
                  checkpoint.name_in_file, std::move(supplier));
  std::unique_ptr<Network> network = architecture.load(checkpoint, weights);
  weights.finish();
  network->matrices = weights.matrices();
  info.context_length = network->sizes().context;
  info.vocabulary_size = network->sizes().vocabulary;
  return network;
}

Model load_model(const std::filesystem::path& path, const ModelOptions& options,
                 WeightSupplier supplier) {
  Checkpoint checkpoint = open_checkpoint(path);
  auto model = std::make_shared<Model::Impl>();
  model->path = path.string();
  model->device = options.device;
  model->kv = options.kv;
  model->end_tokens = checkpoint.config.integers("eos_token_id");
  load_tokenizer(checkpoint.path, *model);
  if (!supplier && options.format) {
    supplier = converter({*options.format, checkpoint.config, Mix::Use::kRun, /*is_pure=*/true},
                         model->info.notices);
  }
  model->network = load_network(path, checkpoint, options, model->info, std::move(supplier));
  if (options.adapter) {
    model->adapter = std::make_unique<Adapter>(
        read_adapter(*options.adapter, {*model->network, options.device}));
  }
  return Model(std::move(model));
}

}  // namespace nybble
