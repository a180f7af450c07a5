#include "standard_input.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "interrupt.h"
#include "nybble/error.h"

namespace nybble::cli {
namespace {

constexpr std::string_view kBom = "\xEF\xBB\xBF";

template <class Text>
void append_within_limit(Text& text, typename Text::value_type unit) {
  if (text.size() <= kLongestInput + kBom.size() + 1) text += unit;
}

}  // namespace

std::optional<char> StandardInput::byte() {
  while (next_ == buffer_.size()) {
    if (interrupted()) return std::nullopt;
    // Another thread may get the signal, so the wait must end by itself.
    pollfd request{.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
    if (poll(&request, 1, /*timeout=*/100) <= 0) continue;
    char bytes[4096];
    const ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
    if (count == 0) return std::nullopt;
    if (count > 0) {
      buffer_.assign(bytes, static_cast<std::size_t>(count));
      next_ = 0;
    } else if (errno != EINTR && errno != EAGAIN) {
      throw IoError("cannot read standard input: " + std::generic_category().message(errno));
    }
  }
  return buffer_[next_++];
}

// A CR ends its line at once: waiting to see whether a LF follows would stall the writer's answer.
template <class Unit>
std::optional<Unit> StandardInput::line_unit(std::optional<Unit> (StandardInput::*read)()) {
  std::optional<Unit> unit = (this->*read)();
  if (follows_return_ && unit == Unit{'\n'}) unit = (this->*read)();
  follows_return_ = unit == Unit{'\r'};
  return follows_return_ ? Unit{'\n'} : unit;
}

std::optional<std::string> StandardInput::line() {
  if (is_big_endian_) return utf16_line();
  std::string text;
  std::optional<char> next;
  while ((next = line_unit(&StandardInput::byte)) && next != '\n') {
    append_within_limit(text, *next);
    if (is_at_start_ && (text == "\xFF\xFE" || text == "\xFE\xFF")) {
      is_big_endian_ = text == "\xFE\xFF";
      return utf16_line();
    }
  }
  is_at_start_ = false;
  if (!next && text.empty()) return std::nullopt;
  if (text.starts_with(kBom)) text.erase(0, kBom.size());
  return text;
}

std::optional<char16_t> StandardInput::utf16_unit() {
  const std::optional<unsigned char> first = byte();
  const std::optional<unsigned char> second = byte();
  if (!first || !second) return std::nullopt;
  return is_big_endian_ == true ? *first * 256 + *second : *second * 256 + *first;
}

std::optional<std::string> StandardInput::utf16_line() {
  std::u16string text;
  std::optional<char16_t> next;
  while ((next = line_unit(&StandardInput::utf16_unit)) && next != u'\n') {
    append_within_limit(text, *next);
  }
  if (!next && text.empty()) return std::nullopt;
  try {
    return std::filesystem::path(text).string();  // The one conversion that C++ has not deprecated.
  } catch (const std::exception&) {
    return "\xFF";  // Half a surrogate pair is refused like any other broken text.
  }
}

}  // namespace nybble::cli
