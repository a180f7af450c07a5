#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

// CLI11 compiles slowly, so only options.cpp includes it.
namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace nybble::cli {

/// A wrong call, which ends with status 2. A command may throw it too.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Says what an option takes. The calls chain.
class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option& required();
  /// The help shows the value that the variable has now.
  Option& show_default();
  /// In any letter case. The variable gets the spelling of `names`.
  Option& one_of(const std::vector<std::string>& names);
  Option& whole_number(std::uint64_t least,
                       std::uint64_t most = std::numeric_limits<std::int32_t>::max());
  Option& real_number(double least, double most = std::numeric_limits<double>::max());
  /// A finite number above 0.
  Option& positive_number();
  /// `fault` gives what was expected in place of a value, or nothing if the value will do.
  Option& check(std::function<std::string(const std::string&)> fault);

 private:
  CLI::Option* option_;
};

class Command {
 public:
  /// A `bool` makes a flag, and a vector an option that may be repeated.
  using Variable =
      std::variant<bool*, int*, std::int64_t*, double*, std::string*, std::optional<std::int64_t>*,
                   std::optional<std::uint64_t>*, std::optional<double>*,
                   std::optional<std::string>*, std::vector<std::string>*>;

  explicit Command(CLI::App* app) : app_(app) {}

  /// `names` is such as "-p,--prompt", or has no dash for a positional argument.
  Option add(const std::string& names, Variable variable, const std::string& help);

 private:
  CLI::App* app_;
};

/// A program's commands.
class Parser {
 public:
  Parser(const std::string& name, const std::string& version, const std::string& help);
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser();

  Command add(const std::string& name, const std::string& help, std::function<void()> action);

  /// Fills the variables and runs the command's action, or prints the help or the version.
  /// @throws UsageError, and whatever the action throws.
  void run(std::vector<std::string> arguments);

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace nybble::cli
