#include "io/json_file.h"

#include <cstdint>
#include <map>

#include "io/file.h"
#include "io/file_error.h"
#include "io/file_limits.h"
#include "io/json_text.h"
#include "io/text_reader.h"

namespace nybble {
namespace {

// Copying, comparing and printing JSON recurse, so depth is limited to protect the stack.
constexpr std::size_t kMaxDepth = 128;

// Receives the parser's events. The library's own receiver has no depth limit, and searches an
// object for each new key, which takes many seconds on a vocabulary.
class JsonBuilder {
 public:
  explicit JsonBuilder(std::filesystem::path path) : path_(std::move(path)) {}

  Json take_result() { return std::move(result_); }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(const std::string& value) { return add(value); }
  bool binary(const Json::binary_t& value) { return add(value); }

  bool start_object(std::size_t /*size*/) { return open(); }
  bool key(const std::string& name) {
    open_.back().members.emplace_back(name, nullptr);
    return true;
  }
  bool end_object() { return add(make_json_object(close().members)); }

  bool start_array(std::size_t /*size*/) { return open(); }
  bool end_array() { return add(close().elements); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) const {
    const std::string_view text = error.what();  // "[json.exception.kind.number] cause"
    reject_file(path_, "not valid JSON: ", printable(text.substr(text.find(' ') + 1)));
  }

 private:
  // An unfinished object, which has a key before any value, or an unfinished array.
  struct Container {
    JsonMembers members;
    Json::array_t elements;
  };

  bool open() {
    if (open_.size() == kMaxDepth) reject_file(path_, "JSON nested over ", kMaxDepth, " deep");
    open_.emplace_back();
    return true;
  }

  Container close() {
    Container container = std::move(open_.back());
    open_.pop_back();
    return container;
  }

  bool add(Json value) {
    if (open_.empty()) {
      result_ = std::move(value);
    } else if (open_.back().members.empty()) {
      open_.back().elements.push_back(std::move(value));
    } else {
      open_.back().members.back().second = std::move(value);
    }
    return true;
  }

  std::filesystem::path path_;
  std::vector<Container> open_;
  Json result_;
};

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  // Unlike a text to measure, this is held whole, so it may not be a pipe or a device.
  const std::uint64_t size = File(path, File::Mode::kRead).size();
  if (size > kMaxParsedBytes) {
    reject_file(path, "has ", size, " bytes; a text file may have ", kMaxParsedBytes);
  }
  TextReader reader(path);
  std::string text;
  for (std::string piece = reader.read(); !piece.empty(); piece = reader.read()) {
    // A file may grow, or misstate its size as those of /proc do.
    check_file_limit(path, "bytes of text", text.size() + piece.size(), kMaxParsedBytes);
    text += piece;
  }
  reject_failed_download(path, text);
  return text;
}

Json read_json_object(const std::filesystem::path& path) {
  return parse_json_object(read_text_file(path), path);
}

Json parse_json_object(std::string_view text, const std::filesystem::path& path) {
  check_json_size(path, text);
  JsonBuilder builder(path);
  Json::sax_parse(text, &builder);
  Json json = builder.take_result();
  if (!json.is_object()) reject_file(path, "expected a JSON object, found ", json.type_name());
  return json;
}

std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>()
                           : value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<std::vector<std::uint64_t>> sizes_in(const Json& value) {
  if (!value.is_array()) return std::nullopt;
  std::vector<std::uint64_t> sizes;
  for (const Json& item : value) {
    if (!item.is_number_unsigned()) return std::nullopt;
    sizes.push_back(item.get<std::uint64_t>());
  }
  return sizes;
}

bool fits_json(std::string_view text) {
  try {
    return !Json(text).dump().empty();
  } catch (const Json::type_error&) {
    return false;
  }
}

Json make_json_object(JsonMembers members) {
  Json::object_t object;  // A vector of pairs, which after this never moves.
  object.reserve(members.size());
  std::map<std::string_view, Json*> slots;  // A file could choose keys whose hashes collide.
  for (auto& [key, value] : members) {
    Json*& slot = slots[key];
    if (slot == nullptr) slot = &object.emplace_back(key, nullptr).second;
    *slot = std::move(value);
  }
  return object;
}

}  // namespace nybble
