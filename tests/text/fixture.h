#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/json_file.h"
#include "nybble/tokenizer.h"

namespace nybble::testing {

/// Names of files, with their contents.
using Files = std::vector<std::pair<std::string, std::string>>;

/// What tests/data/text/make_tokenizers.py recorded.
const Json& recorded();

/// Loads a folder that holds `files` and the recorded base tokenizer, changed by a JSON merge
/// patch. The base is like GPT-2's, with the special tokens <s> and </s>.
Tokenizer load_tokenizer(std::string_view patch = "{}", const Files& files = {});

/// Expects the ids that `tokenizers` gave for each recorded text with the pipeline `name`.
void expect_recorded_ids(const Tokenizer& tokenizer, const std::string& name);

/// The id of a text that is one token in the base tokenizer.
Token id_of(std::string_view text);

}  // namespace nybble::testing
