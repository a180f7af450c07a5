#include "io/text_reader.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include "io/file.h"
#include "io/file_error.h"

namespace nybble {
namespace {

constexpr std::size_t kPiece = 64 << 10;

[[noreturn]] void fail(const std::string& name, std::string_view action) {
  const int error = errno;  // Before making a path can change it.
  fail_on_file(name, action, error);
}

std::unique_ptr<std::istream> open_stream(const std::filesystem::path& path) {
  reject_nul_in_path(path);
  auto stream = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (stream->fail()) fail_on_file(path, "open", errno);
  return stream;
}

// The bytes of iconv's output that are text. A zero tells a binary file, or UTF-32. glibc also lets
// through sequences for numbers past U+10FFFF.
std::size_t text_length(std::string_view converted) {
  for (std::size_t i = 0; i < converted.size(); ++i) {
    const auto byte = static_cast<unsigned char>(converted[i]);
    if (byte == 0 || (byte >= 0xF4 && converted.substr(i, 2) >= "\xF4\x90")) return i;
  }
  return converted.size();
}

// The encoding of a text that starts with `bytes`, which lose their byte order mark. Without one,
// UTF-16 shows by the zero byte of a first character in ASCII.
const char* take_encoding(std::string& bytes) {
  constexpr std::pair<std::string_view, const char*> kMarks[] = {
      {"\xEF\xBB\xBF", "UTF-8"}, {"\xFF\xFE", "UTF-16LE"}, {"\xFE\xFF", "UTF-16BE"}};
  for (const auto& [mark, encoding] : kMarks) {
    if (!bytes.starts_with(mark)) continue;
    bytes.erase(0, mark.size());
    return encoding;
  }
  if (bytes.size() < 2 || (bytes[0] == 0) == (bytes[1] == 0)) return "UTF-8";
  return bytes[0] == 0 ? "UTF-16BE" : "UTF-16LE";
}

}  // namespace

TextReader::TextReader(std::unique_ptr<std::istream> stream, std::string name, Index size)
    : stream_(std::move(stream)), name_(std::move(name)), size_(size) {}

TextReader::TextReader(const std::filesystem::path& path)
    : TextReader(open_stream(path), path.string(), 0) {
  std::error_code has_no_size;
  const std::uintmax_t size = std::filesystem::file_size(path, has_no_size);
  if (!has_no_size) size_ = static_cast<Index>(size);
}

TextReader TextReader::of_bytes(const std::string& bytes, std::string name) {
  return {std::make_unique<std::istringstream>(bytes), std::move(name), std::ssize(bytes)};
}

double TextReader::share_read() const {
  return size_ > 0 ? static_cast<double>(bytes_read_) / static_cast<double>(size_) : 0;
}

std::string TextReader::read() {
  std::string text;
  while (text.empty() && !stream_->eof()) {
    const std::size_t held = bytes_.size();
    bytes_.resize(held + kPiece);
    if (stream_->read(bytes_.data() + held, kPiece).bad()) fail(name_, "read");
    bytes_.resize(held + stream_->gcount());
    bytes_read_ += stream_->gcount();
    text = decode();
  }
  return text;
}

std::string TextReader::decode() {
  if (!converter_) {
    reject_lfs_pointer(name_, bytes_);
    iconv_t opened = iconv_open("UTF-8", take_encoding(bytes_));
    if (reinterpret_cast<std::intptr_t>(opened) == -1) fail(name_, "decode");
    converter_.reset(opened, iconv_close);
  }
  std::string text(2 * bytes_.size(), '\0');
  char* in = bytes_.data();
  char* out = text.data();
  std::size_t in_left = bytes_.size();
  std::size_t out_left = text.size();
  iconv(static_cast<iconv_t>(converter_.get()), &in, &in_left, &out, &out_left);
  // An unfinished character waits for the next piece, if there is one.
  const bool is_broken = in_left > 0 && (errno == EILSEQ || stream_->eof());
  bytes_.erase(0, bytes_.size() - in_left);

  const std::size_t length = text.size() - out_left;
  const std::size_t good = text_length({text.data(), length});
  text.resize(good);
  unify_line_ends(text);
  line_ += std::ranges::count(text, '\n');
  if (is_broken || good < length) {
    reject_file(name_, "line ", line_, " is neither UTF-8 nor UTF-16 text; save it as UTF-8");
  }
  return text;
}

void TextReader::unify_line_ends(std::string& text) {
  std::erase_if(text,
                [this](char c) { return std::exchange(follows_return_, c == '\r') && c == '\n'; });
  std::ranges::replace(text, '\r', '\n');
}

}  // namespace nybble
