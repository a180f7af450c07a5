#include "nybble/evaluate.h"

#include <algorithm>

#include "core/progress.h"
#include "lm/measure/scorer.h"

namespace nybble {

Evaluation evaluate(const Model& model, const TextSource& text, const EvaluateOptions& options) {
  const std::optional<Model>& reference = options.against;
  if (reference) check_same_vocabulary(model, *reference);
  const Index longest =
      std::min(model.info().context_length, reference.value_or(model).info().context_length);
  TextWindows windows(text, model.tokenizer(), window_size(options.context, longest),
                      options.max_tokens);

  Scorer scorer(model, reference);
  while (const std::optional<Window> window = windows.next()) {
    scorer.add(*window, scored_states(model, *window, options.batch),
               reference ? scored_states(*reference, *window, options.batch) : Tensor());
    report(options.progress, {"Evaluating", windows.given(), windows.expected()});
  }
  return scorer.result();
}

}  // namespace nybble
