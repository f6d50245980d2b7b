#include "cli/flags.hpp"

#include <cmath>
#include <regex>

#include <CLI/CLI.hpp>

namespace troupe::cli {
namespace {

CLI::Validator matching(const char* pattern, const std::string& form) {
  return {[regex = std::regex(pattern), form](const std::string& text) {
            // The standard library matches by recursion, which a long text would overflow.
            constexpr size_t kLongest = 256;
            return text.size() <= kLongest && std::regex_match(text, regex)
                       ? ""
                       : text + " is not " + form;
          },
          form};
}

}  // namespace

void add_model(CLI::App& command, Arguments& arguments) {
  command.add_option("MODEL", arguments.model, "An .onnx file, or ONNX's text syntax in .onnxtxt")
      ->required()
      ->type_name("");
  const auto add_shape = [&arguments](const std::string& text) {
    const size_t equals = text.rfind('=');
    const std::string sizes = text.substr(equals + 1);
    if (equals == std::string::npos ||
        !matching(R"((\d{1,15}(x\d{1,15})*)?)", "sizes")(sizes).empty())
      throw CLI::ValidationError(text + " is not like NAME=1x128");
    Shape& shape = arguments.session.shapes[text.substr(0, equals)] = {};
    std::istringstream stream(sizes);
    for (std::string size; std::getline(stream, size, 'x');) shape.push_back(std::stoll(size));
  };
  command.add_option("--shape", "An input's sizes, to plan or inspect for; may be repeated")
      ->type_name("NAME=1x128")
      ->take_all()
      ->each(add_shape);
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
  command.add_option("--threads", arguments.session.threads, "Compute threads in each process")
      ->check(CLI::Range(1, kMostThreads).description(""));
  command
      .add_option("--cache", arguments.session.cache,
                  "The weight cache; ~/.cache/troupe by default")
      ->type_name("DIR");
}

void add_where(CLI::App& command, Arguments& arguments) {
  constexpr int kMostLocalWorkers = 256;
  SessionOptions& session = arguments.session;
  CLI::Option* local =
      command.add_option("--local", session.local, "Start this many workers on this machine")
          ->check(CLI::Range(1, kMostLocalWorkers).description(""));
  CLI::Option* workers =
      command.add_option("--workers", session.workers, "Use these running workers")
          ->type_name("HOST:PORT,...")
          ->delimiter(',')
          ->allow_extra_args(false)
          ->excludes(local);
  command.add_option("--cluster", session.cluster, "Use the workers of this cluster file")
      ->type_name("FILE")
      ->excludes(local)
      ->excludes(workers);
  command.add_option("--key", session.key, "The workers' key; - reads it from standard input")
      ->type_name("FILE");
  command.add_option("--goal", session.goal, "What auto placement is for; latency by default")
      ->check(CLI::IsMember({"latency", "throughput"}));
  const auto add_pin = [&session](const std::string& text) {
    const size_t equals = text.rfind('=');
    if (equals == std::string::npos) throw CLI::ValidationError(text + " is not NODES=WORKER");
    session.pins.emplace_back(text.substr(0, equals), text.substr(equals + 1));
  };
  command
      .add_option("--pin", "Run the nodes of this name or pattern on that worker; may be repeated")
      ->type_name("NODES=WORKER")
      ->take_all()
      ->each(add_pin);
  command.add_option("--placement", session.placement, "How to cut the model; auto by default")
      ->type_name("")
      ->check(
          matching(R"(auto|pipeline|tensor|random:\d{1,19})", "auto|pipeline|tensor|random:SEED"));
  command.add_option("--weights", session.weights, "Compress the constant matrices at load")
      ->check(CLI::IsMember({"bf16", "int8"}));
  command.add_flag_callback(
      "--no-rewrites", [&session] { session.rewrites = false; },
      "Neither fuse operators nor inline calls");
  add_resources(command, arguments);
}

}  // namespace troupe::cli
