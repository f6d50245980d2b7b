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

template <class T>
CLI::Option* add_setting(CLI::App& command, GenerationArguments& generation,
                         const std::string& flag, T GenerateOptions::* field,
                         const std::string& help) {
  const auto note = [&generation, field](const T& value) {
    generation.changes.emplace_back(
        [field, value](GenerateOptions& options) { options.*field = value; });
  };
  return command.add_option_function<T>(flag, note, help);
}

void add_sampling(CLI::App& command, GenerationArguments& generation) {
  using Options = GenerateOptions;
  const auto add = [&](const std::string& flag, auto field, const std::string& help) {
    return add_setting(command, generation, flag, field, help);
  };
  const CLI::Validator is_share = CLI::Range(0.0, 1.0).description("");
  add("--temperature", &Options::temperature, "Divide the logits, and sample; 0 is greedy")
      ->check(CLI::NonNegativeNumber.description(""));
  add("--top-k", &Options::top_k, "Sample among this many of the likeliest tokens")
      ->check(CLI::Range(int64_t{0}, kMostTokens).description(""));
  add("--top-p", &Options::top_p, "Sample among those with this share of the chance")
      ->check(is_share);
  add("--min-p", &Options::min_p, "Leave out those below this share of the best one's chance")
      ->check(is_share);
  add("--seed", &Options::seed, "Makes sampling repeatable");
  add("--repetition-penalty", &Options::repetition_penalty,
      "Above 1, weakens tokens that came before");
  add("--presence-penalty", &Options::presence_penalty, "Taken off each token that was made");
  add("--frequency-penalty", &Options::frequency_penalty, "Taken off for each time that it was");
  command.add_option("--logit-bias", "Add to a token's logit; may be repeated")
      ->type_name("ID=BIAS")
      ->take_all()
      ->each([&generation](const std::string& text) {
        generation.changes.emplace_back([bias = parse_bias(text)](Options& options) {
          options.logit_bias[bias.first] = bias.second;
        });
      });
  command.add_option("--stop-ids", "Stop after one of these; by default, the model's config says")
      ->type_name("1,2,3")
      ->each([&generation](const std::string& text) {
        generation.changes.emplace_back(
            [ids = parse_ids(text)](Options& options) { options.stop_ids = ids; });
      });
}

void add_max_tokens(CLI::App& command, GenerationArguments& generation, const std::string& help) {
  command.add_option("--max-tokens", generation.max_tokens, help)
      ->check(CLI::Range(int64_t{0}, kMostTokens).description(""));
}

}  // namespace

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
  CLI::App& command = *app.add_subcommand("generate", "Continue a text, or a list of token ids");
  GenerationArguments& generation = arguments.generation;
  add_model(command, arguments);
  CLI::App& prompt =
      *command.add_option_group("the prompt", "If repeated, each gets a line of output");
  prompt.require_option(1);
  prompt.add_option("--prompt", "Text in, and text out")
      ->type_name("TEXT")
      ->take_all()
      ->each([&generation](const std::string& text) { generation.texts.push_back(text); });
  prompt.add_option("--prompt-ids", "Ids in, and ids out")
      ->type_name("1,2,3")
      ->take_all()
      ->each(
          [&generation](const std::string& ids) { generation.prompts.push_back(parse_ids(ids)); });
  add_max_tokens(command, generation, "The most new tokens; 128 by default");
  add_sampling(command, generation);
  add_engine(command, arguments);
  command
      .add_option("--streams", generation.engine.streams,
                  "How many prompts at a time; all by default")
      ->check(CLI::Range(1, kMostThreads).description(""));
  add_where(command, arguments);
  add_records(command, arguments);
  add_timeout(command, arguments);
  command.footer(R"(Examples:
  troupe generate model.gguf --prompt "Once upon a time" --max-tokens 32
  troupe generate model.onnx --prompt-ids 1,2,3 --temperature 0.7 --top-p 0.9 --seed 1
  troupe generate model.onnx --prompt-ids 1,2 --prompt-ids 3,4 --local 2 --placement pipeline)");
}

void add_chat(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("chat", "Talk with a language model, a line a message");
  GenerationArguments& generation = arguments.generation;
  add_model(command, arguments);
  command
      .add_option_function<std::string>(
          "--prompt", [&generation](const std::string& text) { generation.texts = {text}; },
          "Answer this one message, and end")
      ->type_name("TEXT");
  command.add_option("--system", generation.system, "The system message")->type_name("TEXT");
  add_max_tokens(command, generation, "The longest reply; by default, what fits");
  add_sampling(command, generation);
  command.add_flag("--no-generation-config", generation.ignores_generation_config,
                   "Be greedy unless a flag says otherwise, whatever the model's files ask for");
  add_engine(command, arguments);
  add_where(command, arguments);
  add_records(command, arguments);
  command.footer(R"(At a terminal, Ctrl-C ends a reply and Ctrl-D the chat. Examples:
  troupe chat HuggingFaceTB/SmolLM2-135M-Instruct
  troupe chat model.gguf --prompt "Why is the sky blue?" --cluster cluster.toml)");
}

}  // namespace troupe::cli
