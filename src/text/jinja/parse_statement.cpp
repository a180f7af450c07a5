#include <algorithm>
#include <utility>

#include "text/jinja/parser.h"

namespace nybble::text::jinja {
namespace {

using Kind = Statement::Kind;

class StatementParser {
 public:
  explicit StatementParser(Cursor& cursor) : in_(cursor) {}

  // Reads statements up to a tag named in `ends`, and stops before its name. With no `ends`, reads
  // to the end of the template.
  Block block(std::initializer_list<std::string_view> ends) {
    Block statements;
    while (!in_.at(Lexeme::Kind::kEnd)) {
      if (in_.at(Lexeme::Kind::kText)) {
        const Lexeme& text = in_.take();
        statements.push_back({.value = {.value = text.text, .line = text.line}});
      } else if (in_.accept("{{")) {
        statements.push_back({.value = parse_expressions(in_)});
        in_.expect("}}");
      } else {
        in_.expect("{%");
        if (in_.at_any(ends)) return statements;
        statements.push_back(in_.nested([this] { return statement(); }));
        in_.expect("%}");
      }
    }
    if (ends.size() > 0) in_.reject_expecting(message("'", *std::rbegin(ends), "'"));
    return statements;
  }

 private:
  // What the statements being read are inside of. An `if` does not count.
  enum class Place : std::uint8_t { kTop, kLoop, kOther };

  Block body(Place place, std::initializer_list<std::string_view> ends) {
    in_.expect("%}");
    const Place outer = std::exchange(place_, place);
    Block statements = block(ends);
    place_ = outer;
    return statements;
  }

  Block body_until(std::string_view end) {
    Block statements = body(Place::kOther, {end});
    in_.expect(end);
    return statements;
  }

  Statement statement() {
    const std::string& tag = in_.expect_name();
    if (tag == "if") return if_statement();
    if (tag == "for") return for_statement();
    if (tag == "set") return set_statement();
    if (tag == "macro") return macro_statement();
    // transformers' own tag, which marks what the assistant says.
    if (tag == "generation") return {.kind = Kind::kGroup, .body = body_until("endgeneration")};
    if (tag != "break" && tag != "continue") fail("unsupported or misplaced tag '", tag, "'");
    if (place_ != Place::kLoop) fail("'", tag, "' is not in a loop");
    return {.kind = tag == "break" ? Kind::kBreak : Kind::kContinue};
  }

  Statement if_statement() {
    Statement result{.kind = Kind::kIf};
    do {
      result.body.push_back({.kind = Kind::kBranch,
                             .value = parse_expressions(in_, /*with_conditional=*/false),
                             .body = body(place_, {"elif", "else", "endif"})});
    } while (in_.accept("elif"));
    if (in_.accept("else")) result.otherwise = body(place_, {"endif"});
    in_.expect("endif");
    return result;
  }

  Statement for_statement() {
    Statement result{.kind = Kind::kFor, .target = targets()};
    in_.expect("in");
    result.value = parse_expressions(in_, /*with_conditional=*/false);
    if (in_.accept("if")) result.condition = parse_expression(in_);
    result.body = body(Place::kLoop, {"else", "endfor"});
    if (in_.accept("else")) result.otherwise = body(Place::kOther, {"endfor"});
    in_.expect("endfor");
    return result;
  }

  Statement set_statement() {
    Statement result{.kind = Kind::kSet, .target = in_.at(".", 1) ? member_target() : targets()};
    if (in_.accept("=")) {
      result.value = parse_expressions(in_);
    } else {
      result.kind = Kind::kCapture;
      result.body = body_until("endset");
    }
    return result;
  }

  Statement macro_statement() {
    // So a macro sees only the template's own scope, which outlives every call.
    if (place_ != Place::kTop) fail("unsupported: a macro defined inside a loop or a macro");
    Statement result{.kind = Kind::kMacro, .target = named(Expression::Kind::kVariable)};
    in_.expect("(");
    while (!in_.accept(")")) {
      if (!result.value.operands.empty()) in_.expect(",");
      Expression parameter = named(Expression::Kind::kNamed);
      if (in_.accept("=")) parameter.operands.push_back(parse_expression(in_));
      result.value.operands.push_back(std::move(parameter));
    }
    result.body = body_until("endmacro");
    return result;
  }

  Expression named(Expression::Kind kind) {
    return {.kind = kind, .name = in_.expect_name(), .line = in_.peek().line};
  }

  Expression member_target() {
    Expression object = named(Expression::Kind::kVariable);
    in_.expect(".");
    Expression member = named(Expression::Kind::kAttribute);
    member.operands.push_back(std::move(object));
    return member;
  }

  Expression targets() {
    Expression first = target();
    if (!in_.at(",")) return first;
    Expression tuple{.kind = Expression::Kind::kTuple, .line = first.line};
    tuple.operands.push_back(std::move(first));
    while (in_.accept(",")) tuple.operands.push_back(target());
    return tuple;
  }

  Expression target() {
    if (!in_.accept("(")) return named(Expression::Kind::kVariable);
    Expression inner = in_.nested([this] { return targets(); });
    in_.expect(")");
    return inner;
  }

  Cursor& in_;
  Place place_ = Place::kTop;
};

}  // namespace

Block parse_template(std::string_view source) {
  Cursor cursor(lex(source));
  try {
    return StatementParser(cursor).block({});
  } catch (const FormatError& error) {
    fail("line ", cursor.peek().line, ": ", error.what());
  }
}

}  // namespace nybble::text::jinja
