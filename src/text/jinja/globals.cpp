#include <array>
#include <ctime>

#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"
#include "text/unicode.h"

namespace nybble::text::jinja {
namespace {

Value range(const Arguments& arguments) {
  const auto [first, second, step] = arguments.bind({{"start"}, {"stop", None{}}, {"step", 1}});
  const bool has_start = arguments.positional.size() > 1;
  const std::int64_t stop = (has_start ? second : first).as_integer();
  const std::int64_t stride = step.as_integer();
  if (stride == 0 || !arguments.keywords.empty()) {
    fail("'range' takes no keywords, and a step other than zero");
  }

  constexpr std::size_t kMaxItems = 100'000;  // As in Jinja's sandbox.
  Items items;
  for (std::int64_t i = has_start ? first.as_integer() : 0; stride > 0 ? i < stop : i > stop;) {
    if (items.size() == kMaxItems) fail("a range has more than ", kMaxItems, " items");
    items.emplace_back(i);
    if (__builtin_add_overflow(i, stride, &i)) break;
  }
  return Value::list(std::move(items), Type::kRange);
}

Value dict(const Arguments& arguments) {
  if (arguments.positional.size() > 1) fail("'", arguments.callee, "' takes at most one dict");
  Entries entries = arguments.positional.empty() ? Entries{} : arguments.positional[0].as_entries();
  entries.insert(entries.end(), arguments.keywords.begin(), arguments.keywords.end());
  return Value::dict(entries);
}

Value make_namespace(const Arguments& arguments) {
  return Value::new_namespace(dict(arguments).as_entries());
}

Value raise_exception(const Arguments& arguments) {
  const auto [reason] = arguments.bind({{"message"}});
  throw ValueError(
      message("the chat template rejects the conversation: ", abridged(to_text(reason))));
}

Value strftime_now(const Arguments& arguments) {
  const auto [format] = arguments.bind({{"format"}});
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::array<char, 1024> text{};
  // The added space tells an empty result from one that does not fit.
  const std::string padded = " " + format.as_string();
  charge_characters(padded);
  const std::size_t size = std::strftime(text.data(), text.size(), padded.c_str(), &local);
  if (size == 0 || !is_utf8(text.data())) fail("'strftime_now' cannot use this format");
  return std::string(text.data() + 1, size - 1);
}

}  // namespace

Variables global_functions() {
  return {
      {"dict", Value::function(dict)},
      {"namespace", Value::function(make_namespace)},
      {"raise_exception", Value::function(raise_exception)},
      {"range", Value::function(range)},
      {"strftime_now", Value::function(strftime_now)},
  };
}

}  // namespace nybble::text::jinja
