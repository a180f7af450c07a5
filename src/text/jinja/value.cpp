#include "text/jinja/value.h"

#include <algorithm>

#include "text/unicode.h"

namespace nybble::text::jinja {
namespace {

// `bytes` leaves out what the members hold, which they count themselves.
template <class Contents>
std::shared_ptr<Contents> share_counted(Contents& from, std::size_t bytes) {
  struct Counted {
    explicit Counted(Contents& given) : contents(std::move(given)) {}
    HeldBytes held;
    Contents contents;
  };
  charge_step(sizeof(Counted) + bytes);
  const auto counted = std::make_shared<Counted>(from);
  counted->held.add(sizeof(Counted) + bytes);
  return {counted, &counted->contents};
}

}  // namespace

Value::Value() = default;
Value::Value(None) : type_(Type::kNone) {}
Value::Value(bool value) : type_(Type::kBool), integer_(value ? 1 : 0) {}
Value::Value(std::int64_t value) : type_(Type::kInteger), integer_(value) {}
Value::Value(double value) : type_(Type::kFloat), float_(value) {}

Value::Value(std::string text) : type_(Type::kString), size_(text.size()) {
  check_size(size_);
  contents_ = share_counted(text, size_);
}

Value Value::undefined(std::string name) {
  return {Type::kUndefined, share_counted(name, name.size())};
}

Value Value::markup(std::string text) {
  Value value(std::move(text));
  value.is_markup_ = true;
  return value;
}

Value Value::list(Items items, Type type) {
  Value value(type, share_counted(items, items.capacity() * sizeof(Value)));
  for (const Value& item : value.as_items()) value.count_member(item);
  return value;
}

Value Value::dict(const Entries& entries) {
  Entries none;
  const auto unique = share_counted(none, entries.size() * sizeof(Entries::value_type));
  Value value(Type::kDict, unique);
  for (const auto& entry : entries) {
    value.count_member(entry.first);
    value.count_member(entry.second);
    const auto earlier = std::ranges::find(*unique, entry.first, &Entries::value_type::first);
    if (earlier == unique->end()) {
      unique->push_back(entry);
    } else {
      earlier->second = entry.second;
    }
  }
  return value;
}

Value Value::new_namespace(const Entries& members) {
  Variables variables;
  std::size_t bytes = 0;
  for (const auto& [name, value] : members) {
    variables[name.as_string()] = value;
    bytes += name.size() + sizeof(Variables::value_type);
  }
  return {Type::kNamespace, share_counted(variables, bytes)};
}

Value Value::loop(Items items) {
  Loop loop{.items = std::move(items)};
  return {Type::kLoop, share_counted(loop, loop.items.capacity() * sizeof(Value))};
}

Value Value::function(Function function) {
  return {Type::kFunction, std::make_shared<Function>(std::move(function))};
}

// Printing, comparing and destroying a value recurse through it; this bounds them all.
void Value::count_member(const Value& member) {
  constexpr int kMaxDepth = 64;
  member.check_storable();
  depth_ = std::max(depth_, member.depth_ + 1);
  if (depth_ > kMaxDepth) fail("a value is nested more than ", kMaxDepth, " deep");
  size_ += member.size();
  check_size(size_);
}

void Value::check_storable() const {
  if (is(Type::kNamespace) || is(Type::kLoop)) {
    fail("unsupported: storing ", describe(), " inside another value");
  }
}

bool Value::truthy() const {
  if (is(Type::kUndefined) || is(Type::kNone)) return false;
  if (is_number()) return as_number() != 0;
  return !has_length() || size_ > 0;
}

template <class Contents>
Contents& Value::contents_if(bool has_type, std::string_view expected) const {
  if (!has_type) fail("expected ", expected, ", got ", describe());
  return *static_cast<Contents*>(contents_.get());
}

std::int64_t Value::as_integer() const {
  if (!is_integer()) fail("expected an integer, got ", describe());
  return integer_;
}

double Value::as_number() const {
  if (!is_number()) fail("expected a number, got ", describe());
  return is_integer() ? static_cast<double>(integer_) : float_;
}

const std::string& Value::as_string() const {
  return contents_if<std::string>(is(Type::kString), "a string");
}

const Items& Value::as_items() const { return contents_if<Items>(has_items(), "a list"); }

const Entries& Value::as_entries() const { return contents_if<Entries>(is(Type::kDict), "a dict"); }

Variables& Value::as_namespace() const {
  return contents_if<Variables>(is(Type::kNamespace), "a namespace");
}

Loop& Value::as_loop() const { return contents_if<Loop>(is(Type::kLoop), "a loop"); }

const Function& Value::as_function() const {
  return contents_if<Function>(is(Type::kFunction), "a function");
}

const Value* Value::find(const Value& key) const {
  for (const auto& entry : as_entries()) {
    if (entry.first == key) return &entry.second;
  }
  return nullptr;
}

Items Value::iterate() const {
  Items items;
  if (is(Type::kString)) {
    check_size(size_ * sizeof(Value));
    for_each_character(as_string(), [&](std::string_view one) { items.emplace_back(one); });
  } else if (is(Type::kDict)) {
    for (const auto& entry : as_entries()) items.push_back(entry.first);
  } else if (!is(Type::kUndefined)) {
    items = as_items();
  }
  charge_items(items.size());
  return items;
}

std::int64_t Value::length() const {
  if (is(Type::kUndefined)) return 0;
  if (!has_length()) fail(describe(), " has no length");
  if (is(Type::kDict)) return std::ssize(as_entries());
  if (has_items()) return std::ssize(as_items());
  charge_characters(as_string());
  std::int64_t characters = 0;
  for_each_character(as_string(), [&](std::string_view) { ++characters; });
  return characters;
}

std::string Value::describe() const {
  if (is(Type::kUndefined) && contents_) {
    return message("the undefined '", *static_cast<const std::string*>(contents_.get()), "'");
  }
  constexpr const char* kNames[] = {
      "an undefined value", "none",   "a bool",      "an integer", "a float",
      "a string",           "a list", "a tuple",     "a range",    "a view",
      "a generator",        "a dict", "a namespace", "a loop",     "a function"};
  static_assert(std::size(kNames) == static_cast<std::size_t>(Type::kFunction) + 1);
  return kNames[static_cast<int>(type_)];
}

bool operator==(const Value& a, const Value& b) {
  charge_items(1);
  if (a.is_integer() && b.is_integer()) return a.as_integer() == b.as_integer();
  if (a.is_number() && b.is_number()) return a.as_number() == b.as_number();
  if (a.type() != b.type()) return false;
  if (a.is(Type::kUndefined) || a.is(Type::kNone)) return true;
  if (a.is(Type::kString)) {
    if (a.size() == b.size()) charge_bytes(a.size());
    return a.as_string() == b.as_string();
  }
  if (a.is_list_or_tuple()) return a.as_items() == b.as_items();
  if (!a.is(Type::kDict)) fail("unsupported: comparing ", a.describe(), " with another");
  return a.length() == b.length() && std::ranges::all_of(a.as_entries(), [&](const auto& entry) {
           const Value* other = b.find(entry.first);
           return other != nullptr && *other == entry.second;
         });
}

}  // namespace nybble::text::jinja
