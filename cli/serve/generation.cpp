#include "cli/serve/generation.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cli/json_tensor.hpp"
#include "troupe/error.hpp"

namespace troupe::cli {
namespace {

// Triton's examples send "stream", which the route has already decided.
constexpr std::string_view kGenerationParameters[] = {
    "max_tokens", "temperature", "top_k", "top_p", "seed", "stop_ids", "timeout", "stream"};

// Triton takes parameters beside the prompt too.
Json all_parameters(const JsonObject& root) {
  Json parameters = root.members();
  for (const char* name : {"id", "input_ids", "parameters"}) parameters.erase(name);
  parameters.update(root.parameters().members());
  for (const auto& member : parameters.items())
    if (std::ranges::count(kGenerationParameters, member.key()) == 0)
      throw bad_request("the parameter \"{}\" is none of {}", member.key(),
                        fmt::join(kGenerationParameters, " "));
  return parameters;
}

}  // namespace

Generation::Generation(const HttpRequest& request, const Signature& signature,
                       const GeneratorOptions& limits)
    : signature_(signature) {
  const std::string body = request.read_body();
  const JsonBody json(body, "input_ids", 1);
  const std::optional<std::string_view> prompt = json.bulk_of(json.root());
  if (!prompt)
    throw bad_request(R"("input_ids" is missing; the server deals in token ids, not in text)");
  id_ = json.root().text("id");
  read_prompt(*prompt, limits.max_context);

  const int64_t room = limits.max_context - std::ssize(prompt_);
  options_.max_tokens = std::min(options_.max_tokens, room);
  options_.stop_ids = limits.stop_ids;
  const Json parameters = all_parameters(json.root());
  read_parameters({parameters, "\"parameters\""});
  if (options_.max_tokens > room)
    throw bad_request("a prompt of {} tokens and {} new ones do not fit the --max-context of {}",
                      prompt_.size(), options_.max_tokens, limits.max_context);
}

void Generation::read_prompt(std::string_view text, int64_t max_context) {
  if (std::ranges::count(text, ',') + 1 >= max_context)
    throw bad_request("the prompt leaves no room in the --max-context of {}", max_context);
  try {
    const Tensor ids = read_json_tensor(text, ElementType::kInt64);
    if (ids.shape().size() != 1) throw bad_request(R"("input_ids" must be one flat list)");
    prompt_.assign(ids.elements<int64_t>().begin(), ids.elements<int64_t>().end());
  } catch (const Error& error) {
    throw bad_request("\"input_ids\": {}", error.what());
  }
}

void Generation::read_parameters(const JsonObject& parameters) {
  options_.max_tokens = parameters.count("max_tokens").value_or(options_.max_tokens);
  options_.temperature = parameters.number("temperature").value_or(options_.temperature);
  options_.top_k = parameters.count("top_k").value_or(options_.top_k);
  options_.top_p = parameters.number("top_p").value_or(options_.top_p);
  options_.seed = parameters.count("seed").value_or(options_.seed);
  options_.stop_ids = parameters.counts("stop_ids").value_or(*options_.stop_ids);
  timeout_ = parameters.timeout();
}

void Generation::check(const Generator& generator) const {
  GenerateOptions nothing = options_;
  nothing.max_tokens = 0;
  generator.generate(prompt_, nothing);
}

TokenIds Generation::run(const Generator& generator, const Deadline& deadline,
                         std::function<void(int64_t)> on_token) const {
  GenerateOptions options = options_;
  options.timeout = deadline.time_left();
  options.stop = deadline.client_gone;
  return generator.generate(prompt_, options, std::move(on_token));
}

Json Generation::answer_with(const TokenIds& tokens) const {
  Json answer = signature_.answer_to(id_);
  answer["output_ids"] = tokens;
  return answer;
}

Json Generation::last_answer_with(const TokenIds& tokens, const TokenIds& all) const {
  const bool has_stopped = !all.empty() && std::ranges::count(*options_.stop_ids, all.back()) > 0;
  Json answer = answer_with(tokens);
  answer["finish_reason"] = has_stopped ? "stop" : "length";
  return answer;
}

}  // namespace troupe::cli
