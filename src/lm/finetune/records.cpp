#include "lm/finetune/records.h"

#include <algorithm>

#include "core/ascii.h"
#include "io/file.h"
#include "io/file_error.h"
#include "io/json_file.h"
#include "io/text_reader.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestLine = 16 << 20;
constexpr std::size_t kMostMessages = 10'000;
// All of the examples are held in memory.
constexpr Index kLargestData = Index{4} << 30;

class LineParser {
 public:
  LineParser(const fs::path& path, Index line)
      : place_(message(path.string(), ": line ", line)), line_(line) {}

  Record parse(std::string_view text) const {
    if (text.starts_with('[') || text == "{") {
      reject_file(place_, "expected a JSON object that ends on its line, and one for each example");
    }
    const Json object = parse_json_object(text, place_);
    const auto has = [&](const char* key) {
      return object.contains(key) && !object.at(key).is_null();
    };
    if (has("messages")) return conversation(object, {"messages"});
    if (has("prompt") && has("completion") && object.at("prompt").is_array()) {
      return conversation(object, {"prompt", "completion"});
    }
    if (has("completion") || (has("prompt") && !has("text"))) {
      return {
          line_,
          Record::Kind::kCompletion,
          {{"user", string_in(object, "prompt")}, {"assistant", string_in(object, "completion")}},
          {false, true}};
    }
    if (has("text")) return {line_, Record::Kind::kText, {{"", string_in(object, "text")}}};
    reject_file(place_, R"(expected "text", "messages", or "prompt" and "completion")");
  }

 private:
  std::string string_in(const Json& object, const char* key) const {
    const auto found = object.find(key);
    if (found == object.end() || !found->is_string()) {
      reject_file(place_, '"', key, "\" is ",
                  found == object.end() ? "missing" : found->type_name(), "; expected a string");
    }
    return found->get<std::string>();
  }

  void add_message(const Json& item, bool may_learn, Record& record) const {
    const std::string role = to_lower(trim(string_in(item, "role")));
    if (role != "system" && role != "user" && role != "assistant" && role != "tool") {
      reject_file(place_, "a role is '", printable(role),
                  "'; expected system, user, assistant or tool");
    }
    if (item.contains("tool_calls") && !item.at("tool_calls").empty()) {
      reject_file(place_, "a message has tool_calls; write them into its content");
    }
    const Json weight = item.value("weight", Json(1));
    if (weight != 0 && weight != 1) reject_file(place_, "a message's weight must be 0 or 1");
    record.messages.push_back({role, string_in(item, "content")});
    record.is_learned.push_back(may_learn && role == "assistant" && weight == 1);
  }

  // Only the answers under the last of `keys` are learned.
  Record conversation(const Json& object, const std::vector<std::string>& keys) const {
    Record record{line_, Record::Kind::kConversation, {}};
    for (const std::string& key : keys) {
      const Json& list = object.at(key);
      if (!list.is_array()) {
        reject_file(place_, '"', key, "\" is ", list.type_name(), "; expected a list of messages");
      }
      if (const std::size_t count = record.messages.size() + list.size(); count > kMostMessages) {
        reject_file(place_, "has ", count, " messages; the limit is ", kMostMessages);
      }
      for (const Json& item : list) add_message(item, key == keys.back(), record);
    }
    if (std::ranges::count(record.is_learned, true) == 0) {
      reject_file(place_, "no message is the assistant's, so there is nothing to learn");
    }
    return record;
  }

  fs::path place_;
  Index line_;
};

// A name decides if it can. Otherwise JSON Lines begin with a brace and a key.
bool is_json_lines(const fs::path& path) {
  const std::string extension = to_lower(path.extension().string());
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") return true;
  const std::string start = TextReader(path).read();
  const std::string_view text = trim(start);
  return text.starts_with('{') && trim(text.substr(1)).starts_with('"');
}

}  // namespace

std::optional<std::vector<Record>> read_records(const fs::path& path) {
  // It is read twice, and again to resume, so a pipe will not do.
  if (const Index size = File(path, File::Mode::kRead).size(); size > kLargestData) {
    reject_file(path, "has ", size, " bytes; the limit is ", kLargestData,
                ", so train on a part of it");
  }
  if (!is_json_lines(path)) return std::nullopt;

  std::vector<Record> records;
  TextReader reader(path);
  std::string text;
  Index line = 1;
  const auto check_length = [&](std::size_t bytes) {
    if (bytes > kLongestLine)
      reject_file(path, "line ", line, " is longer than ", kLongestLine, " bytes");
  };
  for (bool has_more = true; has_more;) {
    const std::string piece = reader.read();
    has_more = !piece.empty();
    std::size_t start = 0;
    std::size_t end = text.size();
    text += has_more ? piece : "\n";
    for (; (end = text.find('\n', end)) != std::string::npos; start = ++end, ++line) {
      check_length(end - start);
      const std::string_view content = trim(std::string_view(text).substr(start, end - start));
      if (!content.empty()) records.push_back(LineParser(path, line).parse(content));
    }
    text.erase(0, start);
    check_length(text.size());
  }
  if (records.empty()) reject_file(path, "has no examples");
  return records;
}

}  // namespace nybble
