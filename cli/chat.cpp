#include <clocale>
#include <csignal>
#include <iostream>

#include <editline/readline.h>
#include <termios.h>
#include <unistd.h>

#include "base/random_id.hpp"
#include "base/strings.hpp"
#include "cli/commands.hpp"
#include "cli/conversation.hpp"
#include "cli/interrupts.hpp"
#include "cli/protected_files.hpp"
#include "cli/spoken_text.hpp"

namespace troupe::cli {
namespace {

constexpr int kEndedByInterrupt = 128 + SIGINT;

// With editing and a history. The terminal's own editing would cut a long line short.
std::optional<std::string> typed_line(const std::stop_token& interrupt) {
  termios settings{};
  tcgetattr(STDIN_FILENO, &settings);
  const std::stop_callback on_interrupt(interrupt, [&] {
    tcsetattr(STDIN_FILENO, TCSANOW, &settings);
    force_exit(kEndedByInterrupt, "");
  });
  const std::unique_ptr<char, decltype(&std::free)> line(readline("> "), &std::free);
  if (!line) return std::nullopt;
  add_history(line.get());
  return line.get();
}

std::optional<std::string> piped_line() {
  std::string line;
  if (!std::getline(std::cin, line)) return std::nullopt;
  if (line.ends_with('\r')) line.pop_back();
  return std::string(core::without_byte_order_mark(line));
}

GenerateOptions chat_options(const Arguments& arguments) {
  const GenerationArguments& generation = arguments.generation;
  GenerateOptions usual;
  try {
    if (!generation.ignores_generation_config) usual = read_sampling(arguments.model);
  } catch (const Error& error) {
    throw std::runtime_error(error.what() +
                             std::string("\n  hint: --no-generation-config passes over it"));
  }
  usual.seed = core::random_id();
  GenerateOptions options = generation.applied_to(usual);
  if (!options.stop_ids) options.stop_ids = read_stop_ids(arguments.model);
  return options;
}

void talk(Conversation& conversation, const Generator& generator, GenerateOptions options,
          const GenerationArguments& generation, const std::stop_token& interrupt) {
  const auto answer = [&](const std::string& question, std::stop_token stop) {
    options.stop = std::move(stop);
    if (question.find_first_not_of(" \t") == std::string::npos && generation.texts.empty()) return;
    conversation.answer(question, generator, options, generation.max_tokens);
    write_output("\n");
  };
  if (!generation.texts.empty()) return answer(generation.texts.front(), interrupt);
  if (isatty(STDIN_FILENO) == 0) {
    while (const std::optional<std::string> line = piped_line()) answer(*line, interrupt);
    return;
  }

  while (const std::optional<std::string> line = typed_line(interrupt)) {
    const CaughtInterrupt ends_reply(interrupt);
    try {
      answer(*line, ends_reply.token());
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kCancelled || interrupt.stop_requested()) throw;
      write_output("\n");
    }
  }
  write_output("\n");
}

}  // namespace

void chat(const Arguments& arguments, const std::stop_token& interrupt) {
  // The line editor takes the terminal's encoding from this.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  Conversation conversation(arguments.model, arguments.generation.system);
  const GenerateOptions options = chat_options(arguments);
  const Model model = Model::load(arguments.model);
  ProtectedFiles::check(arguments, model);
  GeneratorOptions engine = engine_options(arguments);
  engine.streams = 1;
  const Generator generator(model, session_options(arguments), engine);
  with_records(arguments, generator,
               [&] { talk(conversation, generator, options, arguments.generation, interrupt); });
}

}  // namespace troupe::cli
