#pragma once

#include <string_view>

#include "text/jinja/cursor.h"
#include "text/jinja/syntax.h"

namespace nybble::text::jinja {

/// @throws FormatError naming the line.
Block parse_template(std::string_view source);

Expression parse_expression(Cursor& cursor);

/// An expression, or several with commas between them as a tuple. After `for … in`, an `if` is not
/// part of the expression, and `with_conditional` is false.
Expression parse_expressions(Cursor& cursor, bool with_conditional = true);

}  // namespace nybble::text::jinja
