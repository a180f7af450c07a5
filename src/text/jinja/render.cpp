#include "text/jinja/render.h"

#include <utility>

#include "text/jinja/evaluator.h"
#include "text/jinja/parser.h"
#include "text/jinja/printing.h"

namespace nybble::text::jinja {
namespace {

using Kind = Statement::Kind;

void assign(const Expression& target, const Value& value, Scope& scope) {
  charge_step();
  if (target.kind == Expression::Kind::kVariable) {
    scope.variables[target.name] = value;
  } else if (target.kind == Expression::Kind::kAttribute) {
    value.check_storable();
    scope.look_up(target.operands[0].name).as_namespace()[target.name] = value;
  } else {
    const Items items = value.iterate();
    if (items.size() != target.operands.size()) {
      fail("cannot unpack ", items.size(), " values into ", target.operands.size(), " names");
    }
    for (std::size_t i = 0; i < items.size(); ++i) assign(target.operands[i], items[i], scope);
  }
}

// Runs statements.
class Renderer {
 public:
  // What `block` writes, in a scope of its own. Nested captures share one output, and so one limit.
  std::string capture(const Block& block, Scope scope) {
    const std::size_t start = output_.size();
    run(block, scope);
    std::string written = output_.substr(start);
    output_.resize(start);
    return written;
  }

  int line() const { return evaluator_.line(); }

 private:
  // Where to go after a statement.
  enum class Flow : std::uint8_t { kOn, kBreak, kContinue };

  Flow run(const Block& block, Scope& scope) {
    const Evaluator::Level level(evaluator_);
    for (const Statement& statement : block) {
      if (const Flow flow = run(statement, scope); flow != Flow::kOn) return flow;
    }
    return Flow::kOn;
  }

  Flow run(const Statement& statement, Scope& scope) {
    switch (statement.kind) {
      case Kind::kPrint:
        write(to_text(evaluator_.evaluate(statement.value, scope)));
        break;
      case Kind::kIf:
      case Kind::kBranch:
        return run(chosen_branch(statement, scope), scope);
      case Kind::kFor:
        run_loop(statement, scope);
        break;
      case Kind::kSet:
        assign(statement.target, evaluator_.evaluate(statement.value, scope), scope);
        break;
      case Kind::kCapture:
        assign(statement.target, capture(statement.body, {&scope}), scope);
        break;
      case Kind::kMacro:
        assign(statement.target, make_macro(statement, scope), scope);
        break;
      case Kind::kGroup:
        write(capture(statement.body, {&scope}));
        break;
      case Kind::kBreak:
        return Flow::kBreak;
      case Kind::kContinue:
        return Flow::kContinue;
    }
    return Flow::kOn;
  }

  void write(const std::string& text) {
    charge_step(text.size());
    check_size(output_.size() + text.size());
    output_ += text;
  }

  const Block& chosen_branch(const Statement& statement, const Scope& scope) {
    for (const Statement& branch : statement.body) {
      if (evaluator_.evaluate(branch.value, scope).truthy()) return branch.body;
    }
    return statement.otherwise;
  }

  Items loop_items(const Statement& statement, const Scope& scope) {
    Items items = evaluator_.evaluate(statement.value, scope).iterate();
    if (!statement.condition) return items;
    const Value counted = Value::list(items);  // The condition may recurse while they are held.
    std::erase_if(items, [&](const Value& item) {
      Scope pass{&scope};
      assign(statement.target, item, pass);
      return !evaluator_.evaluate(*statement.condition, pass).truthy();
    });
    return items;
  }

  // Each pass has a fresh scope, which is why templates count in a namespace.
  void run_loop(const Statement& statement, const Scope& scope) {
    const Value variable = Value::loop(loop_items(statement, scope));
    Loop& loop = variable.as_loop();
    bool finished_a_pass = false;
    for (; loop.index < loop.items.size(); ++loop.index) {
      Scope pass{&scope, {{"loop", variable}}};
      assign(statement.target, loop.items[loop.index], pass);
      const Flow flow = run(statement.body, pass);
      if (flow == Flow::kBreak) break;
      finished_a_pass = finished_a_pass || flow == Flow::kOn;
    }
    // Jinja takes `else` unless some pass reached the end of the body.
    if (!finished_a_pass) write(capture(statement.otherwise, {&scope}));
  }

  Value make_macro(const Statement& macro, const Scope& top) {
    return Value::function(
        [this, &macro, &top](const Arguments& given) { return call_macro(macro, top, given); });
  }

  std::string call_macro(const Statement& macro, const Scope& top, const Arguments& arguments) {
    const std::vector<Expression>& declared = macro.value.operands;
    std::vector<Parameter> parameters;
    parameters.reserve(declared.size());
    for (const Expression& one : declared) {
      parameters.push_back({one.name, Value::undefined(one.name)});
    }
    const Items values = arguments.bind_all(parameters);

    Scope scope{&top};
    for (std::size_t i = 0; i < declared.size(); ++i) {
      const bool is_given = i < arguments.positional.size() ||
                            std::ranges::any_of(
                                arguments.keywords,
                                [&](const auto& named) { return named.first == declared[i].name; });
      // A default may use the parameters before it.
      const bool takes_default = !is_given && !declared[i].operands.empty();
      scope.variables[declared[i].name] =
          takes_default ? evaluator_.evaluate(declared[i], scope) : values[i];
    }
    return capture(macro.body, std::move(scope));
  }

  Evaluator evaluator_;
  std::string output_;
};

}  // namespace

std::string render(std::string_view source, Variables variables, std::size_t max_steps) {
  const Block program = parse_template(source);
  const Scope globals{.variables = global_functions()};
  Renderer renderer;
  const StepLimit limit(max_steps);
  try {
    return renderer.capture(program, {&globals, std::move(variables)});
  } catch (const FormatError& error) {
    fail("line ", renderer.line(), ": ", error.what());
  }
}

}  // namespace nybble::text::jinja
