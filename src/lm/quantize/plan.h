#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lm/mix.h"
#include "lm/quantize/harm.h"
#include "lm/quantize/inputs.h"
#include "nybble/quantize_model.h"

namespace nybble {

void warn_if_quantized(const Outline& model, const NoticeCallback& notice);

/// The mix for writing `model` in `format`, to GGUF or else to a folder.
Mix mix_for(std::string_view format, const Outline& model, bool is_gguf, bool is_pure);

/// The type of each weight of a model, and then its values in that type.
class Plan {
 public:
  Plan(const Outline& model, const Mix& mix, const NoticeCallback& notice);

  /// The types that do the least harm within `bits` for each parameter.
  Plan(const Outline& model, double bits, std::span<const Window> calibration,
       const RoundingOptions& options, const ProgressCallback& progress);

  /// @throws ValueError, naming the least that would do, unless that constructor can meet `bits`.
  static void check_budget(const Outline& model, double bits);

  const WeightType& type_of(const StoredWeight& weight) const { return types_.at(&weight); }
  Index bytes() const;
  double bits_per_weight() const;
  /// With its estimated harm, if that chose its type.
  QuantizedTensorInfo describe(const StoredWeight& weight) const;

  /// Rounds the matrices for the inputs that they get on `windows`, and holds them until taken.
  /// Plans of one model share one reading of the text.
  static void calibrate(std::span<Plan> plans, std::span<const Window> windows,
                        const ProgressCallback& progress);

  /// The values of `weight`: as calibrated, or else rounded now.
  std::vector<Tensor> take(const StoredWeight& weight, bool search);

  /// Hears of each weight as it is rounded, with the arguments of `round_weight` and its result.
  std::function<void(const StoredWeight&, const WeightType&, bool, std::span<const Tensor>,
                     const std::vector<Tensor>&)>
      on_rounded;

 private:
  std::vector<Tensor> round(const StoredWeight& weight, bool search,
                            std::span<const MatrixInputs> inputs = {}) const;

  const Outline* model_;
  ByWeight<WeightType> types_;
  ByWeight<double> harm_;
  ByWeight<std::vector<Tensor>> calibrated_;
};

}  // namespace nybble
