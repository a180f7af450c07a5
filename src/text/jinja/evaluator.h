#pragma once

#include <cstdint>

#include "text/jinja/syntax.h"

namespace nybble::text::jinja {

/// The variables of the template, of a macro's call, or of one pass through a loop.
struct Scope {
  const Scope* parent = nullptr;
  Variables variables;

  Value look_up(const std::string& name) const;
};

/// Computes expressions, to a bounded depth.
class Evaluator {
 public:
  /// Counts one level of the interpreter's recursion while it lives.
  class Level {
   public:
    explicit Level(Evaluator& evaluator);
    ~Level() { --evaluator_.depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

   private:
    Evaluator& evaluator_;
  };

  Value evaluate(const Expression& expression, const Scope& scope);

  /// The line of the expression last reached.
  int line() const { return line_; }

 private:
  Value compute(const Expression& expression, const Scope& scope);
  static Value operate(const Expression& expression, const Items& operands);
  bool compare_chain(const Expression& chain, const Scope& scope);
  Value call(const Expression& expression, const Scope& scope);

  int line_ = 1;
  int depth_ = 0;
};

}  // namespace nybble::text::jinja
