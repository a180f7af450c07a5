#pragma once

#include <string>

#include "core/function_ref.h"
#include "tensor/program.h"

namespace nybble {

/// Moves the steps that use a symbol after its definition, and otherwise keeps their order.
/// @throws ValueError if definitions form a cycle. `symbol_of` names the blocks that they write.
void order_steps(Program& program, FunctionRef<std::string(BlockId)> symbol_of);

/// Drops the steps that no output, input or state depends on, the copies that change nothing, and
/// the constants that are then unread.
void simplify(Program& program);

}  // namespace nybble
