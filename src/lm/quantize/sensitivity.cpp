#include "lm/quantize/sensitivity.h"

#include <algorithm>
#include <limits>

#include "core/progress.h"
#include "lm/quantize/streamer.h"
#include "nybble/nybble.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

constexpr std::string_view kTask = "Measuring sensitivity";
// Logits are made for this many tokens at a time.
constexpr Index kSlab = 64;

Tensor as_shares(const Tensor& weights) {
  return weights / (sum(weights) + std::numeric_limits<float>::min());
}

// The gradient, by `logits` [1, tokens, vocabulary], of the loss of a token drawn from each row.
Tensor sampled_gradient(const Tensor& logits, Rng& rng) {
  const NoGrad constant;
  const Tensor chances = softmax(logits);
  const Tensor draws = uniform(rng, {1, logits.shape(1), 1}, DType::kFloat32, logits.device());
  const Tensor drawn = sum(cumsum(chances, -1) < draws, -1, /*keepdims=*/true);
  const Tensor ids = arange(0, logits.shape(2), 1, DType::kInt64, logits.device());
  return chances - equal(ids, minimum(drawn, logits.shape(2) - 1)).cast(DType::kFloat32);
}

class Backward {
 public:
  Backward(Streamer& streamer, Index tokens) : streamer_(&streamer), tokens_(tokens) {}

  // Runs a stage on `input`, notes the gradients of its products, and returns that of `input`.
  template <class CotangentOf>
  Tensor through(Index stage, const Tensor& input, const CotangentOf& cotangent_of) {
    std::vector<Tensor> wanted{variable(input)};
    const Tensor output = streamer_->run(stage, wanted[0]);
    const std::vector<Product>& products = streamer_->products();
    for (const Product& product : products) wanted.push_back(product.y);

    const NoGrad first_order;
    const std::vector<Tensor> gradients = vjp(output, wanted, cotangent_of(output));
    for (std::size_t i = 0; i < products.size(); ++i) note(products[i], gradients[i + 1]);
    return gradients[0];
  }

  std::map<const StoredWeight*, std::vector<Sensitivity>> finish() const {
    std::map<const StoredWeight*, std::vector<Sensitivity>> result;
    for (const auto& [weight, matrices] : sums_) {
      for (const Sums& sums : matrices) {
        result[weight].push_back({per_token(concatenate(sums.tokens)), as_shares(sums.rows),
                                  per_token(sum(stack(sums.shared)))});
      }
    }
    return result;
  }

  // The second-order term of the divergence is half the squared gradient.
  Tensor per_token(const Tensor& squares) const { return squares / (2 * tokens_); }

 private:
  struct Sums {
    std::vector<Tensor> tokens;
    Tensor rows;
    std::vector<Tensor> shared;
  };

  void note(const Product& product, const Tensor& gradient) {
    const std::vector<Tensor> inputs = product.by_matrix(product.x);
    const std::vector<Tensor> gradients = product.by_matrix(gradient);
    std::vector<Sums>& matrices = sums_[product.weight];
    matrices.resize(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Tensor squares = square(gradients[i]);
      // A row's error grows with the size of the input.
      const Tensor rows = matmul(sum(square(inputs[i]), -1), squares);
      matrices[i].rows = matrices[i].rows.defined() ? matrices[i].rows + rows : rows;
      matrices[i].tokens.push_back(sum(squares, -1));
      matrices[i].shared.push_back(sum(square(sum(gradients[i], 0))));
    }
  }

  Streamer* streamer_;
  Index tokens_;
  std::map<const StoredWeight*, std::vector<Sums>> sums_;
};

Sensitivity of_lookups(std::span<const Window> windows, const std::vector<Tensor>& gradients,
                       Index vocabulary, const Backward& backward) {
  const Tensor squares = square(squeeze(concatenate(gradients, 1), 0));
  const std::vector<float> of_token = backward.per_token(sum(squares, 1)).to_vector<float>();
  std::vector<float> of_id(static_cast<std::size_t>(vocabulary));
  auto next = of_token.begin();
  for (const Window& window : windows) {
    for (const Token id : window) of_id[id] += *next++;
  }
  return {tensor(of_id).to(squares.device()), as_shares(sum(squares, 0))};
}

}  // namespace

Sensitivities measure_sensitivities(const Outline& model, std::span<const Window> windows,
                                    std::uint64_t seed, const ProgressCallback& progress) {
  const ScopedRecording on(true);
  Streamer streamer(model);
  const Index layers = streamer.head_stage();
  const Index count = std::ssize(windows);
  const Index steps = count * (2 * layers + 1);
  Index done = 0;

  // inputs[stage][window]
  std::vector<std::vector<Tensor>> inputs(static_cast<std::size_t>(layers + 1));
  for (const Window& window : windows) inputs[0].push_back(streamer.embed(window));
  for (Index layer = 0; layer < layers; ++layer) {
    for (const Tensor& x : inputs[layer]) {
      report(progress, {kTask, done++, steps});
      inputs[layer + 1].push_back(streamer.run(layer, x));
    }
  }

  Backward backward(streamer, count * std::ssize(windows[0]));
  Rng rng(seed);
  std::vector<Tensor> gradients;
  for (const Tensor& x : inputs[layers]) {
    report(progress, {kTask, done++, steps});
    std::vector<Tensor> slabs;
    for (Index first = 0; first < x.shape(1); first += kSlab) {
      const Tensor slab = slice(x, 1, first, std::min(first + kSlab, x.shape(1)));
      slabs.push_back(backward.through(
          layers, slab, [&](const Tensor& logits) { return sampled_gradient(logits, rng); }));
    }
    gradients.push_back(concatenate(slabs, 1));
  }
  for (Index layer = layers - 1; layer >= 0; --layer) {
    for (Index i = 0; i < count; ++i) {
      gradients[i] = backward.through(layer, inputs[layer][i],
                                      [&](const Tensor& /*output*/) { return gradients[i]; });
      report(progress, {kTask, ++done, steps});
    }
  }
  return {backward.finish(),
          of_lookups(windows, gradients, model.network->sizes().vocabulary, backward)};
}

}  // namespace nybble
