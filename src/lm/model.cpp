#include "nybble/model.h"

#include <algorithm>

#include "core/host_memory.h"
#include "core/progress.h"
#include "io/json_file.h"
#include "lm/hub/fetch.h"
#include "lm/layouts/layouts.h"
#include "lm/models/architectures.h"
#include "lm/sequence.h"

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

}  // namespace

Model Model::load(std::string_view source, const ModelOptions& options) {
  // Wrong options are refused before anything is downloaded.
  parse_weight_format(options.format);
  const KvCache trial(options.kv);

  Checkpoint checkpoint = open_checkpoint(hub::fetch(source, options.progress, check_settings));
  const std::filesystem::path& path = checkpoint.path;
  const Architecture& architecture = find_architecture(checkpoint.config);

  auto model = std::make_shared<Impl>();
  model->info.architecture = architecture.model_type;
  model->info.notices = checkpoint.notices;
  model->device = options.device;
  model->kv = options.kv;
  model->end_tokens = checkpoint.config.integers("eos_token_id");
  load_tokenizer(path, *model);

  Weights weights(std::move(checkpoint.tensors), path.string(), options, model->info,
                  checkpoint.name_in_file);
  model->network = architecture.load(checkpoint, weights);
  weights.finish();
  model->info.context_length = model->network->sizes().context;
  model->info.vocabulary_size = model->network->sizes().vocabulary;
  return Model(std::move(model));
}

const ModelInfo& Model::info() const { return impl_->info; }

const Tokenizer& Model::tokenizer() const {
  if (!impl_->tokenizer) std::rethrow_exception(impl_->tokenizer_error);
  return *impl_->tokenizer;
}

Tensor Model::logits(std::span<const Token> ids, std::optional<Index> batch,
                     const ProgressCallback& progress) const {
  Sequence sequence(*impl_);
  const Index count = std::ssize(ids);
  const Index width = info().vocabulary_size;
  sequence.check_fits(count);
  const auto memory = std::make_shared<HostMemory>(count * width * Index{sizeof(float)});
  sequence.append(ids, batch, count, [&](const Tensor& states, Index done) {
    const Tensor logits = sequence.logits(states);
    const Tensor values = logits.to(Device());
    std::copy_n(static_cast<const float*>(values.data()), logits.size(),
                memory->data<float>() + done * width - logits.size());
    report(progress, {"Computing logits", done, count});
  });
  return from_memory(memory->data<float>(), {count, width}, {}, [memory] {});
}

}  // namespace nybble
