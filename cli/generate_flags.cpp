#include "cli/generate_flags.hpp"

#include <sstream>

#include "cli/session_flags.hpp"

namespace troupe::cli {
namespace {

TokenIds parse_ids(const std::string& text) {
  TokenIds ids;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, ',');) {
    std::istringstream number(word);
    if (!(number >> ids.emplace_back()) || !(number >> std::ws).eof())
      throw CLI::ValidationError("\"" + word + "\" is not a token id");
  }
  return ids;
}

std::pair<int64_t, double> parse_bias(const std::string& text) {
  std::istringstream stream(text);
  std::pair<int64_t, double> bias;
  char sign = 0;
  if (!(stream >> bias.first >> sign >> bias.second) || sign != '=' || !(stream >> std::ws).eof())
    throw CLI::ValidationError("\"" + text + "\" is not ID=BIAS");
  return bias;
}

}  // namespace

void add_sampling(CLI::App& command, GenerateOptions& options) {
  command.add_option("--temperature", options.temperature, "Sample; 0, the default, is greedy")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option("--top-k", options.top_k, "Sample among this many of the likeliest tokens")
      ->check(CLI::Range(int64_t{0}, kMostTokens).description(""));
  command.add_option("--top-p", options.top_p, "Sample among those with this share of the chance")
      ->check(CLI::Range(0.0, 1.0).description(""));
  command.add_option("--seed", options.seed, "For sampling; 0 by default");
  command
      .add_option("--min-p", options.min_p,
                  "Leave out those below this share of the best one's chance")
      ->check(CLI::Range(0.0, 1.0).description(""));
  command.add_option("--repetition-penalty", options.repetition_penalty,
                     "Above 1, weakens tokens that came before");
  command.add_option("--presence-penalty", options.presence_penalty,
                     "Taken off each token that was made");
  command.add_option("--frequency-penalty", options.frequency_penalty,
                     "Taken off for each time that it was");
  command.add_option("--logit-bias", "Add to a token's logit; may be repeated")
      ->type_name("ID=BIAS")
      ->take_all()
      ->each([&options](const std::string& text) {
        const auto [id, bias] = parse_bias(text);
        options.logit_bias[id] = bias;
      });
}

void add_engine(CLI::App& command, Arguments& arguments) {
  GeneratorOptions& engine = arguments.generation.engine;
  command
      .add_option("--max-context", engine.max_context,
                  "A generation's most tokens, with its prompt")
      ->check(CLI::Range(int64_t{1}, kMostTokens).description(""));
  command
      .add_option("--kv-cache", engine.kv_cache,
                  "What its pages hold; by default, the weights decide")
      ->type_name("f32|f16|int8")
      ->check(CLI::IsMember({"f32", "f16", "int8"}).description(""));
  CLI::Option* draft = command
                           .add_option("--draft", arguments.generation.draft,
                                       "A small model that guesses the next tokens")
                           ->type_name("MODEL");
  command
      .add_flag_callback(
          "--no-speculation", [&engine] { engine.speculation = false; }, "Guess no tokens")
      ->excludes(draft);
}

void add_generate(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("generate", "Print a language model's new token ids");
  GenerationArguments& generation = arguments.generation;
  GenerateOptions& options = generation.options;
  command.add_option("MODEL", arguments.model, "A decoder with past_key_values.* and present.*")
      ->required()
      ->type_name("");
  command.add_option("--prompt-ids", "The prompt; if repeated, each gets a line of output")
      ->type_name("1,2,3")
      ->required()
      ->take_all()
      ->each(
          [&generation](const std::string& ids) { generation.prompts.push_back(parse_ids(ids)); });
  command.add_option("--max-tokens", options.max_tokens, "The most new tokens; 128 by default")
      ->check(CLI::Range(int64_t{0}, kMostTokens).description(""));
  command.add_option("--stop-ids", "Stop after one of these; by default, the model's config says")
      ->type_name("1,2,3")
      ->each([&options](const std::string& ids) { options.stop_ids = parse_ids(ids); });
  add_sampling(command, options);
  add_engine(command, arguments);
  command
      .add_option("--streams", generation.engine.streams,
                  "How many prompts at a time; all by default")
      ->check(CLI::Range(1, kMostThreads).description(""));
  add_where(command, arguments);
  add_records(command, arguments);
  add_timeout(command, arguments);
  command.footer(R"(Examples:
  troupe generate model.onnx --prompt-ids 1,2,3 --max-tokens 32
  troupe generate model.onnx --prompt-ids 1,2,3 --temperature 0.7 --top-p 0.9 --seed 1
  troupe generate model.onnx --prompt-ids 1,2 --prompt-ids 3,4 --local 2 --placement pipeline)");
}

}  // namespace troupe::cli
