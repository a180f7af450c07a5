#include "lm/quantize/inputs.h"

#include "core/progress.h"
#include "lm/quantize/streamer.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

class Gatherer {
 public:
  void fit(const Tensor& rows) {
    if (rows.shape(0) == 0) return;
    sum_ = matmul(transpose(rows), rows, sum_);
    count_ += rows.shape(0);
  }

  void sample(const Tensor& rows) { samples_.push_back(rows); }

  MatrixInputs finish() {
    MatrixInputs result;
    if (sum_) result.moments = shrunk(*sum_);
    if (!samples_.empty()) result.samples = concatenate(samples_);
    *this = {};
    return result;
  }

 private:
  // Few tokens show correlations that are not there, and rounding would then trade real error for
  // them. So all but the diagonal is scaled down, the more the fewer tokens there are.
  Tensor shrunk(const Tensor& sum) const {
    const auto width = static_cast<double>(sum.shape(0));
    const double doubt = width / (width + 2 * static_cast<double>(count_));
    return sum * (1 - doubt) + diag(diagonal(sum) * doubt);
  }

  std::optional<Tensor> sum_;
  Index count_ = 0;
  std::vector<Tensor> samples_;
};

// What one stage's products read. There is a gatherer for each matrix of each product.
class StageInputs {
 public:
  void add(const std::vector<Product>& products, bool is_fitted) {
    entries_.resize(products.size());
    for (std::size_t i = 0; i < products.size(); ++i) {
      const Product& product = products[i];
      Entry& entry = entries_[i];
      entry.weight = product.weight;
      if (product.shares_x) continue;
      entry.gatherers.resize(product.counts.size());
      for (auto gatherer = entry.gatherers.begin();
           const Tensor& rows : product.by_matrix(product.x)) {
        if (is_fitted) {
          gatherer++->fit(rows);
        } else {
          gatherer++->sample(rows);
        }
      }
    }
  }

  void visit_each(InputsVisitor visit) {
    std::vector<MatrixInputs> inputs;
    for (Entry& entry : entries_) {
      if (!entry.gatherers.empty()) inputs.clear();
      for (Gatherer& gatherer : entry.gatherers) inputs.push_back(gatherer.finish());
      visit(*entry.weight, inputs);
    }
  }

 private:
  struct Entry {
    const StoredWeight* weight = nullptr;
    std::vector<Gatherer> gatherers;  // None if it shares the inputs of the one before.
  };

  std::vector<Entry> entries_;
};

}  // namespace

void for_each_inputs(const Outline& model, std::span<const Window> fitted,
                     std::span<const Window> sampled, InputsVisitor visit, std::string_view task,
                     const ProgressCallback& progress) {
  const NoGrad inference;
  Streamer streamer(model);
  std::vector<Tensor> states;
  for (const std::span<const Window> windows : {fitted, sampled}) {
    for (const Window& window : windows) states.push_back(streamer.embed(window));
  }
  const Index stages = streamer.head_stage() + 1;
  for (Index stage = 0; stage < stages; ++stage) {
    StageInputs inputs;
    for (std::size_t i = 0; i < states.size(); ++i) {
      report(progress, {task, stage, stages});
      states[i] = streamer.run(stage, states[i], /*wants_logits=*/false);
      inputs.add(streamer.products(), i < fitted.size());
    }
    inputs.visit_each([&](const StoredWeight& weight, std::span<const MatrixInputs> of_weight) {
      report(progress, {task, stage, stages});
      visit(weight, of_weight);
    });
  }
  report(progress, {task, stages, stages});
}

}  // namespace nybble
