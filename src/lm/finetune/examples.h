#pragma once

#include <filesystem>
#include <vector>

#include "lm/finetune/records.h"
#include "nybble/finetune.h"

namespace nybble {

struct Example {
  Index scored_count() const;

  std::vector<Token> tokens;
  std::vector<bool> is_scored;  ///< For each token. The first never is.
};

struct Examples {
  std::vector<Example> all;
  Index long_count = 0;
};

/// Tokenizes the `records` of the file at `path`, or else its plain text.
/// @throws FormatError naming a line that the chat template refuses.
Examples make_examples(const std::filesystem::path& path,
                       const std::optional<std::vector<Record>>& records, const Model& model,
                       const FinetuneOptions& options, const NoticeCallback& notice);

}  // namespace nybble
