// Usage: example_train_transformer TEXT [STEPS] [PLOT.svg]
//
// Trains a small transformer on the bytes of a text, once under each recipe, and plots the losses.

#include <cmath>
#include <fstream>
#include <iostream>
#include <iterator>

#include <nybble/nybble.h>

namespace ny = nybble;
namespace nn = nybble::nn;
using ny::Tensor;

namespace {

constexpr std::int64_t kBytes = 256, kWidth = 128, kLength = 64, kBatch = 8;

struct Block : nn::Module {
  Tensor operator()(const Tensor& input) const {
    const Tensor x = input + attention(attention_norm(input));
    return x + mlp(mlp_norm(x));
  }

  nn::RmsNorm attention_norm = add("attention_norm", nn::RmsNorm(kWidth));
  nn::Attention attention = add("attention", nn::Attention(kWidth, 4));
  nn::RmsNorm mlp_norm = add("mlp_norm", nn::RmsNorm(kWidth));
  nn::Mlp mlp = add("mlp", nn::Mlp(kWidth, 2 * kWidth));
};

struct Transformer : nn::Module {
  // As is usual, the output layer stays outside the recipe.
  Tensor loss(const Tensor& windows, const nn::Recipe& recipe) const {
    Tensor x = embedding(slice(windows, 1, 0, kLength));
    {
      const nn::Autocast scope(recipe);
      x = second(first(x));
    }
    return cross_entropy(output(norm(x)), slice(windows, 1, 1, kLength + 1));
  }

  nn::Embedding embedding = add("embedding", nn::Embedding(kBytes, kWidth));
  Block first = add("first", Block());
  Block second = add("second", Block());
  nn::RmsNorm norm = add("norm", nn::RmsNorm(kWidth));
  nn::Linear output = add("output", nn::Linear(kWidth, kBytes));
};

Tensor random_windows(const Tensor& text, std::int64_t count, ny::Rng& rng) {
  return text[randint(rng, 0, text.size() - kLength, {count, 1}) + ny::arange(kLength + 1)];
}

// Of a model that knows only how often each byte follows each other one.
double bigram_loss(const Tensor& text, const Tensor& held_out) {
  std::vector<double> counts(kBytes * kBytes, 0.01);
  const std::vector<int> bytes = text.to_vector<int>();
  for (std::size_t i = 1; i < bytes.size(); ++i) ++counts[bytes[i - 1] * kBytes + bytes[i]];
  const Tensor logits = log(ny::tensor(counts, ny::Shape{kBytes, kBytes}));
  return cross_entropy(logits[slice(held_out, 1, 0, kLength)], slice(held_out, 1, 1, kLength + 1))
      .item<double>();
}

ny::LossCurve train(const nn::Recipe& recipe, const Tensor& text, const Tensor& held_out,
                    int steps) {
  ny::default_rng().seed(1);
  ny::Rng batches(2);
  const Transformer model;
  const ny::TensorMap parameters = model.parameters();
  ny::optim::AdamW optimizer(parameters, ny::optim::cosine_schedule(5e-3, steps, steps / 20));
  ny::LossCurve curve{std::string(recipe.name())};
  for (int step = 1; step <= steps; ++step) {
    model.loss(random_windows(text, kBatch, batches), recipe).backward();
    ny::optim::clip_gradients(parameters, 1);
    optimizer.step();
    optimizer.zero_grad();
    if (step * 10 / steps == (step - 1) * 10 / steps) continue;
    const ny::NoGrad measuring;
    curve.steps.push_back(step);
    curve.losses.push_back(model.loss(held_out, recipe).item<double>());
    std::cerr << curve.name << ", step " << step << ": " << curve.losses.back() << '\n';
  }
  return curve;
}

}  // namespace

int main(int argc, char** argv) try {
  std::ifstream file(argc > 1 ? argv[1] : "", std::ios::binary);
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  const int steps = argc > 2 ? std::stoi(argv[2]) : 600;
  if (bytes.size() < 100 * kLength || steps < 1) {
    std::cerr
        << "Usage: example_train_transformer TEXT [STEPS] [PLOT.svg], with 7 kB of text or more\n";
    return 2;
  }
  const Tensor all = ny::tensor(bytes).cast(ny::DType::kInt64);
  const std::vector<Tensor> parts = split(all, {all.size() * 9 / 10});
  ny::Rng rng(0);
  const Tensor held_out = random_windows(parts[1], 128, rng);

  std::cout << "bigram " << bigram_loss(parts[0], held_out) << '\n';
  std::vector<ny::LossCurve> curves;
  for (const char* name : {"bfloat16", "delayed", "current", "blockwise", "mxfp8", "nvfp4"}) {
    curves.push_back(train(nn::Recipe(name), parts[0], held_out, steps));
    std::cout << name << ' ' << curves.back().losses.back() << '\n';
  }
  std::ofstream plot(argc > 3 ? argv[3] : "recipes.svg");
  return (plot << ny::plot_losses("Held-out loss under each recipe", curves) << std::flush) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
