#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "text/jinja/json.hpp"
#include "text/jinja/numbers.hpp"

namespace troupe::core::jinja {
namespace {

// Builds values from the parser's events, since the library's own documents lose either the order
// of keys or linear time, and round large integers.
class ValueBuilder final : public nlohmann::json::json_sax_t {
 public:
  const Value& result() const { return open_.front().front(); }

  bool null() override { return add(None()); }
  bool boolean(bool truth) override { return add(truth); }
  bool number_integer(int64_t number) override { return add(Integer{number}); }
  bool number_unsigned(uint64_t number) override { return add(Integer{number}); }
  bool number_float(double number, const std::string& spelling) override {
    const std::optional<Integer> whole = parse_integer(spelling);
    return add(whole ? Value(*whole) : Value(number));
  }
  bool string(std::string& text) override { return add(Text(text, Trust::kPlain)); }
  bool key(std::string& text) override { return string(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }

  bool start_array(size_t /*size*/) override { return open(); }
  bool end_array() override { return add(close()); }
  bool start_object(size_t /*size*/) override { return open(); }
  bool end_object() override {
    const Values keys_and_values = close();
    Dict dict;
    for (size_t i = 0; i < keys_and_values.size(); i += 2)
      dict.set(keys_and_values[i], keys_and_values[i + 1]);
    return add(std::move(dict));
  }

  bool parse_error(size_t /*place*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    constexpr size_t kLongestShown = 200;
    const std::string_view message = error.what();
    throw InputError("it is not JSON: {}", message.substr(message.find("] ") + 2, kLongestShown));
  }

 private:
  bool add(Value value) {
    open_.back().push_back(std::move(value));
    return true;
  }

  bool open() {
    if (open_.size() > Value::kMostDepth)
      throw LimitError("it nests more than {} deep", Value::kMostDepth);
    open_.emplace_back();
    return true;
  }

  Values close() {
    Values elements = std::move(open_.back());
    open_.pop_back();
    return elements;
  }

  // The elements so far of each array or object that has begun, under one that takes the result.
  std::vector<Values> open_{1};
};

}  // namespace

Value from_json(std::string_view json) {
  ValueBuilder builder;
  nlohmann::json::sax_parse(json, static_cast<nlohmann::json::json_sax_t*>(&builder));
  return builder.result();
}

}  // namespace troupe::core::jinja
