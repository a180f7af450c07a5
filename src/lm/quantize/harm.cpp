#include "lm/quantize/harm.h"

#include <cmath>
#include <numeric>

#include "core/message.h"
#include "lm/quantize/inputs.h"
#include "lm/quantize/sensitivity.h"
#include "lm/rounding.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

// Some rows of a matrix, which stand for all in a weighted sum of squared errors.
struct RowSample {
  // Rows are taken at even steps along their running share of the sum, as their size foretells it.
  RowSample(const Tensor& matrix, const Tensor& row_weights) {
    constexpr Index kRows = 64;
    const Tensor values = matrix.dequantize(DType::kFloat32);
    const std::vector<double> sizes = sum(square(values), 1).to_vector<double>();
    std::vector<double> shares = row_weights.to_vector<double>();
    std::ranges::transform(shares, sizes, shares.begin(), std::multiplies());
    const double step = std::reduce(shares.begin(), shares.end()) / kRows;

    std::vector<Index> chosen;
    std::vector<float> stand_for;
    double ahead = step / 2;
    for (Index row = 0; step > 0 && row < std::ssize(shares); ++row) {
      const double hits = std::ceil((shares[row] - ahead) / step);
      ahead += hits * step - shares[row];
      if (hits < 1) continue;
      chosen.push_back(row);
      stand_for.push_back(static_cast<float>(hits * step / sizes[row]));
    }
    rows = take(values, tensor(chosen), 0);
    weights = tensor(stand_for).to(row_weights.device());
  }

  Tensor error(const WeightType& type, bool search, const Tensor& moments) const {
    return (round_matrix(rows, type, search, moments) - rows).to(weights.device());
  }

  Tensor rows;
  Tensor weights;
};

class Estimator {
 public:
  Estimator(const ByWeight<std::vector<WeightType>>& candidates, bool search)
      : candidates_(&candidates), search_(search) {}

  void add_products(const StoredWeight& weight, const Tensor& matrix, const MatrixInputs& inputs,
                    const Sensitivity& sensitivity) {
    add(weight, RowSample(matrix, sensitivity.rows), inputs.moments, [&](const Tensor& error) {
      const Tensor errors = linear(inputs.samples, error);
      const Tensor shared = mean(errors, 0);
      return matmul(sensitivity.tokens, square(errors - shared)) +
             sensitivity.shared * square(shared);
    });
  }

  void add_lookups(const StoredWeight& weight, const Tensor& matrix, const Tensor& moments,
                   const Sensitivity& sensitivity) {
    add(weight, RowSample(matrix, sensitivity.tokens), moments,
        [&](const Tensor& error) { return matmul(square(error), sensitivity.rows); });
  }

  ByWeight<std::vector<double>> finish() && { return std::move(harm_); }

 private:
  void add(const StoredWeight& weight, const RowSample& sample, const Tensor& moments,
           FunctionRef<Tensor(const Tensor&)> harm_of_rows) {
    const std::vector<WeightType>& types = candidates_->at(&weight);
    std::vector<double>& harm = harm_[&weight];
    harm.resize(types.size());
    for (std::size_t i = 0; sample.rows.shape(0) > 0 && i < types.size(); ++i) {
      const Tensor of_rows = harm_of_rows(sample.error(types[i], search_, moments));
      harm[i] += sum(of_rows * sample.weights).item<double>();
      if (!std::isfinite(harm[i])) {
        throw ValueError(message(weight.about, " gives values that are not finite"));
      }
    }
  }

  const ByWeight<std::vector<WeightType>>* candidates_;
  bool search_;
  ByWeight<std::vector<double>> harm_;
};

}  // namespace

ByWeight<std::vector<double>> estimate_harm(const Outline& model,
                                            const ByWeight<std::vector<WeightType>>& candidates,
                                            const HarmOptions& options,
                                            const ProgressCallback& progress) {
  const Sensitivities sensitivities =
      measure_sensitivities(model, options.judged, options.seed, progress);
  Estimator estimator(candidates, options.search);
  const auto visit = [&](const StoredWeight& weight, std::span<const MatrixInputs> inputs) {
    const std::vector<Tensor> matrices = weight.read();
    for (std::size_t i = 0; i < matrices.size(); ++i) {
      estimator.add_products(weight, matrices[i], inputs[i], sensitivities.products.at(&weight)[i]);
    }
    if (weight.is_looked_up()) {
      estimator.add_lookups(weight, matrices[0], inputs[0].moments, sensitivities.lookups);
    }
  };
  for_each_inputs(model, options.fitted, options.judged, visit, "Trying formats", progress);
  for (const StoredWeight& weight : model.weights) {
    if (weight.role != StoredWeight::Role::kEmbedding) continue;
    estimator.add_lookups(weight, weight.read()[0], {}, sensitivities.lookups);
  }
  return std::move(estimator).finish();
}

}  // namespace nybble
