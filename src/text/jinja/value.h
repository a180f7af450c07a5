#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/jinja/budget.h"

namespace nybble::text::jinja {

class Arguments;
class Value;

using Items = std::vector<Value>;
using Entries = std::vector<std::pair<Value, Value>>;
using Variables = std::map<std::string, Value, std::less<>>;
using Function = std::function<Value(const Arguments&)>;

struct None {};

/// The Python types that a template can meet.
enum class Type : std::uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInteger,
  kFloat,
  kString,
  kList,
  kTuple,
  kRange,
  kView,       ///< A dict's keys, values or items.
  kGenerator,  ///< What `map` and `select` give. It has no length, and is true even if empty.
  kDict,
  kNamespace,
  kLoop,
  kFunction,
};

/// The variable `loop`.
struct Loop {
  Items items;
  std::size_t index = 0;
};

/// A Python value. As in transformers' sandbox, only a namespace can change, so copies share their
/// contents. Namespaces and loops cannot be put inside other values, so there are no cycles.
class Value {
 public:
  Value();  ///< Undefined.
  Value(None);
  Value(bool value);
  Value(int value) : Value(std::int64_t{value}) {}
  Value(std::int64_t value);
  Value(double value);
  Value(std::string text);
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(std::string(text)) {}

  /// What a lookup of `name` gives when it finds nothing.
  static Value undefined(std::string name);
  /// A string that the filter `safe` has marked.
  static Value markup(std::string text);
  static Value list(Items items, Type type = Type::kList);
  /// A repeated key keeps its first place and its last value.
  static Value dict(const Entries& entries);
  static Value new_namespace(const Entries& members);
  static Value loop(Items items);
  static Value function(Function function);

  Type type() const { return type_; }
  bool is(Type type) const { return type_ == type; }
  /// Python counts a bool as an integer.
  bool is_integer() const { return is(Type::kBool) || is(Type::kInteger); }
  bool is_number() const { return is_integer() || is(Type::kFloat); }
  bool is_list_or_tuple() const { return is(Type::kList) || is(Type::kTuple); }
  bool has_items() const { return type_ >= Type::kList && type_ <= Type::kGenerator; }
  bool has_length() const {
    return type_ >= Type::kString && type_ <= Type::kDict && !is(Type::kGenerator);
  }
  bool is_markup() const { return is_markup_; }
  bool truthy() const;

  // Each of these fails if the value has another type.
  std::int64_t as_integer() const;
  double as_number() const;
  const std::string& as_string() const;
  const Items& as_items() const;
  const Entries& as_entries() const;
  Variables& as_namespace() const;
  Loop& as_loop() const;
  const Function& as_function() const;

  /// A dict's value for `key`, or nullptr.
  const Value* find(const Value& key) const;

  /// What a `for` visits: a list's items, a dict's keys, a string's characters.
  Items iterate() const;
  std::int64_t length() const;

  /// Roughly the bytes that the value would take if it shared nothing.
  std::size_t size() const { return sizeof(Value) + size_; }
  /// For errors: "an integer", "the undefined 'x'".
  std::string describe() const;
  /// Fails if the value may not be put inside another.
  void check_storable() const;

 private:
  template <class Contents>
  Value(Type type, std::shared_ptr<Contents> contents)
      : type_(type), contents_(std::move(contents)) {}

  template <class Contents>
  Contents& contents_if(bool has_type, std::string_view expected) const;

  void count_member(const Value& member);

  Type type_ = Type::kUndefined;
  bool is_markup_ = false;
  int depth_ = 0;
  std::size_t size_ = 0;
  std::int64_t integer_ = 0;
  double float_ = 0;
  std::shared_ptr<void> contents_;  // Its type follows from `type_`.
};

/// Python's `==`.
bool operator==(const Value& a, const Value& b);

}  // namespace nybble::text::jinja
