// Recursive descent, with one function for each level of precedence, from loosest to tightest.

#include <algorithm>
#include <utility>

#include "text/jinja/parser.h"
#include "text/jinja/strings.h"

namespace nybble::text::jinja {
namespace {

using Kind = Expression::Kind;

void add_operand(Expression& parent, Expression operand) {
  // A chain such as a + b + c makes the tree deeper without making the parser recurse.
  constexpr int kMaxHeight = 200;
  parent.height = std::max(parent.height, operand.height + 1);
  if (parent.height > kMaxHeight) fail("an expression is nested more than ", kMaxHeight, " deep");
  parent.operands.push_back(std::move(operand));
}

class ExpressionParser {
 public:
  explicit ExpressionParser(Cursor& cursor) : in_(cursor) {}

  Expression expressions(bool with_conditional) {
    const auto one = [&] { return with_conditional ? expression() : disjunction(); };
    Expression first = one();
    if (!in_.at(",")) return first;
    Expression tuple = node(Kind::kTuple, "", std::move(first));
    while (in_.accept(",") && !in_.at_any({")", "}}", "%}"})) add_operand(tuple, one());
    return tuple;
  }

  Expression expression() {
    return in_.nested([this] { return conditional(); });
  }

 private:
  using Level = Expression (ExpressionParser::*)();

  template <class... Operands>
  Expression node(Kind kind, std::string_view name, Operands... operands) const {
    Expression result{.kind = kind, .name = std::string(name), .line = in_.peek().line};
    (add_operand(result, std::move(operands)), ...);
    return result;
  }

  Expression literal(Value value) const {
    return {.value = std::move(value), .line = in_.peek().line};
  }

  Expression left_to_right(Kind kind, std::initializer_list<std::string_view> symbols, Level next) {
    Expression left = (this->*next)();
    while (in_.at_any(symbols)) {
      left = node(kind, in_.take().text, std::move(left));
      add_operand(left, (this->*next)());
    }
    return left;
  }

  Expression conditional() {
    Expression result = disjunction();
    while (in_.accept("if")) {
      result = node(Kind::kConditional, "", disjunction(), std::move(result));
      add_operand(result, in_.accept("else") ? expression() : literal({}));
    }
    return result;
  }

  Expression disjunction() {
    return left_to_right(Kind::kOr, {"or"}, &ExpressionParser::conjunction);
  }

  Expression conjunction() {
    return left_to_right(Kind::kAnd, {"and"}, &ExpressionParser::inversion);
  }

  Expression inversion() {
    if (!in_.accept("not")) return comparison();
    return node(Kind::kNot, "", in_.nested([this] { return inversion(); }));
  }

  // The operator of a comparison, or nothing.
  std::string_view accept_comparison() {
    if (in_.at_any({"==", "!=", "<", "<=", ">", ">=", "in"})) return in_.take().text;
    return in_.at("in", 1) && in_.accept("not") && in_.accept("in") ? "not in" : "";
  }

  Expression comparison() {
    Expression left = sum();
    std::string_view symbol = accept_comparison();
    if (symbol.empty()) return left;
    Expression chain = node(Kind::kComparison, "", std::move(left));
    for (; !symbol.empty(); symbol = accept_comparison()) {
      add_operand(chain, node(Kind::kNamed, symbol, sum()));
    }
    return chain;
  }

  Expression sum() {
    return left_to_right(Kind::kArithmetic, {"+", "-"}, &ExpressionParser::concatenation);
  }

  Expression concatenation() {
    return left_to_right(Kind::kArithmetic, {"~"}, &ExpressionParser::product);
  }

  Expression product() {
    return left_to_right(Kind::kArithmetic, {"*", "/", "//", "%"}, &ExpressionParser::power);
  }

  Expression power() {
    return left_to_right(Kind::kArithmetic, {"**"}, &ExpressionParser::filtered);
  }

  Expression filtered() {
    Expression result = signed_operand();
    while (in_.at_any({"|", "is"})) {
      result = in_.take().text == "|" ? filter(std::move(result)) : test(std::move(result));
    }
    return result;
  }

  Expression filter(Expression subject) {
    Expression result = node(Kind::kBuiltin, in_.expect_name(), std::move(subject));
    result.builtin = filter_named(result.name);
    if (in_.accept("(")) add_arguments(result);
    return result;
  }

  Expression test(Expression subject) {
    const bool negated = in_.accept("not");
    Expression result = node(Kind::kBuiltin, in_.expect_name(), std::move(subject));
    result.builtin = test_named(result.name);
    // One argument needs no brackets, as in `n is divisibleby 3`.
    const bool at_operand = !in_.at(Lexeme::Kind::kSymbol) || in_.at_any({"[", "{"});
    if (in_.accept("(")) {
      add_arguments(result);
    } else if (at_operand && !in_.at_any({"else", "or", "and"})) {
      add_operand(result, postfix());
    }
    if (!negated) return result;
    return node(Kind::kNot, "", std::move(result));
  }

  Expression signed_operand() {
    if (!in_.at_any({"-", "+"})) return postfix();
    const bool is_negative = in_.take().text == "-";
    Expression result = node(Kind::kNegate, "", in_.nested([this] { return signed_operand(); }));
    if (is_negative) return result;
    return node(Kind::kNegate, "", std::move(result));
  }

  Expression postfix() {
    Expression result = primary();
    while (true) {
      if (in_.accept(".")) {
        result = member(std::move(result));
      } else if (in_.accept("[")) {
        result = subscript(std::move(result));
      } else if (in_.accept("(")) {
        result = node(Kind::kCall, "", std::move(result));
        add_arguments(result);
      } else {
        return result;
      }
    }
  }

  Expression member(Expression object) {
    if (in_.at(Lexeme::Kind::kNumber)) return node(Kind::kIndex, "", std::move(object), number());
    Expression result = node(Kind::kAttribute, in_.expect_name(), std::move(object));
    if (in_.accept("(")) {
      result.kind = Kind::kMethod;
      add_arguments(result);
    }
    return result;
  }

  Expression subscript(Expression object) {
    const auto bound = [this] { return in_.at_any({":", "]"}) ? literal(None{}) : expression(); };
    Expression result = node(Kind::kIndex, "", std::move(object));
    add_operand(result, in_.at(":") ? bound() : expression());
    if (in_.accept(":")) {
      result.kind = Kind::kSlice;
      add_operand(result, bound());
      add_operand(result, in_.accept(":") ? bound() : literal(None{}));
    }
    in_.expect("]");
    return result;
  }

  // Calls `read` for each entry of a list with commas, and takes the closing bracket.
  template <class Read>
  void read_until(std::string_view closing, Read read) {
    while (!in_.at(closing)) {
      read();
      if (!in_.accept(",")) break;
    }
    in_.expect(closing);
  }

  void add_arguments(Expression& call) {
    read_until(")", [&] {
      if (in_.accept("**")) {
        add_operand(call, node(Kind::kSpread, "", expression()));
      } else if (in_.at("=", 1)) {
        const std::string& name = in_.expect_name();
        in_.take();
        add_operand(call, node(Kind::kNamed, name, expression()));
      } else {
        add_operand(call, expression());
      }
    });
  }

  Expression primary() {
    if (in_.at(Lexeme::Kind::kNumber)) return number();
    if (in_.at(Lexeme::Kind::kString)) return strings();
    if (in_.accept("true") || in_.accept("True")) return literal(true);
    if (in_.accept("false") || in_.accept("False")) return literal(false);
    if (in_.accept("none") || in_.accept("None")) return literal(None{});
    if (in_.at(Lexeme::Kind::kName)) return node(Kind::kVariable, in_.take().text);
    if (in_.accept("[")) return list();
    if (in_.accept("{")) return dict();
    if (!in_.accept("(")) in_.reject_expecting("an expression");
    Expression inner = in_.at(")") ? node(Kind::kTuple, "") : expressions(true);
    in_.expect(")");
    return inner;
  }

  Expression number() {
    const std::string& text = in_.take().text;
    if (text.find_first_of(".eE") == std::string::npos) {
      if (const auto integer = parse_integer(text)) return literal(*integer);
    } else if (const auto fraction = parse_float(text)) {
      return literal(*fraction);
    }
    fail("the number ", text, " is too large");
  }

  // Neighbouring strings are one, as in Python.
  Expression strings() {
    std::string text;
    while (in_.at(Lexeme::Kind::kString)) text += in_.take().text;
    return literal(std::move(text));
  }

  Expression list() {
    Expression result = node(Kind::kList, "");
    read_until("]", [&] { add_operand(result, expression()); });
    return result;
  }

  Expression dict() {
    Expression result = node(Kind::kDict, "");
    read_until("}", [&] {
      add_operand(result, expression());
      in_.expect(":");
      add_operand(result, expression());
    });
    return result;
  }

  Cursor& in_;
};

}  // namespace

Expression parse_expression(Cursor& cursor) { return ExpressionParser(cursor).expression(); }

Expression parse_expressions(Cursor& cursor, bool with_conditional) {
  return ExpressionParser(cursor).expressions(with_conditional);
}

}  // namespace nybble::text::jinja
