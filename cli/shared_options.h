#pragma once

#include "commands.h"
#include "options.h"

// The options that several commands take.
namespace nybble::cli {

/// The model, and where it runs.
void add_source_options(Command& command, ModelArguments& arguments);
void add_format_option(Command& command, ModelArguments& arguments);
void add_activations_option(Command& command, ModelArguments& arguments);
/// How precisely it runs.
void add_running_options(Command& command, ModelArguments& arguments);
/// All of those.
void add_model_options(Command& command, ModelArguments& arguments);
void add_rounding_options(Command& command, RoundingArguments& arguments);
void add_text_options(Command& command, TextArguments& arguments);
void add_sampling_options(Command& command, SamplingArguments& arguments);

}  // namespace nybble::cli
