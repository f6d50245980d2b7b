#include "text/grammar/json_schema.hpp"

#include <gmock/gmock.h>

#include "tests/support/files.hpp"

namespace troupe::core {
namespace {

struct SchemaCase {
  const char* schema;
  std::vector<std::string> matched;
  std::vector<std::string> unmatched;
};

void expect_matches(const std::vector<SchemaCase>& cases) {
  for (const auto& [schema, matched, unmatched] : cases) {
    const Grammar grammar = grammar_of_schema(Json::parse(schema));
    for (const std::string& text : matched) EXPECT_TRUE(grammar.matches(text)) << schema << text;
    for (const std::string& text : unmatched) EXPECT_FALSE(grammar.matches(text)) << schema << text;
  }
}

std::string refusal_of_schema(const Json& schema) {
  return outcome_of([&] {
    grammar_of_schema(schema);
    return std::string("no refusal");
  });
}

TEST(JsonSchema, ObjectsKeepTheSchemasOrder) {
  expect_matches({
      {R"({"type": "object", "properties": {"z": {}, "m": {}, "a": {}}, "required": ["m"]})",
       {R"({"m":1})", R"({"z":1,"m":2,"a":3})"},
       {"{}", R"({"m":1,"z":2})", R"({,"m":1})", R"({"m":1,})", R"({"m":1,"other":2})"}},
      {R"({"properties": {"a": {"type": "null"}}, "additionalProperties": {"type": "integer"}})",
       {R"({"a":null,"ab":1,"":2})", R"({"b":1})", "7"},
       {R"({"a":1})", R"({"a":null,"\u0061":1})", R"({"b":null})"}},
      {R"({"type": "object", "required": ["a"]})", {R"({"a":1,"b":2})"}, {R"({"b":2})"}},
      {R"({"type": "object", "propertyNames": {"enum": ["a", "b"]}})",
       {R"({"b":1})"},
       {R"({"c":1})"}},
      {R"({"properties": {"a": false, "b": {}}})", {R"({"b":1})"}, {R"({"a":1})"}},
  });
}

TEST(JsonSchema, WhiteSpaceIsBounded) {
  expect_matches({{R"({"type": "array"})",
                   {"[ ]", "[1, 2]", "[\n  1,\n\t2\n]"},
                   {" []", "[  ]", "[\n\n1]", "[1 ,2]", "[\n" + std::string(41, ' ') + "1]"}}});
}

TEST(JsonSchema, ArraysCountTheirItems) {
  expect_matches({
      {R"({"items": {"type": "null"}, "minItems": 1, "maxItems": 2})",
       {"[null]", "[null,null]"},
       {"[]", "[1]", "[null,null,null]"}},
      {R"({"prefixItems": [{"const": 1}, {"const": 2}], "items": false})",
       {"[]", "[1]", "[1,2]"},
       {"[2]", "[1,2,3]"}},
      {R"({"items": [{"const": 1}], "additionalItems": {"const": 2}})", {"[1,2,2]"}, {"[1,1]"}},
      {R"({"maxItems": 0})", {"[]"}, {"[1]"}},
  });
}

TEST(JsonSchema, StringsCountCharactersHoweverTheyAreWritten) {
  expect_matches({
      {R"({"minLength": 2, "maxLength": 2})",
       {R"("é😀")", R"("\n\"")", R"("\ud83d\uDE00\u0041")"},
       {R"("é")", R"("abc")", R"("\ud83d\ude00")", R"("\ud83da")", R"("\xa")", "\"a\n\""}},
      {R"({"pattern": "^(ab)+$", "minLength": 3, "maxLength": 5})", {R"("abab")"}, {R"("ab")"}},
      {R"({"pattern": "b\\d"})", {R"("ab1c")"}, {R"("ab")"}},
      {R"({"pattern": "^a|b$"})", {R"("ax")", R"("xb")"}, {R"("xa")", R"("bx")"}},
      {R"({"pattern": "^[^\\w\\s-]{1,2}$"})", {R"("+\\")"}, {R"("-")", R"("é")", R"("+++")"}},
      {R"({"pattern": "^(?!.*\\.\\.)(?=.*b)[ab.]+$"})", {R"("a.b")"}, {R"("a..b")", R"("a")"}},
      {R"({"format": "date"})",
       {R"("2024-02-29")", R"("2000-02-29")", R"("1999-12-31")"},
       {R"("1900-02-29")", R"("2023-04-31")", R"("0000-01-01")"}},
      {R"({"format": "duration"})", {R"("P1DT2H")", R"("P3W")"}, {R"("P")", R"("P1DT")"}},
      {R"({"format": "hostname"})", {R"("a-b-c.example")"}, {R"("-a")", R"("a..b")"}},
      {R"({"format": "uri"})", {R"("https://a.example/b?c=%20#d")"}, {R"("a b")", R"("ab://c/%")"}},
  });
}

TEST(JsonSchema, NumbersStayWithinTheirBoundsOnceRead) {
  expect_matches({
      {R"({"type": "integer", "minimum": -12, "exclusiveMaximum": 105})",
       {"-12", "0", "99", "104"},
       {"-13", "105", "1000", "-0", "07", "1.5"}},
      {R"({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1})",
       {"0.5", "0.00001", "0.9999"},
       {"0", "0.0", "1", "1.0", "0.99999999999999999999", "0."}},
      {R"({"minimum": 0.25, "maximum": 12.5})",
       {"0.25", "0.3", "9.99", "12", "12.50"},
       {"0.2", "0.249", "12.51", "13"}},
      {R"({"minimum": 1e-30, "maximum": 2e-30})", {"0." + std::string(29, '0') + "15"}, {"0"}},
      {R"({"type": "integer", "format": "int64"})",
       {"9223372036854775807", "-9223372036854775808"},
       {"9223372036854775808"}},
      {R"({"type": "integer", "minimum": 1e30})", {"2" + std::string(30, '0')}, {"5"}},
  });
}

TEST(JsonSchema, KeywordsBesideAChoiceApplyToIt) {
  expect_matches({
      {R"({"type": "string", "enum": ["a", "bb", 1], "maxLength": 1})",
       {R"("a")"},
       {R"("bb")", "1"}},
      {R"({"enum": [1, 12, {"b": 1, "a": [2]}]})", {"1", "12", R"({"b":1,"a":[2]})"}, {"2"}},
      {R"({"type": "integer", "anyOf": [{"maximum": 1}, {"minimum": 5}]})",
       {"1", "5"},
       {"3", "0.5"}},
      {R"({"allOf": [{"minimum": 1}, {"maximum": 2}]})", {"1", "2"}, {"0", "3"}},
      {R"({"$ref": "#/$defs/a~1%20b", "maximum": 2, "$defs": {"a/ b": {"minimum": 1}}})",
       {"1"},
       {"0", "3"}},
      {R"({"type": "boolean", "nullable": true, "title": "x", "x-y": 1})", {"null", "true"}, {"1"}},
      {R"({"type": "object", "discriminator": {"propertyName": "is"}, "oneOf": [
            {"properties": {"is": {"const": "a"}}}, {"properties": {"is": {"const": "b"}}}]})",
       {R"({"is":"b"})"},
       {"{}"}},
  });
}

TEST(JsonSchema, AnAmbiguousRecursionDoesNotMultiply) {
  const Grammar grammar = grammar_of_schema(Json::parse(R"({"anyOf": [{"type": "null"},
      {"type": "array", "prefixItems": [{"$ref": "#"}, {"const": 1}]},
      {"type": "array", "prefixItems": [{"$ref": "#"}, {"const": 2}]}]})"));
  std::string text = "null";
  for (int depth = 0; depth < 500; ++depth) text = fmt::format("[{},{}]", text, 1 + depth % 2);
  EXPECT_TRUE(grammar.matches(text));
}

TEST(JsonSchema, RefusesByNameAndPlace) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"properties": {"a": {"multipleOf": 2}}})",
       R"("multipleOf" at #/properties/a: it is not supported)"},
      {R"({"items": {"uniqueItems": true}})", R"("uniqueItems" at #/items)"},
      {R"({"requierd": []})", R"("requierd" at #)"},
      {R"({"format": "regex"})", R"("format" at #: "regex" is not supported)"},
      {R"({"type": "float"})", R"("float" is no type)"},
      {R"({"minLength": -1})", "it must be a whole number"},
      {R"({"properties": {"a": 1}})", "a schema must be an object"},
      {R"({"pattern": "(a)\\1"})", R"(the escape \1 is not supported)"},
      {R"({"pattern": "a(?=b)c"})", "a lookahead is supported only"},
      {R"({"pattern": "(a"})", "a group is not closed"},
      {R"({"$ref": "other.json"})", R"("other.json" is not in this schema)"},
      {R"({"$ref": "#"})", "it leads back here"},
      {R"({"anyOf": [{"type": "null"}, {"$ref": "#"}]})", "it leads back here"},
      {R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})", "both branch 0 and branch 1"},
      {R"({"oneOf": [{"const": 1}, {"const": 1.0}]})", "both branch 0 and branch 1"},
      {R"({"enum": [[1]], "maxItems": 0})", R"("enum" at #)"},
      {"false", "no value fits the schema at #"},
      {R"({"enum": []})", "no value fits"},
      {R"({"type": "integer", "minimum": 0.2, "maximum": 0.8})", "no value fits"},
      {R"({"type": "string", "pattern": "^(aa)*$", "minLength": 3, "maxLength": 3})",
       "no value fits"},
      {R"({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}})",
       "no value fits the schema at #/properties/a"},
      {R"({"pattern": "a.{40}$"})", "steps to make"},
      {R"({"pattern": "((a{9999}){9999}){9999}"})", "steps to make"},
      {R"({"type": "string", "minLength": 1e18})", "steps to make"},
  };
  for (const auto& [schema, want] : cases)
    EXPECT_THAT(refusal_of_schema(Json::parse(schema)), testing::HasSubstr(want)) << schema;
}

TEST(JsonSchema, RefusesWhatIsTooLarge) {
  Json deep = Json::object();
  Json chain = {{"$ref", "#/$defs/0"}, {"$defs", {{"200", true}}}};
  for (int index = 0; index < 200; ++index) {
    deep = {{"items", std::move(deep)}};
    chain["$defs"][std::to_string(index)]["$ref"] = fmt::format("#/$defs/{}", index + 1);
  }
  EXPECT_EQ(refusal_of_schema(deep), "the schema nests over 128 deep");
  EXPECT_THAT(refusal_of_schema(chain), testing::HasSubstr("a chain of over 128 schemas"));
  EXPECT_EQ(refusal_of_schema({{"enum", std::vector<int>(100'000)}}),
            "the schema has over 100000 JSON values");
}

}  // namespace
}  // namespace troupe::core
