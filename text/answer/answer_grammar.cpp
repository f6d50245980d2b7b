#include <algorithm>

#include "base/error.hpp"
#include "text/answer/answer_format.hpp"
#include "text/grammar/json_schema.hpp"

namespace troupe::core {
namespace {

// Models leave a blank line after their reasoning, and no more is allowed so that they get on.
Grammar line_breaks() {
  return Grammar::repeated(Grammar::literal("\n"), 0, 2);
}

// They are JSON in every family, since the readers of other notations take that too.
Grammar grammar_of_arguments(Json schema) {
  if (schema.is_null()) schema = {{"additionalProperties", false}};
  if (!schema.is_object() || schema.value("type", Json("object")) != "object")
    throw InputError("its parameters are not the schema of an object");
  schema["type"] = "object";
  return grammar_of_schema(schema);
}

Grammar grammar_of_call(const answer::CallSpelling& spelling, const std::string& name,
                        const Json& schema) {
  try {
    return Grammar::sequence(
        {Grammar::literal(name + std::string(spelling.after_name)), grammar_of_arguments(schema)});
  } catch (const Error& error) {
    throw error.within(fmt::format("the tool \"{}\"", name));
  }
}

}  // namespace

Grammar AnswerFormat::grammar_of_calls(const std::vector<std::string>& names,
                                       bool allows_several) const {
  if (!has_calls()) throw InputError("a call is required, but no tool is offered");
  for (const std::string& name : names)
    if (!schemas_->contains(name))
      throw InputError("the tool \"{}\" is chosen, but not offered", printable(name));

  const answer::CallSpelling& spelling = calls_->spelling;
  std::vector<Grammar> choices;
  for (const auto& [name, schema] : *schemas_)
    if (names.empty() || std::ranges::find(names, name) != names.end())
      choices.push_back(grammar_of_call(spelling, name, schema));
  const Grammar call =
      Grammar::sequence({Grammar::literal(spelling.before_name), Grammar::one_of(choices),
                         Grammar::literal(spelling.after_arguments)});

  std::vector<Grammar> parts = {grammar_of_reasoning(), Grammar::literal(spelling.before_calls),
                                call};
  if (allows_several && spelling.between_calls)
    parts.push_back(
        Grammar::repeated(Grammar::sequence({Grammar::literal(*spelling.between_calls), call}), 0));
  parts.push_back(Grammar::literal(spelling.after_calls));
  return Grammar::sequence(parts);
}

Grammar AnswerFormat::grammar_of_content(const Grammar& content) const {
  return Grammar::sequence(
      {grammar_of_reasoning(), Grammar::literal(reasoning_->before_text), content});
}

Grammar AnswerFormat::grammar_of_reasoning() const {
  if (!has_reasoning()) return Grammar::literal("");
  Grammar gap =
      reasoning_->after_end.empty() ? line_breaks() : Grammar::literal(reasoning_->after_end);
  if (thinking_ == Thinking::kClosed) return gap;
  Grammar rest = Grammar::sequence({Grammar::text_until(reasoning_->end), gap});
  if (thinking_ == Thinking::kOpened) return rest;
  return Grammar::repeated(Grammar::sequence({Grammar::literal(reasoning_->start), rest}), 0, 1);
}

}  // namespace troupe::core
