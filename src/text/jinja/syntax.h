#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "text/jinja/builtins.h"
#include "text/jinja/value.h"

namespace nybble::text::jinja {

struct Expression {
  /// Each comment writes the operands as a, b, c and so on.
  enum class Kind : std::uint8_t {
    kLiteral,      ///< value
    kVariable,     ///< name
    kList,         ///< [a, b]
    kTuple,        ///< (a, b)
    kDict,         ///< {a: b, c: d}
    kAttribute,    ///< a.name
    kIndex,        ///< a[b]
    kSlice,        ///< a[b:c:d]
    kCall,         ///< a(b, c)
    kMethod,       ///< a.name(b, c)
    kBuiltin,      ///< a | name(b, c), or a is name(b, c)
    kNamed,        ///< name=a among arguments, or `name a` in a comparison
    kSpread,       ///< **a among arguments
    kNegate,       ///< -a
    kArithmetic,   ///< a name b, where the name is such as +
    kComparison,   ///< a < b <= c, where b and c are named by their operators
    kNot,          ///< not a
    kAnd,          ///< a and b
    kOr,           ///< a or b
    kConditional,  ///< b if a else c
  };

  Kind kind = Kind::kLiteral;
  std::string name;
  std::vector<Expression> operands;
  Value value;
  Builtin builtin = nullptr;
  int line = 0;
  int height = 0;  ///< Of the tree below.
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum class Kind : std::uint8_t {
    kPrint,     ///< {{ value }}, and plain text
    kIf,        ///< Its body is a chain of branches.
    kBranch,    ///< elif value: body
    kFor,       ///< for target in value if condition: body, else: otherwise
    kSet,       ///< set target = value
    kCapture,   ///< set target: body
    kMacro,     ///< macro target(value): body, where the value is a tuple of named defaults
    kGroup,     ///< generation: body
    kBreak,     ///< break
    kContinue,  ///< continue
  };

  Kind kind = Kind::kPrint;
  Expression target;  ///< A variable, a tuple of targets, or an attribute of a namespace.
  Expression value;
  std::optional<Expression> condition;
  Block body;
  Block otherwise;
};

}  // namespace nybble::text::jinja
