#include "server/chat/text_request.hpp"

#include "base/parse_number.hpp"
#include "base/random_id.hpp"
#include "troupe/error.hpp"

namespace troupe::server {
namespace {

std::vector<std::string> stop_strings_in(const JsonObject& body) {
  constexpr size_t kMostStops = 64;
  constexpr size_t kLongestStop = 1024;
  const Json* given = body.find("stop");
  if (given == nullptr) return {};
  std::vector<std::string> stops;
  // Iterating over a string visits it once.
  for (const Json& stop : *given) {
    if (!stop.is_string() || given->is_object() || given->size() > kMostStops ||
        stop.get_ref<const std::string&>().size() > kLongestStop)
      throw bad_request("\"stop\" must be at most {} strings of at most {} bytes", kMostStops,
                        kLongestStop)
          .about("stop");
    if (!stop.get_ref<const std::string&>().empty()) stops.push_back(stop);
  }
  return stops;
}

uint64_t seed_in(const JsonObject& body) {
  const Json* seed = body.find("seed");
  if (seed == nullptr) return core::random_id();
  if (!seed->is_number_integer())
    throw bad_request("\"seed\" must be a whole number").about("seed");
  return seed->get<uint64_t>();
}

void add_biases(const JsonObject& biases, std::map<int64_t, double>& by_id) {
  for (const auto& member : biases.members().items()) {
    const std::optional<int64_t> id = core::parse_number<int64_t>(member.key());
    if (!id || !member.value().is_number())
      throw bad_request("\"logit_bias\" must give a number for each token id").about("logit_bias");
    by_id[*id] = member.value();
  }
}

GenerateOptions options_in(const JsonObject& body, GenerateOptions options) {
  const std::pair<const char*, double*> numbers[] = {
      {"temperature", &options.temperature},
      {"top_p", &options.top_p},
      {"min_p", &options.min_p},
      {"presence_penalty", &options.presence_penalty},
      {"frequency_penalty", &options.frequency_penalty},
      {"repetition_penalty", &options.repetition_penalty}};
  for (const auto& [name, number] : numbers) *number = body.number(name).value_or(*number);
  // Clients of other servers send -1 for no limit.
  options.top_k = body.number("top_k") == -1 ? 0 : body.count("top_k").value_or(options.top_k);
  if (options.top_p == 0) {
    options.top_p = 1;
    options.top_k = 1;
  }
  options.seed = seed_in(body);
  add_biases(body.object("logit_bias"), options.logit_bias);
  if (body.flag("ignore_eos").value_or(false)) options.stop_ids = TokenIds();
  return options;
}

}  // namespace

TextRequest::TextRequest(const JsonObject& body, const LanguageModel& model)
    : model(model),
      streams(body.flag("stream").value_or(false)),
      choices_per_prompt(body.count("n").value_or(1)),
      options(options_in(body, model.usual_options())),
      max_tokens(body.count("max_tokens")),
      stop_strings(stop_strings_in(body)) {
  if (choices_per_prompt < 1 || choices_per_prompt > kMostChoices)
    throw bad_request("\"n\" must be from 1 to {}", kMostChoices).about("n");
  if (!stop_strings.empty()) model.tokenizer();
}

GenerateOptions TextRequest::options_for(size_t choice, int64_t context) const {
  // So that the choices of neighbouring seeds differ too.
  constexpr uint64_t kSeedStride = 0x9E3779B97F4A7C15;
  GenerateOptions own = options;
  own.seed += choice % choices_per_prompt * kSeedStride;
  const int64_t room = std::max<int64_t>(context - std::ssize(prompt_of(choice)), 0);
  own.max_tokens = std::min(max_tokens.value_or(room), room);
  return own;
}

void TextRequest::check(const Generator& generator) const {
  const int64_t context = generator.max_context();
  for (size_t choice = 0; choice < choice_count(); choice += choices_per_prompt) {
    const int64_t length = std::ssize(prompt_of(choice));
    const int64_t needed = must_fit_max_tokens ? max_tokens.value_or(1) : 1;
    if (needed > context - length)
      throw bad_request(
          "the model's maximum context length is {} tokens, but the prompt has {} and the answer "
          "needs {} more",
          context, length, needed)
          .about(continues_prompt ? "prompt" : "messages", "context_length_exceeded");
    try {
      generator.check(prompt_of(choice), options_for(choice, context));
    } catch (const Error& error) {
      throw bad_request("{}", error.what());
    }
  }
}

}  // namespace troupe::server
