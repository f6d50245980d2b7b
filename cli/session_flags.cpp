#include "cli/session_flags.hpp"

#include <sstream>

#include <CLI/CLI.hpp>

#include "api/session_options.hpp"
#include "base/parse_number.hpp"

namespace troupe::cli {
namespace {

using core::SessionOption;

// Adds one option's flag, in the way that the type of its field asks for.
struct FlagMaker {
  CLI::App& command;
  const SessionOption& option;

  CLI::Option* add(bool& field) const {
    return command.add_flag_callback(
        option.flag, [&field, turned = !field] { field = turned; }, option.help);
  }

  CLI::Option* add(int& count) const {
    const CLI::Validator range = CLI::Range(1, option.most).description("");
    if (option.bare_count == nullptr) return plain(count)->check(range);
    static constexpr const char* kBare = "auto";
    const auto fill_in = [&option = option](const std::string& text) {
      return text == kBare ? std::to_string(option.bare_count()) : text;
    };
    return plain(count)->expected(0, 1)->default_str(kBare)->transform(fill_in)->check(range);
  }

  CLI::Option* add(std::string& field) const {
    return plain(field)->check([&option = option](const std::string& text) {
      return option.accepts == nullptr || option.accepts(text) ? "" : complaint(option, text);
    });
  }

  CLI::Option* add(std::filesystem::path& path) const { return plain(path); }

  CLI::Option* add(std::vector<std::string>& list) const {
    return plain(list)->delimiter(',')->allow_extra_args(false);
  }

  CLI::Option* add(SessionOption::Pins& pins) const {
    return assignments([&pins](const std::string& nodes, const std::string& worker) {
      pins.emplace_back(nodes, worker);
      return true;
    });
  }

  CLI::Option* add(InputShapes& shapes) const {
    return assignments([&shapes](const std::string& name, const std::string& sizes) {
      Shape& shape = shapes[name] = {};
      std::istringstream stream(sizes);
      for (std::string size; std::getline(stream, size, 'x');) {
        shape.push_back(core::parse_number<int64_t>(size).value_or(-1));
        if (shape.back() < 0) return false;
      }
      return !sizes.ends_with('x');
    });
  }

  static std::string complaint(const SessionOption& option, const std::string& text) {
    return text + " is not like " + option.form;
  }

  CLI::Option* plain(auto& field) const {
    return command.add_option(option.flag, field, option.help)->type_name(option.form);
  }

  // `take` gets both sides of each, and says whether they are well formed.
  CLI::Option* assignments(
      const std::function<bool(const std::string&, const std::string&)>& take) const {
    const auto split = [&option = option, take](const std::string& text) {
      const size_t equals = text.rfind('=');
      if (equals == std::string::npos || !take(text.substr(0, equals), text.substr(equals + 1)))
        throw CLI::ValidationError(complaint(option, text));
    };
    const std::string help = option.help;
    return command.add_option(option.flag, help)->type_name(option.form)->take_all()->each(split);
  }
};

CLI::Option* add_flag_of(const SessionOption& option, CLI::App& command, SessionOptions& session) {
  const FlagMaker maker{command, option};
  return std::visit([&](auto field) { return maker.add(session.*field); }, option.field);
}

}  // namespace

void add_session_flag(CLI::App& command, SessionOptions& session, std::string_view name) {
  add_flag_of(core::session_option(name), command, session);
}

void add_remaining_session_flags(CLI::App& command, SessionOptions& session) {
  std::vector<CLI::Option*> naming_workers;
  for (const SessionOption& option : core::session_option_table()) {
    if (option.flag == nullptr || command.get_option_no_throw(option.flag) != nullptr) continue;
    CLI::Option* flag = add_flag_of(option, command, session);
    if (!option.names_workers) continue;
    for (CLI::Option* other : naming_workers) flag->excludes(other);
    naming_workers.push_back(flag);
  }
}

}  // namespace troupe::cli
