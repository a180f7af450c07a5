#pragma once

#include <string>
#include <string_view>
#include <utility>

// What reading and writing a tokenizer in GGUF agree on.

namespace nybble::text {

inline std::string gguf_key(std::string_view name) { return "tokenizer.ggml." + std::string(name); }

/// Each role as transformers names it, with the key of its id.
inline constexpr std::pair<const char*, const char*> kGgufRoles[] = {
    {"bos_token", "bos_token_id"},
    {"eos_token", "eos_token_id"},
    {"unk_token", "unknown_token_id"},
    {"pad_token", "padding_token_id"},
};

/// The ends of a turn and of a message.
inline constexpr const char* kGgufOtherEndKeys[] = {"eot_token_id", "eom_token_id"};

/// A file often declares only one of a model's end tokens, so these count by their text.
inline constexpr std::string_view kGgufEndSpellings[] = {
    "<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>"};

}  // namespace nybble::text
