#include "cli/flags.hpp"

#include <cmath>

#include <CLI/CLI.hpp>

#include "cli/session_flags.hpp"

namespace troupe::cli {

void add_model(CLI::App& command, Arguments& arguments) {
  command.add_option("MODEL", arguments.model, "A file, a folder, or owner/name[:TAG] on the hub")
      ->required()
      ->type_name("");
  add_session_flag(command, arguments.session, "shapes");
}

void add_records(CLI::App& command, Arguments& arguments) {
  command.add_option("--report", arguments.report, "Write what each worker counted, as JSON")
      ->type_name("FILE");
  command.add_option("--trace", arguments.trace, "Write a trace of all workers, for Perfetto")
      ->type_name("FILE");
}

void add_inputs(CLI::App& command, Arguments& arguments) {
  const auto has_name = [](const std::string& text) {
    return text.find('=') == std::string::npos ? text + " is not NAME=VALUE" : "";
  };
  command
      .add_option("-i,--input", arguments.inputs.assignments,
                  "A .npy or .pb file, or JSON such as 20 or [[1,2]]; may be repeated")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false)
      ->check(has_name);
  command
      .add_option("--inputs", arguments.inputs.folder, "A folder of input_0.pb, input_1.pb, ...")
      ->type_name("DIR");
}

void add_timeout(CLI::App& command, Arguments& arguments) {
  const auto set_timeout = [&arguments](double seconds) {
    // It passes the check below, which only looks for numbers that are out of range.
    if (std::isnan(seconds)) throw CLI::ValidationError("--timeout is not a number");
    arguments.timeout_seconds = seconds;
  };
  command
      .add_option_function<double>("--timeout", set_timeout, "Give the request up after this long")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber.description(""));
}

void add_resources(CLI::App& command, Arguments& arguments) {
  for (const char* name : {"threads", "cache"}) add_session_flag(command, arguments.session, name);
}

void add_where(CLI::App& command, Arguments& arguments) {
  add_remaining_session_flags(command, arguments.session);
}

}  // namespace troupe::cli
