#pragma once

#include <gmock/gmock.h>

#include "nybble/error.h"

/// Expects `statement` to throw `ErrorType` with `text` somewhere in its message.
#define EXPECT_ERROR(statement, ErrorType, text)     \
  EXPECT_THAT([&] { static_cast<void>(statement); }, \
              ::testing::ThrowsMessage<ErrorType>(::testing::HasSubstr(text)))
