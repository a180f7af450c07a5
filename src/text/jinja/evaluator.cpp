#include "text/jinja/evaluator.h"

#include <span>
#include <utility>

#include "text/jinja/operators.h"

namespace nybble::text::jinja {
namespace {

using Kind = Expression::Kind;

Value make_dict(const Items& keys_and_values) {
  Entries entries;
  for (std::size_t i = 0; i < keys_and_values.size(); i += 2) {
    entries.emplace_back(keys_and_values[i], keys_and_values[i + 1]);
  }
  return Value::dict(entries);
}

Value attribute(const Value& object, const std::string& name) {
  // Jinja would give the method here, even for a dict that has such a key.
  if (find_method(object, name) != nullptr) fail("unsupported: the method '", name, "' as a value");
  return member_of(object, name);
}

Value subscript(const Value& object, const Value& key) {
  const Value member = member_of(object, key);
  // Jinja falls back on the attribute of that name.
  const bool is_missing = member.is(Type::kUndefined) && key.is(Type::kString);
  return is_missing ? attribute(object, key.as_string()) : member;
}

Value call_method(const Value& object, const std::string& name, const Arguments& arguments) {
  if (const Builtin method = find_method(object, name)) return method(object, arguments);
  const Value member = member_of(object, name);
  if (member.is(Type::kUndefined)) fail("unsupported method '", name, "' of ", object.describe());
  return member.as_function()(arguments);
}

}  // namespace

Value Scope::look_up(const std::string& name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
    const auto entry = scope->variables.find(name);
    if (entry != scope->variables.end()) return entry->second;
  }
  return Value::undefined(name);
}

Evaluator::Level::Level(Evaluator& evaluator) : evaluator_(evaluator) {
  constexpr int kMaxDepth = 300;  // Fits the 512 KiB stack of a thread on macOS.
  if (evaluator.depth_ == kMaxDepth) {
    fail("the template recurses too deeply, past ", kMaxDepth, " levels");
  }
  charge_step();
  ++evaluator.depth_;
}

Value Evaluator::evaluate(const Expression& expression, const Scope& scope) {
  line_ = expression.line;
  const Level level(*this);
  return compute(expression, scope);
}

// The expressions that do not simply evaluate all of their operands.
Value Evaluator::compute(const Expression& expression, const Scope& scope) {
  const auto operand = [&](int index) { return evaluate(expression.operands[index], scope); };
  switch (expression.kind) {
    case Kind::kLiteral:
      return expression.value;
    case Kind::kVariable:
      return scope.look_up(expression.name);
    case Kind::kAnd:
    case Kind::kOr: {
      const Value left = operand(0);
      return left.truthy() == (expression.kind == Kind::kOr) ? left : operand(1);
    }
    case Kind::kConditional:
      return operand(operand(0).truthy() ? 1 : 2);
    case Kind::kComparison:
      return compare_chain(expression, scope);
    case Kind::kCall:
    case Kind::kMethod:
    case Kind::kBuiltin:
      return call(expression, scope);
    default: {
      Items operands;
      for (const Expression& each : expression.operands) operands.push_back(evaluate(each, scope));
      return operate(expression, operands);
    }
  }
}

Value Evaluator::operate(const Expression& expression, const Items& operands) {
  switch (expression.kind) {
    case Kind::kList:
      return Value::list(operands);
    case Kind::kTuple:
      return Value::list(operands, Type::kTuple);
    case Kind::kDict:
      return make_dict(operands);
    case Kind::kAttribute:
      return attribute(operands[0], expression.name);
    case Kind::kIndex:
      return subscript(operands[0], operands[1]);
    case Kind::kSlice:
      return slice(operands[0], operands[1], operands[2], operands[3]);
    case Kind::kNegate:
      return negate(operands[0]);
    case Kind::kNot:
      return !operands[0].truthy();
    case Kind::kArithmetic:
      return calculate(expression.name, operands[0], operands[1]);
    default:  // A name or ** only labels its operand.
      return operands[0];
  }
}

bool Evaluator::compare_chain(const Expression& chain, const Scope& scope) {
  Value left = evaluate(chain.operands[0], scope);
  for (const Expression& link : std::span(chain.operands).subspan(1)) {
    Value right = evaluate(link, scope);
    if (!compare(link.name, left, right)) return false;
    left = std::move(right);
  }
  return true;
}

Value Evaluator::call(const Expression& expression, const Scope& scope) {
  const Expression& first = expression.operands[0];
  const Value subject = evaluate(first, scope);
  Arguments arguments{.callee = expression.kind == Kind::kCall ? first.name : expression.name};
  std::size_t spread_bytes = 0;
  HeldBytes copied_names;  // A later argument may recurse while they are held.
  for (const Expression& argument : std::span(expression.operands).subspan(1)) {
    const Value value = evaluate(argument, scope);
    if (argument.kind == Kind::kNamed) {
      arguments.keywords.emplace_back(argument.name, value);
    } else if (argument.kind == Kind::kSpread) {
      check_size(spread_bytes += value.size());
      for (const auto& [name, member] : value.as_entries()) {
        charge_step(name.size());
        copied_names.add(name.size() + sizeof(Value));
        arguments.keywords.emplace_back(name.as_string(), member);
      }
    } else {
      arguments.positional.push_back(value);
    }
  }

  if (expression.kind == Kind::kBuiltin) return expression.builtin(subject, arguments);
  if (expression.kind == Kind::kMethod) return call_method(subject, expression.name, arguments);
  return subject.as_function()(arguments);
}

}  // namespace nybble::text::jinja
