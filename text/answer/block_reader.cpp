#include "text/answer/block_reader.hpp"

#include <optional>
#include <utility>

#include "text/answer/parameter_types.hpp"

namespace troupe::core::answer {
namespace {

const Pattern& before_object() {
  static const Pattern kPattern(R"((?=\{))");
  return kPattern;
}

// Some models put the arguments into a string, as OpenAI's API does.
std::optional<std::string> arguments_in(const Json& call) {
  const Json& arguments = member_of(call, call.contains("arguments") ? "arguments" : "parameters");
  if (arguments.is_null()) return std::nullopt;
  return arguments.is_string() ? arguments.get<std::string>() : to_line(arguments);
}

}  // namespace

BlockReader::BlockReader(AnswerFormat format, const std::vector<std::string>& stop_strings)
    : format_(std::move(format)), writer_(stop_strings, format_.has_calls()) {
  if (!format_.has_reasoning() && !format_.has_calls()) place_ = Place::kText;
  if (format_.thinking_ == AnswerFormat::Thinking::kOpened) place_ = Place::kReasoning;
  if (format_.thinking_ == AnswerFormat::Thinking::kClosed) place_ = Place::kBetweenBlocks;
}

std::vector<AnswerPiece> BlockReader::read(std::string_view text) {
  if (stops().found()) return {};
  unread_.append(text);
  advance();
  return writer_.take_pieces();
}

std::vector<AnswerPiece> BlockReader::finish() {
  // A head that is still undecided was right as far as it came, so the call was cut off.
  if (place_ != Place::kCallHead || may_be_text()) {
    unread_.close();
    advance();
    if (place_ == Place::kStart || may_be_text()) fall_back_to_text();
  }
  if (place_ == Place::kText)
    writer_.end_in_text();
  else
    writer_.end_block();
  return writer_.take_pieces();
}

void BlockReader::advance() {
  while (unread_.is_ready() && !stops().found()) {
    switch (place_) {
      case Place::kStart:
      case Place::kBetweenBlocks:
      case Place::kAfterCall:
        step_between_blocks();
        break;
      case Place::kText:
        step_in_text();
        break;
      case Place::kReasoning:
        step_in_reasoning();
        break;
      case Place::kCallHead:
        step_in_call_head();
        break;
      case Place::kCallObject:
        step_in_call_object();
        break;
      case Place::kCallArguments:
        step_in_call_arguments();
        break;
    }
  }
}

void BlockReader::step_between_blocks() {
  static const Pattern kWhiteSpace(R"(\s)");
  const CallSyntax& calls = *format_.calls_;

  if (const auto space = unread_.take(kWhiteSpace)) {
    if (place_ == Place::kStart) doubtful_ += space->text;
    return;
  }
  if (place_ == Place::kAfterCall) {
    if (unread_.take(calls.closing)) return;
    if (calls.is_an_object && try_opening(before_object(), /*is_bare=*/true)) return;
  }
  if (try_opening(calls.opening, /*is_bare=*/false)) return;
  if (try_opening(calls.bare_opening, /*is_bare=*/true)) return;
  if (unread_.take(format_.reasoning_->opening)) return end_block(Place::kReasoning);
  if (unread_.take(format_.reasoning_->text_boundary)) return end_block(Place::kBetweenBlocks);
  if (unread_.is_ready()) fall_back_to_text();
}

void BlockReader::step_in_text() {
  if (try_opening(format_.calls_->opening, /*is_bare=*/false)) return;
  if (unread_.take(format_.reasoning_->text_boundary)) return end_block(Place::kBetweenBlocks);
  writer_.write_text(unread_.take_character());
}

void BlockReader::step_in_reasoning() {
  if (unread_.take(format_.reasoning_->closing)) return end_block(Place::kBetweenBlocks);
  writer_.write_reasoning(unread_.take_character());
}

void BlockReader::step_in_call_head() {
  const CallSyntax& calls = *format_.calls_;
  if (const auto head = unread_.take(calls.head)) {
    static const Json kNoSchema;
    const auto tool = format_.schemas_->find(head->group);
    arguments_reader_ = calls.arguments(tool == format_.schemas_->end() ? kNoSchema : tool->second);
    begin_call(head->group);
  } else if (calls.is_an_object && unread_.take(before_object())) {
    arguments_reader_ = json_arguments(nullptr);
    place_ = Place::kCallObject;
  } else if (unread_.is_ready()) {
    fall_back_to_text();
  }
}

void BlockReader::step_in_call_object() {
  const std::string_view before = unread_.rest();
  json_ += arguments_reader_->step(unread_);
  doubtful_ += before.substr(0, before.size() - unread_.rest().size());
  if (!arguments_reader_->is_over()) return;

  const Json call = Json::parse(json_, nullptr, /*allow_exceptions=*/false);
  if (!member_of(call, "name").is_string()) return fall_back_to_text();
  const auto& name = call["name"].get_ref<const std::string&>();
  const std::optional<std::string> arguments = arguments_in(call);
  if (name.empty() || (!arguments && !format_.schemas_->contains(name))) return fall_back_to_text();
  begin_call(name);
  json_ = arguments.value_or("{}");
  writer_.write_arguments(json_);
  end_call();
}

void BlockReader::step_in_call_arguments() {
  const std::string json = arguments_reader_->step(unread_);
  writer_.write_arguments(json);
  json_ += json;
  if (arguments_reader_->is_over()) end_call();
}

bool BlockReader::try_opening(const Pattern& opening, bool is_bare) {
  const auto match = unread_.take(opening);
  if (!match) return false;
  doubtful_ += match->text;
  is_opening_bare_ = is_bare;
  json_.clear();
  place_ = Place::kCallHead;
  return true;
}

void BlockReader::begin_call(std::string_view name) {
  end_block(Place::kCallArguments);
  writer_.begin_call(name);
}

void BlockReader::end_call() {
  if (!json_.starts_with('{') || !Json::accept(json_)) has_malformed_call_ = true;
  end_block(Place::kAfterCall);
}

void BlockReader::end_block(Place next) {
  writer_.end_block();
  doubtful_.clear();
  place_ = next;
}

void BlockReader::fall_back_to_text() {
  writer_.write_text(std::exchange(doubtful_, ""));
  place_ = Place::kText;
}

// An object without a marker before it is as likely an answer in JSON.
bool BlockReader::may_be_text() const {
  const bool is_unnamed = place_ == Place::kCallHead || place_ == Place::kCallObject;
  return is_unnamed && is_opening_bare_ && format_.calls_->is_an_object;
}

}  // namespace troupe::core::answer
