// Reads SentencePiece's tokenizer.model, which is a protocol buffer.

#include <bit>
#include <cstring>

#include "io/file_error.h"
#include "io/mapped_file.h"
#include "text/json_fields.h"
#include "text/normalizers.h"
#include "text/sentencepiece.h"

namespace nybble::text {
namespace {

[[noreturn]] void reject_contents() {
  throw FormatError("is cut off, or is not a SentencePiece model; use the model's tokenizer.json");
}

std::string_view take_bytes(std::string_view& rest, std::uint64_t count) {
  if (count > rest.size()) reject_contents();
  const std::string_view bytes = rest.substr(0, count);
  rest.remove_prefix(count);
  return bytes;
}

std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(take_bytes(rest, 1).front());
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  reject_contents();
}

struct Field {
  std::uint64_t number = 0;
  std::uint64_t value = 0;  // An integer, or the bits of a float.
  std::string_view bytes;   // A string or a nested message.
};

template <class Visit>
void for_each_field(std::string_view rest, Visit visit) {
  enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };
  while (!rest.empty()) {
    const std::uint64_t tag = take_varint(rest);
    Field field{.number = tag / 8};
    const std::uint64_t type = tag % 8;
    if (type == kVarint) {
      field.value = take_varint(rest);
    } else if (type == kSized) {
      field.bytes = take_bytes(rest, take_varint(rest));
    } else if (type == kFixed32 || type == kFixed64) {
      const std::string_view bits = take_bytes(rest, type == kFixed32 ? 4 : 8);
      std::memcpy(&field.value, bits.data(), bits.size());
    } else {
      reject_contents();
    }
    visit(field.number, field.value, field.bytes);
  }
}

// What matters of the file, with the defaults of sentencepiece_model.proto.
struct ModelFile {
  std::vector<Piece> pieces;
  std::map<std::string, std::int64_t> roles = {
      {"unk_token", 0}, {"bos_token", 1}, {"eos_token", 2}};
  bool is_bpe = false;
  bool adds_prefix = true;
  bool removes_extra_spaces = true;
  std::string_view unsupported;

  explicit ModelFile(std::string_view bytes) {
    std::size_t count = 0;
    for_each_field(bytes, [&](auto number, auto, auto) { count += number == 1 ? 1 : 0; });
    check_token_count(count);
    pieces.reserve(count);
    for_each_field(bytes, [&](std::uint64_t number, std::uint64_t, std::string_view text) {
      if (number == 1) read_piece(text);
      if (number == 2) read_trainer(text);
      if (number == 3) read_normalizer(text);
    });
  }

  void read_piece(std::string_view bytes) {
    Piece& piece = pieces.emplace_back();
    for_each_field(bytes, [&](std::uint64_t number, std::uint64_t value, std::string_view text) {
      if (number == 1) piece.spelling = text;
      if (number == 2) piece.score = std::bit_cast<float>(static_cast<std::uint32_t>(value));
      if (number == 3) piece.type = checked_token_type(static_cast<std::int64_t>(value));
    });
  }

  void read_trainer(std::string_view bytes) {
    constexpr const char* kRoles[] = {"unk_token", "bos_token", "eos_token", "pad_token"};
    for_each_field(bytes, [&](std::uint64_t number, std::uint64_t value, std::string_view) {
      if (number == 3) is_bpe = value == 2;
      if (number == 24 && value != 0) unsupported = "treat_whitespace_as_suffix";
      if (number >= 40 && number < 44) roles[kRoles[number - 40]] = static_cast<Token>(value);
    });
  }

  void read_normalizer(std::string_view bytes) {
    for_each_field(bytes, [&](std::uint64_t number, std::uint64_t value, std::string_view text) {
      if (number == 2 && !text.empty()) unsupported = "precompiled_charsmap";
      if (number == 3) adds_prefix = value != 0;
      if (number == 4) removes_extra_spaces = value != 0;
      if (number == 5 && value == 0) unsupported = "escape_whitespaces";
    });
  }
};

TokenizerParts parts_of(const ModelFile& file) {
  if (file.pieces.empty()) reject_contents();
  if (!file.is_bpe) throw FormatError("unsupported model, such as Unigram; expected BPE");
  if (!file.unsupported.empty()) {
    throw FormatError(message("unsupported SentencePiece setting '", file.unsupported, "'"));
  }
  TokenizerParts parts{.added_tokens = added_tokens_of(file.pieces),
                       .steps = sentencepiece_steps(
                           {file.adds_prefix ? PrependScheme::kAlways : PrependScheme::kNever}),
                       .model = merge_by_score(file.pieces)};
  if (file.removes_extra_spaces) {
    parts.steps.normalizers.insert(
        parts.steps.normalizers.begin(),
        {replace_matches(Regex(" {2,}"), " "), replace_matches(Regex(R"(\A | \z)"), "")});
  }
  for (const auto& [role, id] : file.roles) {
    if (id >= 0 && id < std::ssize(file.pieces)) {
      parts.chat.special_tokens[role] = file.pieces[id].spelling;
    }
  }
  return parts;
}

}  // namespace

TokenizerParts read_sentencepiece_model(const std::filesystem::path& path) {
  const MappedFile file(path);
  constexpr std::size_t kMaxBytes = 64 << 20;
  if (file.bytes().size() > kMaxBytes) {
    reject_file(path, "has ", file.bytes().size(), " bytes; the limit is ", kMaxBytes);
  }
  reject_lfs_pointer(path, file.bytes());
  return naming_file(path, [&] { return parts_of(ModelFile(file.bytes())); });
}

}  // namespace nybble::text
