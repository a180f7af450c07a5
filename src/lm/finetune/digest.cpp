#include "lm/finetune/digest.h"

#include <bit>

#include "nybble/nybble.h"

namespace nybble {
namespace {

std::uint64_t with_values(std::uint64_t hash, const Tensor& x) {
  for (const float value : x.to_vector<float>())
    hash = mixed(hash, std::bit_cast<std::uint32_t>(value));
  return hash;
}

// A network shows its matrices only as it multiplies by them.
struct Reader final : Interceptor {
  std::vector<Tensor> project(const Projections& projections, const Tensor& x) override {
    const Tensor first = zeros({1}, DType::kInt64, x.device());
    for (const Projection& part : projections.parts) {
      hash = with_values(hash, embedding(part.weight, first, DType::kFloat32));
    }
    return projections(x);
  }

  std::uint64_t hash = 1;
};

}  // namespace

std::uint64_t digest_of(const Model::Impl& model) {
  const NoGrad inference;
  Reader reader;
  Pass pass = model.network->pass(0, 1, model.device);
  pass.interceptor = &reader;
  model.network->head(pass,
                      model.network->states(pass, zeros({1, 1}, DType::kInt64, model.device), 1));
  return reader.hash;
}

std::uint64_t digest_of(const Adapter& adapter) {
  std::uint64_t hash = 1;
  for (const auto& [name, change] : adapter.changes) {
    for (const unsigned char letter : name) hash = mixed(hash, letter);
    hash = with_values(with_values(hash, change.a), change.b);
  }
  return hash;
}

}  // namespace nybble
