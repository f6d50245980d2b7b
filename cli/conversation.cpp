#include "cli/conversation.hpp"

#include "base/error.hpp"
#include "cli/spoken_text.hpp"

namespace troupe::cli {
namespace {

core::Json chat_message(std::string_view role, const std::string& content) {
  return {{"role", role}, {"content", content}};
}

}  // namespace

Conversation::Conversation(const std::filesystem::path& model,
                           const std::optional<std::string>& system)
    : tokenizer_(Tokenizer::load(model)), template_(ChatTemplate::load(model, tokenizer_)) {
  if (system) messages_.push_back(chat_message("system", *system));
  opening_ = std::ssize(messages_);
}

void Conversation::answer(const std::string& question, const Generator& generator,
                          GenerateOptions options, std::optional<int64_t> max_tokens) {
  constexpr int64_t kRepliesInAContext = 4;
  const int64_t context = generator.max_context();
  core::Json messages = messages_;
  messages.push_back(chat_message("user", question));
  TokenIds prompt = prompt_for(messages);
  while (context - std::ssize(prompt) < max_tokens.value_or(context / kRepliesInAContext) &&
         std::ssize(messages) > opening_ + 1) {
    messages.erase(messages.begin() + opening_, messages.begin() + opening_ + 2);
    prompt = prompt_for(messages);
  }

  // At the model's own limit, the generator ends the reply or refuses it, and says why.
  options.max_tokens = max_tokens.value_or(context);
  if (!generator.longest_context()) {
    if (std::ssize(prompt) >= context)
      throw core::LimitError("a prompt of {} tokens fills --max-context {}", prompt.size(),
                             context);
    options.max_tokens = std::min(options.max_tokens, context - std::ssize(prompt));
  }

  messages_ = std::move(messages);
  messages_.push_back(chat_message("assistant", ""));
  const auto say =
      [&reply = messages_.back()["content"].get_ref<std::string&>()](const std::string& piece) {
        reply += piece;
        write_output(piece);
      };
  SpokenText text(tokenizer_, options.stop_ids.value_or(TokenIds()));
  generator.generate(prompt, options, [&](int64_t id) { say(text.push(id)); });
  say(text.finish());
}

TokenIds Conversation::prompt_for(const core::Json& messages) const {
  std::string request;
  try {
    request = core::Json{{"messages", messages}}.dump();
  } catch (const core::Json::type_error&) {
    throw core::InputError("the message is not UTF-8");
  }
  return tokenizer_.encode(template_.render(request), {.add_special_tokens = false});
}

}  // namespace troupe::cli
