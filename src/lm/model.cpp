#include "nybble/model.h"

#include <algorithm>

#include "core/host_memory.h"
#include "core/progress.h"
#include "lm/adapter_files.h"
#include "lm/load.h"
#include "lm/mix.h"
#include "lm/prompt.h"
#include "lm/sequence.h"

namespace nybble {

Model Model::load(std::string_view source, const ModelOptions& options) {
  // Wrong options are refused before anything is downloaded.
  if (options.format) parse_model_format(*options.format);
  const KvCache trial(options.kv);
  if (options.adapter) check_adapter_settings(*options.adapter);
  return load_model(fetch_supported(source, options.progress), options);
}

void Model::Impl::check_tokens(std::span<const Token> ids) const {
  if (tokenizer) check_embedded(ids, *tokenizer, info.vocabulary_size, path);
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
