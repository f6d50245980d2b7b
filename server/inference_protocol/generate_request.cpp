#include "server/inference_protocol/generate_request.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "server/inference_protocol/json_tensor.hpp"
#include "troupe/error.hpp"

namespace troupe::server {
namespace {

// Triton's examples send "stream", which the route has already decided.
constexpr std::string_view kGenerationParameters[] = {
    "max_tokens",         "temperature", "top_k",    "top_p",   "min_p",
    "repetition_penalty", "seed",        "stop_ids", "timeout", "stream"};

// Thrown through the generator, which cancels what it was doing.
struct GenerationPause : std::exception {};

// Triton takes parameters beside the prompt too.
Json all_parameters(const JsonObject& root) {
  Json parameters = root.members();
  for (const char* name : {"id", "input_ids", "parameters"}) parameters.erase(name);
  parameters.update(root.object("parameters").members());
  if (!JsonObject(parameters, "the parameters").is_set("sequence_id"))
    parameters.erase("sequence_id");
  for (const auto& member : parameters.items())
    if (std::ranges::count(kGenerationParameters, member.key()) == 0)
      throw bad_request("the parameter \"{}\" is none of {}", member.key(),
                        fmt::join(kGenerationParameters, " "));
  return parameters;
}

}  // namespace

GenerateRequest::GenerateRequest(const HttpRequest& request, const Signature& signature,
                                 const GeneratorOptions& limits)
    : signature_(signature), max_context_(limits.max_context) {
  const JsonBody json(request.body, JsonBody::with_tensors("input_ids", 1));
  const std::optional<std::string_view> prompt = json.bulk_of(json.root());
  if (!prompt)
    throw bad_request(
        R"("input_ids" is missing; this route deals in token ids, not in text, for which there is /v1/completions)");
  id_ = json.root().text("id");
  read_prompt(*prompt);
  options_.stop_ids = limits.stop_ids;
  const Json parameters = all_parameters(json.root());
  read_parameters({parameters, "\"parameters\""});
}

void GenerateRequest::read_prompt(std::string_view text) {
  if (const int64_t length = std::ranges::count(text, ',') + 1;
      max_context_ > 0 && length >= max_context_)
    throw bad_request("a prompt of {} tokens leaves no room in the --max-context of {}", length,
                      max_context_);
  try {
    const Tensor ids = read_json_tensor(text, ElementType::kInt64);
    if (ids.shape().size() != 1) throw bad_request(R"("input_ids" must be one flat list)");
    prompt_.assign(ids.elements<int64_t>().begin(), ids.elements<int64_t>().end());
  } catch (const Error& error) {
    throw bad_request("\"input_ids\": {}", error.what());
  }
}

void GenerateRequest::read_parameters(const JsonObject& parameters) {
  asked_tokens_ = parameters.count("max_tokens");
  options_.temperature = parameters.number("temperature").value_or(options_.temperature);
  options_.top_k = parameters.count("top_k").value_or(options_.top_k);
  options_.top_p = parameters.number("top_p").value_or(options_.top_p);
  options_.min_p = parameters.number("min_p").value_or(options_.min_p);
  options_.repetition_penalty =
      parameters.number("repetition_penalty").value_or(options_.repetition_penalty);
  options_.seed = parameters.count("seed").value_or(options_.seed);
  options_.stop_ids = parameters.counts("stop_ids").value_or(*options_.stop_ids);
  timeout_ = parameters.timeout();
}

void GenerateRequest::fit_to(const Generator& generator) {
  const int64_t wanted = asked_tokens_.value_or(options_.max_tokens);
  const std::optional<int64_t> longest = generator.longest_context();
  const int64_t room = generator.max_context() - std::ssize(prompt_);
  if (!longest && room < 1)
    throw bad_request("a prompt of {} tokens leaves no room in the --max-context of {}",
                      prompt_.size(), generator.max_context());
  if (!longest && asked_tokens_ > room)
    throw bad_request("a prompt of {} tokens and {} new ones do not fit the --max-context of {}",
                      prompt_.size(), wanted, generator.max_context());
  options_.max_tokens = std::clamp<int64_t>(room, 0, wanted);
  is_cut_by_the_model_ = longest && wanted > room;
  try {
    generator.check(prompt_, options_);
  } catch (const Error& error) {
    throw bad_request("{}", error.what());
  }
}

// What was made joins the prompt. A sample follows from the seed and the position, as before.
void GenerateRequest::run(const Generator& generator, const Deadline& deadline,
                          const std::function<bool(const Token&)>& on_token) {
  TokenIds prompt = prompt_;
  prompt.insert(prompt.end(), made_.begin(), made_.end());
  GenerateOptions options = options_;
  options.max_tokens -= std::ssize(made_);
  options.timeout = deadline.time_left();
  options.stop = deadline.client_gone;
  try {
    generator.run(prompt, options, [&](const Token& token) {
      made_.push_back(token.id);
      if (!on_token(token)) throw GenerationPause();
    });
  } catch (const GenerationPause&) {
    return;
  }
}

bool GenerateRequest::has_stopped() const {
  return !made_.empty() && std::ranges::count(*options_.stop_ids, made_.back()) > 0;
}

Json GenerateRequest::answer_with(const TokenIds& tokens) const {
  Json answer = signature_.answer_to(id_);
  answer["output_ids"] = tokens;
  return answer;
}

Json GenerateRequest::last_answer_with(const TokenIds& tokens) const {
  Json answer = answer_with(tokens);
  answer["finish_reason"] = has_stopped() ? "stop" : "length";
  if (is_cut_by_the_model_ && !has_stopped())
    answer["warning"] = fmt::format("generation ended at the model's longest context of {} tokens",
                                    prompt_.size() + made_.size());
  return answer;
}

}  // namespace troupe::server
