#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/integers.h"
#include "nybble/tokenizer.h"

// Training data as its file has it, before it is tokenized.
namespace nybble {

/// One line of JSON Lines.
struct Record {
  enum class Kind : std::uint8_t { kText, kCompletion, kConversation };

  Index line;
  Kind kind;
  /// A text is one message, and a prompt with its completion two.
  std::vector<Message> messages;
  /// For each message, whether it is an answer to learn.
  std::vector<bool> is_learned{};
};

/// Nothing if the file is plain text.
/// @throws IoError; FormatError naming the file and the line.
std::optional<std::vector<Record>> read_records(const std::filesystem::path& path);

}  // namespace nybble
