// The troupe command's flags and help.

#include <CLI/CLI.hpp>

#include "base/complaints.hpp"
#include "cli/commands.hpp"
#include "cli/generate_flags.hpp"
#include "cli/interrupts.hpp"
#include "cli/launch.hpp"
#include "cli/perform.hpp"
#include "cli/serve_flags.hpp"

namespace troupe::cli {
namespace {

void add_run(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("run", "Run a model once");
  add_model(command, arguments);
  add_inputs(command, arguments);
  add_records(command, arguments);
  add_where(command, arguments);
  command
      .add_option("--outputs", arguments.outputs, "Write the outputs here, instead of a summary")
      ->type_name("DIR");
  command.add_option("--format", arguments.output_format, "Of the output files; npy by default")
      ->check(CLI::IsMember({"npy", "pb"}));
  add_timeout(command, arguments);
  command.footer(R"(Examples:
  troupe run fibonacci.onnxtxt -i n=20
  troupe run model.onnx -i input_ids=ids.npy --outputs results
  troupe run model.onnx --inputs test_data_set_0 --local 2 --placement pipeline)");
}

void add_bench(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("bench", "Time a model's load and requests");
  add_model(command, arguments);
  add_inputs(command, arguments);
  add_records(command, arguments);
  add_where(command, arguments);
  command.add_option("--requests", arguments.requests, "How many to time; 100 by default")
      ->check(CLI::Range(1, 100'000'000).description(""));
  command.add_option("--concurrency", arguments.concurrency, "How many at a time; 1 by default")
      ->check(CLI::Range(1, kMostThreads).description(""));
  command
      .add_option("--expect", arguments.expected, "Check each answer against output_0.pb, ... here")
      ->type_name("DIR");
  command.add_flag("--json", arguments.json, "Print JSON");
  command.footer(R"(Examples:
  troupe bench model.onnx -i x=x.npy --threads 1
  troupe bench model.onnx -i x=x.npy --local 2 --placement pipeline --concurrency 4 --json)");
}

void add_tokenize(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("tokenize", "Print the token ids of a text or a chat");
  TokenizeArguments& tokenizing = arguments.tokenizing;
  command.add_option("MODEL", arguments.model, "A folder, a GGUF file or a name on the hub")
      ->required()
      ->type_name("");
  CLI::App& input = *command.add_option_group("Input")->require_option(1);
  input.add_option("--text-file", tokenizing.text_file, "The text, byte for byte, in UTF-8")
      ->type_name("FILE");
  input.add_option("--chat-file", tokenizing.chat_file, "A chat request's JSON, for its prompt")
      ->type_name("FILE");
  command.add_flag("--no-special", tokenizing.adds_no_special,
                   "Add no begin or end token to a text");
  command.footer("Example:\n  troupe tokenize model.gguf --text-file prompt.txt");
}

void add_descriptions(CLI::App& app, Arguments& arguments) {
  CLI::App& plan = *app.add_subcommand("plan", "Show each worker's actors, without starting any");
  add_model(plan, arguments);
  add_where(plan, arguments);
  plan.add_flag("--generate", arguments.generation.plans_generation,
                "Show an exported decoder as it generates, not as it runs once");
  add_engine(plan, arguments);
  CLI::Option* json = plan.add_flag("--json", arguments.json, "Print JSON");
  plan.add_flag("--dot", arguments.dot, "Print a drawing for Graphviz")->excludes(json);
  plan.footer("Example:\n  troupe plan model.onnx --local 3 --placement pipeline --shape x=1x128");

  CLI::App& inspect = *app.add_subcommand("inspect", "Show a model's types, operators and costs");
  add_model(inspect, arguments);
  inspect.add_flag("--json", arguments.json, "Print JSON");
  inspect.footer("Example:\n  troupe inspect model.onnx --shape input_ids=1x128");

  app.add_subcommand("operators", "List the supported operators");
}

void add_worker(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("worker", "Serve launchers until stopped");
  command
      .add_option("--listen", arguments.listen,
                  "Port 0 picks a free one; :PORT is on every interface")
      ->type_name("HOST:PORT")
      ->required();
  add_resources(command, arguments);
  command.add_option("--memory", arguments.memory_bytes, "The most that it may use, such as 512M")
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(false).description(""));
  command
      .add_option("--share", arguments.share,
                  "Be the I-th of N workers that divide this machine's NUMA nodes and cores")
      ->type_name("I/N")
      ->delimiter('/')
      ->check(CLI::Range(1, kMostThreads).description(""));
  CLI::Option* key = command
                         .add_option("--key", arguments.session.key,
                                     "Admit only this key; - reads it from standard input")
                         ->type_name("FILE");
  command.add_flag("--insecure", arguments.insecure, "Admit anyone, without a key")->excludes(key);
  command
      .add_option("--models", arguments.model_places,
                  "A folder, file or name on the hub to take weights from; may be repeated")
      ->type_name("PLACE");
  command
      .add_option("--drain-timeout", arguments.drain_seconds,
                  "How long it goes on serving once it is told to stop; 60 by default")
      ->type_name("SECONDS");
  // These are for a launcher that starts the worker, and help does not show them.
  command.add_flag("--ask-for-key", arguments.asks_for_key)->group("");
  command.add_option("--private-socket", arguments.private_socket)->group("");
  command.add_option("--node", arguments.node)->group("");
  command.add_flag("--name-siblings", arguments.names_siblings)->group("");
  command.add_flag("--until-input-ends", arguments.until_input_ends,
                   "Exit when standard input closes");
  command.footer(R"(Example:
  troupe keygen cluster.key
  troupe worker --listen 127.0.0.1:7070 --key cluster.key &
  troupe run model.onnx -i x=x.npy --workers 127.0.0.1:7070 --key cluster.key)");

  CLI::App& keygen = *app.add_subcommand("keygen", "Make a cluster's key");
  keygen.add_option("FILE", arguments.session.key, "A new file, readable only by you")
      ->required()
      ->type_name("");
  keygen.footer("Example:\n  troupe keygen cluster.key");
}

int parse_and_perform(int count, char** words) {
  Arguments arguments;
  CLI::App app("Runs models, with their branches, loops and recursion, on one machine or many.",
               "troupe");
  app.set_version_flag("--version", "troupe " TROUPE_VERSION);
  app.require_subcommand(1);
  add_run(app, arguments);
  add_bench(app, arguments);
  add_chat(app, arguments);
  add_generate(app, arguments);
  add_tokenize(app, arguments);
  server::ServeOptions serving;
  add_serve(app, arguments, serving);
  add_descriptions(app, arguments);
  add_worker(app, arguments);
  LaunchArguments launching;
  add_launch(app, launching);
  app.footer(R"(Examples:
  troupe chat HuggingFaceTB/SmolLM2-135M-Instruct
  troupe inspect model.onnx
  troupe run model.onnx -i x=x.npy --local 2
  troupe run --help)");
  try {
    app.parse(take_launched_command(count, words, launching), words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (app.got_subcommand("launch")) {
    // A server limits its own drain, and needs its workers until the end.
    const std::chrono::years drain(launching.serves() ? 1 : 0);
    return launch(launching,
                  watch_for_interrupts(launching.keeps_cluster_up() ? 0 : kFailed, drain));
  }
  perform(app.get_subcommands().front()->get_name(), arguments, serving);
  return 0;
}

}  // namespace
}  // namespace troupe::cli

int main(int count, char** words) {
  try {
    return troupe::cli::parse_and_perform(count, words);
  } catch (const std::exception& error) {
    troupe::core::print_error(error.what());
    return troupe::cli::kFailed;
  }
}
