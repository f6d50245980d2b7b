// check_operators FOLDER [REGEX]
//
// Runs the backend-test cases below FOLDER through the kernels alone. For every node that runs, it
// also checks that the shape rule stays true when it is told less about the inputs.

#include <algorithm>
#include <cstdio>

#include <regex.h>

#include "base/numbers.hpp"
#include "compute/kernel.hpp"
#include "tests/support/backend_case.hpp"
#include "tests/support/evaluator.hpp"
#include "tests/support/fits.hpp"

namespace troupe::core {
namespace {

enum class Knowledge { kValues, kShapes, kSymbolicSizes, kRanks, kTypes, kSymbolicElements };

// Describes values with some knowledge, and remembers what each symbol that it made stands for.
class Describer {
 public:
  const std::map<std::string, int64_t>& symbols() const { return symbols_; }

  Fact describe(const Value& value, Knowledge knowledge) {
    if (value.is_sequence()) return describe_sequence(value.sequence(), knowledge);
    if (!value.is_tensor()) return Fact::outline(value);
    const Tensor& tensor = value.tensor();
    if (knowledge == Knowledge::kValues) return Fact::constant(tensor);
    if (knowledge == Knowledge::kSymbolicElements && Fact::outline(value).elements()) {
      Dims elements;
      for (int64_t element : to_integers(tensor))
        elements.push_back(element < 0 ? Dim(element) : symbol_for(element));
      return Fact::of_elements(tensor.type(), tensor.shape(), elements);
    }
    return {tensor.type(), describe_shape(tensor.shape(), knowledge)};
  }

 private:
  Dim symbol_for(int64_t size) {
    const std::string name = fmt::format("s{}_{}", symbols_.size(), size);
    symbols_[name] = size;
    return Dim::symbol(name);
  }

  Dim describe_size(const Dim& size, Knowledge knowledge) {
    if (knowledge == Knowledge::kRanks || knowledge == Knowledge::kTypes) return Dim::unknown();
    const bool symbolic = knowledge == Knowledge::kSymbolicSizes && size.is_constant();
    return symbolic ? symbol_for(size.constant()) : size;
  }

  SymbolicShape describe_shape(const SymbolicShape& shape, Knowledge knowledge) {
    if (knowledge == Knowledge::kTypes || !shape.has_rank()) return {};
    Dims dims = shape.dims();
    for (Dim& dim : dims) dim = describe_size(dim, knowledge);
    return dims;
  }

  Fact describe_sequence(const Sequence& sequence, Knowledge knowledge) {
    SymbolicShape shape;
    if (!sequence.items.empty()) shape = sequence.items[0].shape();
    for (const Tensor& item : sequence.items) shape = join(shape, item.shape());
    return Fact::sequence(sequence.type, describe_shape(shape, knowledge),
                          describe_size(std::ssize(sequence.items), knowledge));
  }

  std::map<std::string, int64_t> symbols_;
};

// Throws unless inference holds, with the chosen inputs known only so far and the rest fully.
void check_inference(const Kernel& kernel, const std::vector<Value>& inputs,
                     const std::vector<Value>& outputs, Knowledge knowledge,
                     FunctionRef<bool(size_t)> is_chosen) {
  Describer describer;
  Facts facts;
  for (size_t i = 0; i < inputs.size(); ++i)
    facts.push_back(describer.describe(inputs[i], is_chosen(i) ? knowledge : Knowledge::kValues));
  try {
    const Facts inferred = kernel.infer(facts);
    for (size_t i = 0; i < outputs.size(); ++i)
      if (const auto why = misfit(outputs[i], inferred[i], describer.symbols()))
        throw ModelError("output {}: {}", i, *why);
  } catch (const std::exception& error) {
    std::string given;
    for (const Fact& fact : facts) {
      const char* elements = fact.symbolic_elements.empty() ? "" : "{symbols}";
      given += fmt::format(" {}{}", fact, fact.value ? "{known}" : elements);
    }
    throw std::logic_error(fmt::format("is unsound given{}: {}", given, error.what()));
  }
}

void check_shape_rule(const Operation& operation, const std::vector<Value>& inputs,
                      const std::vector<Value>& outputs) try {
  const Kernel kernel(operation);
  const auto check = [&](Knowledge knowledge, FunctionRef<bool(size_t)> is_chosen) {
    check_inference(kernel, inputs, outputs, knowledge, is_chosen);
  };
  check(Knowledge::kValues, [](size_t) { return true; });
  for (Knowledge knowledge : {Knowledge::kShapes, Knowledge::kSymbolicSizes, Knowledge::kRanks,
                              Knowledge::kTypes, Knowledge::kSymbolicElements}) {
    check(knowledge, [](size_t) { return true; });
    check(knowledge, [&](size_t i) { return !kernel.shape_depends_on(i); });
    for (size_t only = 0; only < inputs.size(); ++only)
      check(knowledge, [&](size_t i) { return i == only; });
  }
} catch (const std::logic_error& error) {
  throw std::logic_error(fmt::format("the shape rule of {} {}", operation, error.what()));
}

bool matches(const std::string& text, const char* pattern) {
  regex_t regex;
  if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
    throw InputError("\"{}\" is no regular expression", pattern);
  const bool found = regexec(&regex, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&regex);
  return found;
}

// Throws for a case that does not pass.
void check_case(const std::filesystem::path& folder) {
  const BackendCase test = load_backend_case(folder);
  // These expect the very numbers of NumPy's generator, which ONNX does not ask for.
  const bool is_random = matches(folder.filename(), "bernoulli|training_dropout");
  for (const DataSet& data : test.data_sets) {
    const std::vector<Value> outputs = evaluate_plainly(test.model, data.inputs, check_shape_rule);
    std::optional<std::string> why;
    if (!is_random) why = difference(outputs, data.outputs, test.tolerance);
    for (size_t i = 0; !why && i < outputs.size(); ++i)
      why = misfit(outputs[i], Fact::outline(data.outputs[i]), {});
    if (why) throw std::logic_error(*why);
  }
}

int check_cases(const std::filesystem::path& top, const char* pattern) {
  int passed = 0;
  int wrong = 0;
  std::map<std::string, std::vector<std::string>> unsupported;
  for (const std::filesystem::path& folder : find_backend_cases(top)) {
    const std::string name = folder.filename();
    if (!matches(name, pattern)) continue;
    try {
      check_case(folder);
      ++passed;
    } catch (const std::exception& error) {
      if (dynamic_cast<const Error*>(&error) != nullptr && matches(error.what(), "not supported")) {
        unsupported[error.what()].push_back(name);
        continue;
      }
      fmt::print("wrong        {}: {}\n", name, error.what());
      std::fflush(stdout);
      ++wrong;
    }
  }
  size_t refused = 0;
  for (const auto& [why, names] : unsupported) {
    fmt::print("unsupported  {} and {} more: {}\n", names[0], names.size() - 1, why);
    refused += names.size();
  }
  fmt::print("{} passed, {} unsupported, {} wrong\n", passed, refused, wrong);
  return wrong == 0 ? 0 : 1;
}

}  // namespace
}  // namespace troupe::core

int main(int argc, char** argv) try {
  if (argc == 2 || argc == 3) return troupe::core::check_cases(argv[1], argc == 3 ? argv[2] : "");
  std::fputs("usage: check_operators FOLDER [REGEX]\n", stderr);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
