#include <gmock/gmock.h>

#include "formats/onnx/load.hpp"
#include "tests/support/files.hpp"
#include "tests/support/literals.hpp"

namespace troupe::core {
namespace {

using TextCase = std::pair<std::string, std::string>;

onnx::Node only_node(const std::string& text) {
  return onnx::parse_model_text("g () => (y) { " + text + " }").graph.nodes.at(0);
}

TEST(ModelText, ReadsTypes) {
  const TextCase cases[] = {
      {"float x", "float32[]"},
      {"float[] x", "float32[...]"},
      {"int64[N, ?, 3, \"a b\", -1, None] x", "int64[N,?,3,a b,?,?]"},
      {"float[\"?\", \"?1.0\"] x", "float32[?,?]"},
      {"seq(float8e4m3fn[2]) x", "sequence<float8_e4m3fn[2]>"},
      {"optional(seq(string)) x", "optional<sequence<string[]>>"},
      {"sparse_tensor(double[2]) x", "float64[2]"},
      {"map(int64, float) x", "any"},
      {"seq(seq(float)) x", "any"},
      {"x", "any"},
      {"seq", "any"},
      {"bool \"/名:0\"", "bool[]"},
  };
  for (const auto& [input, want] : cases)
    EXPECT_EQ(
        to_string(onnx::parse_model_text("g (" + input + ") => (y) {}").graph.inputs.at(0).type),
        want);
}

TEST(ModelText, ReadsTensors) {
  const TextCase cases[] = {
      {"float[2,2] {1, -2.5, .5e1, +3,}", "f32[2,2]{1,-2.5,5,3}"},
      {"double[2] named = {-inf, Infinity}", "f64[2]{-inf,inf}"},
      {"int64 {-9223372036854775808}", "i64[]{-9223372036854775808}"},
      {"string[2] {\"a#\", \"q\\\"\"}", "str[2]{a#,q\"}"},
      {"bool[0] {}", "bool[0]{}"},
      {"float16[2] {15360, 2.5}", "f16[2]{1,2.5}"},
      {"int4[3] {241, 7}", "int4[3]{1,-1,7}"},
      {"int4[3] {1, -1, 7}", "int4[3]{1,-1,7}"},
      {"uint8 {256}", "256 is out of range for uint8"},
      {"int64 {9223372036854775808}", "9223372036854775808 is out of range"},
      {"int32 {1.5}", "expected an integer, found \"1.5\""},
      {"float16 {70000}", "70000 is not the bits of a float16"},
      {"float[1000000000000] {1}", "takes 1000000000000 values, but there are 1"},
      {"float[N] {1}", "a number for each size"},
      {"int8[2]...", "onnx.printer left out the elements"},
  };
  for (const TextCase& c : cases) {
    const std::string got = outcome_of([&] {
      const onnx::Node node = only_node("y = Constant <value = " + c.first + "> ()");
      return show(Value(std::get<Tensor>(std::get<Attribute>(node.attributes.at("value")))));
    });
    EXPECT_THAT(got, testing::HasSubstr(c.second));
  }
}

TEST(ModelText, ReadsAttributes) {
  const std::pair<std::string, Attribute> cases[] = {
      {"a = -2", int64_t{-2}},
      {"a = 1e-05", 1e-5F},
      {"a: float = 2", 2.0F},
      {"a = \"x\"", std::string("x")},
      {"a = [1, 2]", std::vector<int64_t>{1, 2}},
      {"a = [1, 2.5]", std::vector<float>{1, 2.5}},
      {"a: floats = []", std::vector<float>{}},
      {"a = [\"x\", \"\"]", std::vector<std::string>{"x", ""}},
  };
  for (const auto& [text, want] : cases)
    EXPECT_TRUE(std::get<Attribute>(only_node("y = Op <" + text + "> ()").attributes.at("a")) ==
                want)
        << text;
}

TEST(ModelText, ReadsNodes) {
  const TextCase cases[] = {
      {"y = Add (a, b)", "[] y; = |Add| a;b;"},
      {"[\"n/1\"] y, \"\", z = com.example.Op:fast(a, , \"b c\",)",
       "[n/1] y;;z; = com.example|Op|fast a;;b c;"},
      {"= troupe.Emit (i, v)", "[]  = troupe|Emit| i;v;"},
      {"y = ai.onnx.Relu(x) # a comment\r\n", "[] y; = |Relu| x;"},
  };
  const auto list = [](const std::vector<std::string>& names) {
    std::string text;
    for (const std::string& name : names) text += name + ";";
    return text;
  };
  for (const auto& [text, want] : cases) {
    const onnx::Node node = only_node(text);
    EXPECT_EQ(fmt::format("[{}] {} = {}|{}|{} {}", node.name, list(node.outputs), node.domain,
                          node.type, node.overload, list(node.inputs)),
              want);
  }
}

TEST(ModelText, GivesLineAndColumn) {
  std::string nested = "g () => (y) {";
  for (int depth = 0; depth < 1000; ++depth) nested += "\ny = If <b = g () => (y) {";
  const TextCase cases[] = {
      {"\xEF\xBB\xBF# comment\r\ng () => (y) {\r\n}\r\n", "g"},
      {"", "it is empty"},
      {"\xFF\xFEg", "it is in UTF-16; save it as UTF-8"},
      {"\b\b", "line 1, column 1: expected a graph's name, found the byte 8"},
      {"g (flaot x) => (y) {}", "line 1, column 4: expected a type, found \"flaot\""},
      {"g () => (y) {\r\n  é = Add (a b)\r\n}",
       "line 2, column 14: expected \",\" or \")\", found \"b\""},
      {"g () => (y) {\n  y = Neg (x)\n",
       "line 3, column 1: expected a node or \"}\", found the end of the text"},
      {"g () => (y) { y = Op <a = \"x> () }",
       "line 1, column 27: this string has no closing quote"},
      {"g () => (y) { y = Op <a = 1, a = 2> () }",
       "line 1, column 30: attribute \"a\" is given twice"},
      {"g () => (y) { y = Op <a: int = 1.5> () }",
       "line 1, column 32: expected an integer, found \"1.5\""},
      {"<opset: 1> g () => (y) {}",
       "line 1, column 2: expected a model's property, such as ir_version or opset_import, found "
       "\"opset\""},
      {nested, "line 66, column 13: graphs and types may be nested at most 64 deep"},
  };
  for (const TextCase& c : cases)
    EXPECT_EQ(outcome_of([&] { return onnx::parse_model_text(c.first).graph.name; }), c.second);
}

}  // namespace
}  // namespace troupe::core
