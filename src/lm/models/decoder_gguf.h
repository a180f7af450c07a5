#pragma once

#include "lm/gguf_translation.h"

namespace nybble {

extern const GgufDialect kDecoderInGguf;

}  // namespace nybble
