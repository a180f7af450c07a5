#include "options.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include <CLI/CLI.hpp>

namespace nybble::cli {
namespace {

constexpr double kLargest = std::numeric_limits<double>::max();

std::string refusal(const std::string& text, const std::string& expected) {
  return "got '" + text + "'; expected " + expected;
}

bool is_number_within(const std::string& text, double least, double most) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == '\0' && value >= least && value <= most;
}

}  // namespace

Option& Option::required() {
  option_->required();
  return *this;
}

Option& Option::show_default() {
  option_->capture_default_str();
  return *this;
}

Option& Option::one_of(const std::vector<std::string>& names) {
  option_->transform(CLI::IsMember(names, CLI::ignore_case));
  return *this;
}

Option& Option::whole_number(std::uint64_t least, std::uint64_t most) {
  const auto normalize = [least, most](std::string& text) -> std::string {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size() || value < least || value > most) {
      return refusal(
          text, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
    }
    text = std::to_string(value);  // CLI11 alone would read "010" as eight.
    return {};
  };
  option_->transform(CLI::Validator(normalize, ""));
  return *this;
}

Option& Option::real_number(double least, double most) {
  std::ostringstream expected;
  if (most == kLargest) {
    expected << "a number, " << least << " or more";
  } else {
    expected << "a number from " << least << " to " << most;
  }
  return check([least, most, expected = expected.str()](const std::string& text) {
    return is_number_within(text, least, most) ? "" : expected;
  });
}

Option& Option::positive_number() {
  return check([](const std::string& text) {
    constexpr double kSmallest = std::numeric_limits<double>::min();
    return is_number_within(text, kSmallest, kLargest) ? "" : "a number above 0";
  });
}

Option& Option::check(std::function<std::string(const std::string&)> fault) {
  option_->check([fault = std::move(fault)](const std::string& text) {
    const std::string expected = fault(text);
    return expected.empty() ? expected : refusal(text, expected);
  });
  return *this;
}

Option Command::add(const std::string& names, Variable variable, const std::string& help) {
  const auto bind = [&]<class T>(T* value) {
    if constexpr (std::is_same_v<T, bool>) {
      return app_->add_flag(names, *value, help);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      // One value each time, taken as it is: for a vector, CLI11 would split "[a,b]".
      const auto append = [value](const CLI::results_t& given) {
        *value = given;
        return true;
      };
      return app_->add_option(names, append, help)->type_name("TEXT")->take_all();
    } else {
      return app_->add_option(names, *value, help);
    }
  };
  return Option(std::visit(bind, variable));
}

Parser::Parser(const std::string& name, const std::string& version, const std::string& help)
    : app_(std::make_unique<CLI::App>(help, name)) {
  app_->set_version_flag("--version", name + " " + version);
  app_->require_subcommand(0, 1);
}

Parser::~Parser() = default;

Command Parser::add(const std::string& name, const std::string& help,
                    std::function<void()> action) {
  return Command(app_->add_subcommand(name, help)->callback(std::move(action)));
}

void Parser::run(std::vector<std::string> arguments) {
  try {
    std::ranges::reverse(arguments);  // As CLI11 takes them.
    app_->parse(std::move(arguments));
    if (app_->get_subcommands().empty()) throw CLI::RequiredError("A command");
  } catch (const CLI::Success& request) {
    app_->exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
}

}  // namespace nybble::cli
