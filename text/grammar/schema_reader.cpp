#include "text/grammar/schema_reader.hpp"

#include <cmath>
#include <unordered_map>

#include "text/grammar/json_places.hpp"
#include "text/grammar/keyword_values.hpp"
#include "text/grammar/pattern.hpp"
#include "text/grammar/string_formats.hpp"

namespace troupe::core::masking {
namespace {

// They say nothing about which values fit.
const std::set<std::string_view> kAnnotations = {
    "$comment", "$defs",        "$schema",    "contentEncoding",     "contentMediaType",
    "default",  "definitions",  "deprecated", "description",         "example",
    "examples", "externalDocs", "id",         "markdownDescription", "readOnly",
    "title",    "writeOnly"};

// OpenAPI's formats that ask nothing of a string.
const std::map<std::string_view, Interval> kOtherFormats = {{"int32", {INT32_MIN, INT32_MAX}},
                                                            {"int64", {INT64_MIN, INT64_MAX}},
                                                            {"float", {}},
                                                            {"double", {}},
                                                            {"password", {}}};

class SchemaReader {
 public:
  SchemaReader(const Json& root, Budget& budget) : budget_(budget), places_(root, budget) {
    number_of(root);
  }

  SchemaDocument read() && {
    for (size_t number = 0; number < sources_.size(); ++number)
      read_schema(*sources_[number], document_.schemas[number]);
    return std::move(document_);
  }

 private:
  // It is read later, so that references may form cycles.
  int32_t number_of(const Json& schema) {
    if (!schema.is_object() && !schema.is_boolean())
      throw InputError("a schema must be an object, true or false");
    const auto [entry, is_new] = numbers_.try_emplace(&schema, sources_.size());
    if (is_new) {
      sources_.push_back(&schema);
      document_.schemas.push_back({std::string(places_.place_of(schema))});
    }
    return entry->second;
  }

  std::vector<int32_t> numbers_of(const Json& schemas) {
    std::vector<int32_t> numbers;
    for (const Json& schema : as_list(schemas)) numbers.push_back(number_of(schema));
    return numbers;
  }

  void read_schema(const Json& source, Schema& schema) {
    if (source.is_boolean()) {
      if (source == false) schema.own.types = 0;
      return;
    }
    for (const auto& [keyword, value] : as_object(source)) {
      if (kAnnotations.contains(keyword) || keyword.starts_with("x-")) continue;
      try {
        const bool is_known = read_composition(keyword, value, schema) ||
                              read_for_any_type(keyword, value, schema.own) ||
                              read_for_number(keyword, value, schema.own.number) ||
                              read_for_string(keyword, value, schema.own) ||
                              read_for_array(keyword, value, source, schema.own.array) ||
                              read_for_object(keyword, value, schema.own.object);
        if (!is_known) throw InputError("it is not supported");
      } catch (const Error& error) {
        throw schema_error(keyword, schema.place, error.what());
      }
    }
  }

  bool read_composition(std::string_view keyword, const Json& value, Schema& schema) {
    if (keyword == "$ref") {
      const Json* target = places_.find(as_string(value));
      if (!target) throw InputError("\"{}\" is not in this schema", shown(value));
      schema.all_of.push_back(number_of(*target));
    } else if (keyword == "allOf") {
      for (const int32_t number : numbers_of(value)) schema.all_of.push_back(number);
    } else if (keyword == "anyOf" || keyword == "oneOf") {
      if (as_list(value).empty()) throw InputError("it must list a schema");
      (keyword == "anyOf" ? schema.any_of : schema.one_of) = numbers_of(value);
    } else if (keyword == "nullable") {
      schema.is_nullable = as_flag(value);
    } else {
      // Deeper down, it would change what references mean.
      return keyword == "$id" && schema.place == "#";
    }
    return true;
  }

  bool read_for_any_type(std::string_view keyword, const Json& value, Constraints& own) {
    if (keyword == "type") {
      own.types &= as_types(value);
    } else if (keyword == "enum" || keyword == "const") {
      JsonValues values;
      const auto add = [&](const Json& choice) {
        std::string text = canonical_text(choice);
        budget_.spend(std::ssize(text));
        if (!own.values || own.values->contains(text)) values.emplace(std::move(text), &choice);
      };
      if (keyword == "const") add(value);
      if (keyword == "enum") std::ranges::for_each(as_list(value), add);
      own.values = std::move(values);
    } else if (keyword == "not" && value == Json::object()) {
      own.types = 0;  // zod's `never`
    } else {
      return false;
    }
    return true;
  }

  static bool read_for_number(std::string_view keyword, const Json& value, Interval& number) {
    if (keyword == "minimum") {
      number = number & Interval{.low = as_number(value)};
    } else if (keyword == "maximum") {
      number = number & Interval{.high = as_number(value)};
    } else if (keyword == "exclusiveMinimum") {
      number = number & Interval{.low = std::nextafter(as_number(value), Interval::kInfinity)};
    } else if (keyword == "exclusiveMaximum") {
      number = number & Interval{.high = std::nextafter(as_number(value), -Interval::kInfinity)};
    } else {
      return false;
    }
    return true;
  }

  bool read_for_string(std::string_view keyword, const Json& value, Constraints& own) {
    if (keyword == "minLength") {
      own.string.length.least = as_count(value);
    } else if (keyword == "maxLength") {
      own.string.length.most = as_count(value);
    } else if (keyword == "pattern") {
      own.string.patterns.insert(automaton_of(as_string(value)));
    } else if (keyword != "format") {
      return false;
    } else if (const std::optional<std::string> pattern = pattern_of_format(as_string(value))) {
      own.string.patterns.insert(automaton_of(*pattern));
    } else if (kOtherFormats.contains(as_string(value))) {
      own.number = own.number & kOtherFormats.at(as_string(value));
    } else {
      throw InputError("\"{}\" is not supported", shown(value));
    }
    return true;
  }

  bool read_for_array(std::string_view keyword, const Json& value, const Json& source,
                      ArrayConstraints& array) {
    if (keyword == "minItems") {
      array.length.least = as_count(value);
    } else if (keyword == "maxItems") {
      array.length.most = as_count(value);
    } else if (keyword == "prefixItems" || (keyword == "items" && value.is_array())) {
      if (!array.first_items.empty()) throw InputError("the first items are given twice");
      for (const int32_t number : numbers_of(value)) array.first_items.push_back({number});
    } else if (keyword == "items") {
      array.other_items = {number_of(value)};
    } else if (keyword == "additionalItems") {
      if (source.contains("items") && source["items"].is_array())
        array.other_items = {number_of(value)};
    } else {
      return keyword == "uniqueItems" && !as_flag(value);
    }
    return true;
  }

  bool read_for_object(std::string_view keyword, const Json& value, ObjectConstraints& object) {
    if (keyword == "properties") {
      object.lists_properties = true;
      for (const auto& [name, schema] : as_object(value)) {
        object.names.push_back(name);
        object.properties[name] = {number_of(schema)};
      }
    } else if (keyword == "required") {
      for (const Json& name : as_list(value)) object.required.insert(as_string(name));
    } else if (keyword == "additionalProperties") {
      object.other_properties = {number_of(value)};
    } else if (keyword == "propertyNames") {
      object.property_names = {number_of(value)};
    } else if (keyword == "discriminator") {
      // Pydantic needs the tag to read a union, but does not require one that has a default.
      if (value.contains("propertyName")) object.required.insert(as_string(value["propertyName"]));
    } else {
      return false;
    }
    return true;
  }

  const Automaton* automaton_of(const std::string& pattern) {
    auto known = document_.patterns.find(pattern);
    if (known == document_.patterns.end())
      known = document_.patterns.emplace(pattern, automaton_of_pattern(pattern, budget_)).first;
    return &known->second;
  }

  Budget& budget_;
  const JsonPlaces places_;
  SchemaDocument document_;
  std::unordered_map<const Json*, int32_t> numbers_;
  std::vector<const Json*> sources_;  // by number
};

}  // namespace

SchemaDocument read_schemas(const Json& root, Budget& budget) {
  return SchemaReader(root, budget).read();
}

InputError schema_error(std::string_view keyword, std::string_view place, std::string_view reason) {
  return InputError("the schema's \"{}\" at {}: {}", printable(keyword), printable(place), reason);
}

}  // namespace troupe::core::masking
