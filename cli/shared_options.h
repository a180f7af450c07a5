#pragma once

#include "commands.h"
#include "options.h"

// The options that several commands take.
namespace nybble::cli {

void add_model_options(Command& command, ModelArguments& arguments);
void add_text_options(Command& command, TextArguments& arguments);
void add_sampling_options(Command& command, SamplingArguments& arguments);

}  // namespace nybble::cli
