#include "lm/network.h"

#include <numeric>

#include "lm/models/heads.h"

namespace nybble {

Tensor Pass::look_up(const Weights::Vocabulary& vocabulary, const Tensor& ids) const {
  const Tensor& held = vocabulary.embedding;
  return embedding(interceptor != nullptr ? interceptor->table(vocabulary.name, held) : held, ids,
                   DType::kFloat32);
}

Tensor Pass::attend(Index layer, const Tensor& q, const Tensor& k, const Tensor& v,
                    std::optional<Index> window) const {
  const AttentionOptions options{.causal = true, .window = window};
  if (caches.empty()) return merge_heads(attention(q, k, v, options));
  caches[layer].append(k, v);
  return merge_heads(attention(q, caches[layer], options));
}

Pass Network::pass(Index first, Index count, Device device) const {
  std::vector<Index> positions(static_cast<std::size_t>(count));
  std::iota(positions.begin(), positions.end(), first);
  Pass result{.positions = tensor(positions).to(device)};
  if (const std::vector<double> turns = frequencies(); !turns.empty()) {
    result.angles = rope_angles(result.positions, turns);
  }
  return result;
}

Tensor Network::states(const Pass& pass, const Tensor& ids, Index wanted) const {
  Tensor x = embed(pass, ids);
  for (Index i = 0; i < sizes_.layers; ++i) {
    // Past the last keys and values, only the tokens whose logits are wanted still matter.
    x = layer(pass, i, x, i + 1 == sizes_.layers ? wanted : x.shape(1));
  }
  return x;
}

}  // namespace nybble
