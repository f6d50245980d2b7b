// Programs are grown from their results, so little is dead. They end because they are simply typed,
// loops are counted, and each recursive call burns fuel.

#include "tests/support/random_program.hpp"

#include <algorithm>
#include <functional>
#include <random>

#include <fmt/format.h>

#include "formats/onnx/load.hpp"
#include "tests/support/evaluator.hpp"

namespace troupe::core {
namespace {

enum class Sort {
  kBool,
  kScalar,    // int64
  kVector,    // int64[3]
  kMatrix,    // int64[?,3], perhaps without rows
  kSequence,  // of vectors, never empty
  kThunk,     // a function that takes no, one or two vectors, and returns one
  kUnary,
  kBinary,
};

using Sorts = std::vector<Sort>;
using Names = std::vector<std::string>;

// The nodes of a graph so far, and the values that the next one may read.
struct Block {
  Names visible;
  std::string text;
  int depth;  // how much further expressions may nest
};

// Writes a graph's nodes, given its parameters, and names its results.
using BlockWriter = std::function<Names(Block&, const Names&)>;

struct Signature {
  std::string name;
  Sorts parameters;
  Sorts results;
  bool takes_fuel = false;  // as its first parameter
};

template <class T>
std::vector<T> operator+(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string listed(const Names& names) {
  return fmt::format("{}", fmt::join(names, ", "));
}

class ProgramWriter {
 public:
  explicit ProgramWriter(std::mt19937_64& random) : random_(random) {}

  RandomProgram write() {
    const Names inputs = fresh({Sort::kBool, Sort::kScalar, Sort::kVector, Sort::kVector});
    Block main{inputs, "", 3 + below(3)};
    Names outputs;
    for (const std::string& result : values(main, {Sort::kVector, data_sort(), data_sort()})) {
      const Sort sort = sorts_[result];
      const char* type = sort == Sort::kSequence ? "seq(int64[])" : "int64[]";
      outputs.push_back(fmt::format("{} {}", sort == Sort::kBool ? "bool" : type,
                                    node(main, sort, "Identity", {result})));
    }
    const auto vector = [&] { return Tensor::list<int64_t>({small(), small(), small()}); };
    return {
        fmt::format("<ir_version: 10, opset_import: [\"\" : 18, \"local\" : 1, \"troupe\" : 1]>\n"
                    "random (bool {}, int64 {}, int64[3] {}, int64[{}] {}) => ({}) {{\n{}}}\n{}",
                    inputs[0], inputs[1], inputs[2], chance(50) ? "3" : "N", inputs[3],
                    listed(outputs), main.text, functions_),
        {Tensor::scalar(chance(50)), Tensor::scalar(small()), vector(), vector()}};
  }

 private:
  int below(size_t bound) { return static_cast<int>(random_() % bound); }
  bool chance(int percent) { return below(100) < percent; }
  int64_t small() { return below(13) - 4; }
  std::string one_of(const Names& options) { return options[below(options.size())]; }
  Sort data_sort() { return static_cast<Sort>(below(static_cast<int>(Sort::kThunk))); }
  Sort any_sort() {
    return chance(30) ? Sort::kVector
                      : static_cast<Sort>(below(static_cast<int>(Sort::kBinary) + 1));
  }

  Sorts some_sorts(int most) {
    Sorts sorts(below(most + 1));
    std::ranges::generate(sorts, [&] { return any_sort(); });
    return sorts;
  }

  Names fresh(const Sorts& sorts) {
    Names names;
    for (Sort sort : sorts) {
      names.push_back(fmt::format("{}{}", "bsvmqtug"[static_cast<int>(sort)], sorts_.size()));
      sorts_[names.back()] = sort;
    }
    return names;
  }

  Names nodes(Block& block, const Sorts& sorts, const std::string& head, const Names& inputs) {
    Names outputs = fresh(sorts);
    block.text += fmt::format("  {} = {} ({})\n", listed(outputs), head, listed(inputs));
    block.visible = block.visible + outputs;
    return outputs;
  }

  std::string node(Block& block, Sort sort, const std::string& head, const Names& inputs) {
    return nodes(block, {sort}, head, inputs)[0];
  }

  // A value that no other expression gets to read.
  std::string hidden(Block& block, const std::string& head, const Names& inputs = {}) {
    std::string name = node(block, Sort::kScalar, head, inputs);
    block.visible.pop_back();
    return name;
  }

  std::string integer(Block& block, int64_t number) {
    return hidden(block, fmt::format("Constant <value_int = {}>", number));
  }

  std::string first_axis(Block& block) { return hidden(block, "Constant <value_ints = [0]>"); }

  // From 0 to bound - 1.
  std::string count_below(Block& block, int bound) {
    if (chance(30)) return integer(block, below(bound));
    return node(block, Sort::kScalar, "Mod", {value(block, Sort::kScalar), integer(block, bound)});
  }

  // The last `gathered` results are vectors, and are declared so for the sake of zero trips.
  std::string graph(const Block& outer, const Names& parameters, const BlockWriter& write,
                    size_t gathered = 0) {
    Block block{outer.visible + parameters, "", outer.depth};
    Names results = write(block, parameters);
    for (size_t i = results.size() - gathered; i < results.size(); ++i)
      results[i] = "int64[3] " + results[i];
    return fmt::format("({}) => ({}) {{\n{}}}", listed(parameters), listed(results), block.text);
  }

  std::string new_function_name() { return fmt::format("F{}", function_count_++); }

  void define(const std::string& name, int depth, const Names& parameters,
              const BlockWriter& write) {
    const std::string body = graph({{}, "", depth}, parameters, write);
    functions_ += fmt::format("\n<domain: \"local\">\n{} {}\n", name, body);
  }

  BlockWriter returning(const Sorts& sorts) {
    return [this, sorts](Block& block, const Names&) { return values(block, sorts); };
  }

  // A function value that holds the latest values of the block, and takes `arity` vectors more.
  std::string closure(Block& block, int arity, size_t most_captures, const BlockWriter& write) {
    const Names captures(block.visible.end() - std::min(most_captures, block.visible.size()),
                         block.visible.end());
    const std::string name = new_function_name();
    define(name, block.depth, captures + fresh(Sorts(arity, Sort::kVector)), write);
    return hidden(block, fmt::format("troupe.Partial <function = \"local.{}\">", name), captures);
  }

  Names values(Block& block, const Sorts& sorts) {
    Names names;
    for (Sort sort : sorts) {
      const bool repeats = !names.empty() && sorts_[names.back()] == sort && chance(30);
      names.push_back(repeats ? names.back() : value(block, sort));
    }
    return names;
  }

  std::string value(Block& block, Sort sort) {
    if (block.depth <= 0 || chance(20))
      for (auto name = block.visible.rbegin(); name != block.visible.rend(); ++name)
        if (sorts_[*name] == sort && chance(70)) return *name;
    if (block.depth <= 0) return leaf(block, sort);
    --block.depth;
    std::string name = chance(55) ? computed(block, sort) : controlled(block, sort);
    ++block.depth;
    return name;
  }

  std::string leaf(Block& block, Sort sort) {
    if (sort == Sort::kBool)
      return node(block, sort, fmt::format("Constant <value = bool {{{}}}>", below(2)), {});
    if (sort == Sort::kScalar) return integer(block, small());
    if (sort == Sort::kVector) {
      const std::vector<int64_t> elements = {small(), small(), small()};
      return node(block, sort,
                  fmt::format("Constant <value_ints = [{}]>", fmt::join(elements, ",")), {});
    }
    if (sort == Sort::kMatrix)
      return node(block, sort, "Unsqueeze", {value(block, Sort::kVector), first_axis(block)});
    if (sort == Sort::kSequence)
      return node(block, sort, "SequenceConstruct",
                  values(block, Sorts(1 + below(2), Sort::kVector)));
    const int arity = static_cast<int>(sort) - static_cast<int>(Sort::kThunk);
    std::string function = closure(block, arity, below(4), returning({Sort::kVector}));
    sorts_[function] = sort;
    block.visible.push_back(function);
    return function;
  }

  std::string computed(Block& block, Sort sort) {
    const auto apply = [&](const std::string& head, const Sorts& operands, const Names& more = {}) {
      return node(block, sort, head, values(block, operands) + more);
    };
    const int pick = below(10);
    switch (sort) {
      case Sort::kBool:
        if (pick < 2) return apply(one_of({"And", "Or", "Xor"}), {sort, sort});
        return apply(one_of({"Less", "Greater"}), {Sort::kScalar, Sort::kScalar});
      case Sort::kScalar:
        if (pick < 2) return apply("SequenceLength", {Sort::kSequence});
        if (pick < 3) return apply("Size", {Sort::kMatrix});
        if (pick < 6) return apply("ReduceSum <keepdims = 0>", {Sort::kVector});
        return apply(one_of({"Add", "Sub", "Max"}), {sort, sort});
      case Sort::kVector:
        if (pick < 1) return apply("SequenceAt", {Sort::kSequence}, {integer(block, -below(2))});
        if (pick < 2)
          return apply("ReduceSum <keepdims = 0>", {Sort::kMatrix}, {first_axis(block)});
        if (pick < 3) return apply("troupe.Call", {Sort::kThunk});
        if (pick < 5) return apply("troupe.Call", {Sort::kUnary, sort});
        if (pick < 6) return apply("troupe.Call", {Sort::kBinary, sort, sort});
        if (pick < 9)
          return apply(one_of({"Add", "Sub"}), {sort, chance(30) ? Sort::kScalar : sort});
        return node(block, sort, "Mod", {apply("Mul", {sort, sort}), integer(block, 97)});
      case Sort::kMatrix:
        if (pick < 3)
          return apply("ConcatFromSequence <axis = 0, new_axis = 1>", {Sort::kSequence});
        if (pick < 6) return apply("Concat <axis = 0>", {sort}, {leaf(block, sort)});
        return apply("Add", {sort, Sort::kVector});
      case Sort::kSequence:
        return pick < 6 ? apply("SequenceInsert", {sort, Sort::kVector}) : mapped(block);
      default:
        if (pick < 2) return apply("troupe.Switch", {Sort::kBool, sort, sort});
        if (pick < 4) return switch_layer(block, sort);
        if (pick < 7 || sort == Sort::kBinary) return leaf(block, sort);
        return apply("troupe.Partial",
                     {static_cast<Sort>(static_cast<int>(sort) + 1), Sort::kVector});
    }
  }

  std::string switch_layer(Block& block, Sort sort) {
    const int count = 1 + below(3);
    const std::string index =
        hidden(block, "Sub", {count_below(block, 2 * count), integer(block, count)});
    return node(block, sort, "troupe.SwitchLayer",
                Names{index} + values(block, Sorts(count, sort)));
  }

  std::string mapped(Block& block) {
    Names inputs = {value(block, Sort::kSequence)};
    if (chance(60)) inputs.push_back(chance(50) ? inputs[0] : value(block, Sort::kVector));
    const std::string body =
        graph(block, fresh(Sorts(inputs.size(), Sort::kVector)), returning({Sort::kVector}));
    return node(block, Sort::kSequence, "SequenceMap <body = each " + body + ">", inputs);
  }

  // One of the results of a branch, loop or call. The others are left for later readers.
  std::string controlled(Block& block, Sort sort) {
    Sorts sorts = some_sorts(2);
    const int position = below(sorts.size() + 1);
    sorts.insert(sorts.begin() + position, sort);
    const int pick = below(10);
    if (pick < 3)
      return choice(block, value(block, Sort::kBool), sorts, returning(sorts),
                    returning(sorts))[position];
    if (pick >= 7) return call(block, sort, sorts);
    const bool gathers = sort == Sort::kMatrix && chance(80);
    if (gathers) sorts.erase(sorts.begin() + position);
    const size_t gathered = gathers ? 1 + below(2) : below(2);
    const Names results = pick < 6 ? loop(block, sorts, gathered) : scan(block, sorts, gathered);
    return gathers ? results.back() : results[position];
  }

  Names choice(Block& block, const std::string& condition, const Sorts& sorts,
               const BlockWriter& if_true, const BlockWriter& if_false) {
    if (chance(70)) {
      const Names arms = {graph(block, {}, if_true), graph(block, {}, if_false)};
      return nodes(block, sorts,
                   fmt::format("If <then_branch = yes {}, else_branch = no {}>", arms[0], arms[1]),
                   {condition});
    }
    // Enough for every parameter of a recursive function, and its condition.
    constexpr size_t kCaptures = 6;
    const std::string chosen = hidden(
        block, "troupe.Switch",
        {condition, closure(block, 0, kCaptures, if_true), closure(block, 0, kCaptures, if_false)});
    return nodes(block, sorts, "troupe.Call", {chosen});
  }

  // The state after a trip, in which two values of one sort may change places, and what it gathers.
  Names trip(Block& block, const Names& before, const Sorts& sorts, size_t gathered) {
    Names after = values(block, sorts + Sorts(gathered, Sort::kVector));
    if (sorts.size() >= 2 && sorts[0] == sorts[1] && chance(70)) {
      after[0] = before[1];
      if (chance(50)) after[1] = before[0];
    }
    return after;
  }

  Names loop(Block& block, const Sorts& sorts, size_t gathered) {
    const bool has_limit = chance(75);
    const bool has_condition = !has_limit || chance(60);
    const std::string limit = count_below(block, 4);
    const Names head = {has_limit ? limit : "\"\"",
                        has_condition ? value(block, Sort::kBool) : "\"\""};
    const Names inputs = head + values(block, sorts);
    const auto write = [&](Block& body, const Names& in) {
      std::string goes_on = chance(50) ? in[1] : value(body, Sort::kBool);
      if (!has_limit)
        goes_on = hidden(body, "And", {goes_on, hidden(body, "Less", {in[0], limit})});
      return Names{goes_on} + trip(body, {in.begin() + 2, in.end()}, sorts, gathered);
    };
    const std::string body =
        graph(block, fresh(Sorts{Sort::kScalar, Sort::kBool} + sorts), write, gathered);
    return nodes(block, sorts + Sorts(gathered, Sort::kMatrix), "Loop <body = trip " + body + ">",
                 inputs);
  }

  Names scan(Block& block, const Sorts& sorts, size_t gathered) {
    const std::string rows = value(block, Sort::kMatrix);
    const Names inputs = values(block, sorts) + Names{rows, hidden(block, "Transpose", {rows})};
    const auto write = [&](Block& body, const Names& in) {
      return trip(body, in, sorts, gathered);
    };
    const std::string body = graph(block, fresh(sorts + Sorts(2, Sort::kVector)), write, gathered);
    const auto directions = [&](size_t count) {
      Names list(count);
      std::ranges::generate(list, [&] { return one_of({"0", "1"}); });
      return listed(list);
    };
    const Names lists = {directions(2), directions(gathered)};
    return nodes(block, sorts + Sorts(gathered, Sort::kMatrix),
                 fmt::format("Scan <num_scan_inputs = 2, scan_input_axes = [0, -1], "
                             "scan_input_directions = [{}], scan_output_directions: ints = [{}], "
                             "body = step {}>",
                             lists[0], lists[1], body),
                 inputs);
  }

  // Of a function that returns a `sort`: an earlier one, or a new one that returns `sorts`.
  std::string call(Block& block, Sort sort, const Sorts& sorts) {
    const auto fits = [&](const Signature& known) {
      return std::ranges::count(known.results, sort) > 0 && chance(60);
    };
    const auto found = std::ranges::find_if(signatures_, fits);
    Signature callee = found != signatures_.end() ? *found : new_function(block.depth, sorts);
    Names arguments = values(block, callee.parameters);
    if (callee.takes_fuel) arguments.insert(arguments.begin(), count_below(block, 5));
    const Names results = nodes(block, callee.results, "local." + callee.name, arguments);
    return results[std::ranges::find(callee.results, sort) - callee.results.begin()];
  }

  Signature new_function(int depth, const Sorts& results) {
    Signature signature{new_function_name(), some_sorts(3), results, chance(50)};
    if (!signature.takes_fuel) {
      define(signature.name, depth, fresh(signature.parameters), returning(results));
    } else if (chance(60)) {
      define_recursive(depth, signature, signature.name);
    } else {
      Signature partner = signature;
      partner.name = new_function_name();
      define_recursive(depth, signature, partner.name);
      define_recursive(depth, partner, signature.name);
    }
    signatures_.push_back(signature);
    return signature;
  }

  void define_recursive(int depth, const Signature& own, const std::string& callee) {
    const Names parameters = fresh(Sorts{Sort::kScalar} + own.parameters);
    const auto recur = [&](Block& block) {
      const std::string fuel = hidden(block, "Sub", {parameters[0], integer(block, 1)});
      return nodes(block, own.results, "local." + callee,
                   Names{fuel} + values(block, own.parameters));
    };
    const auto deeper = [&](Block& block, const Names&) {
      Names results = recur(block);
      if (chance(45)) return results;
      const Names others = chance(40) ? recur(block) : values(block, own.results);
      for (size_t i = 0; i < results.size(); ++i) {
        const Sort sort = own.results[i];
        if (sort == Sort::kScalar || sort == Sort::kVector)
          results[i] = node(block, sort, "Sub", {results[i], others[i]});
        else if (chance(50))
          results[i] = others[i];
      }
      return results;
    };
    define(own.name, depth - 1, parameters, [&](Block& block, const Names&) {
      const std::string stops = hidden(block, "Less", {parameters[0], integer(block, 1)});
      return choice(block, stops, own.results, returning(own.results), deeper);
    });
  }

  std::mt19937_64& random_;
  std::map<std::string, Sort> sorts_;
  std::vector<Signature> signatures_;  // of the functions that are complete
  std::string functions_;
  int function_count_ = 0;
};

bool is_of_moderate_size(const RandomProgram& program) {
  constexpr size_t kLongestText = 24'000;
  constexpr int kFewestKernelRuns = 10;
  struct TooLong {};
  if (program.text.size() > kLongestText) return false;
  int runs = 0;
  try {
    evaluate_plainly(onnx::parse_model_text(program.text), program.inputs, [&](auto&&...) {
      if (++runs > kMostRandomKernelRuns) throw TooLong();
    });
  } catch (const TooLong&) {
    return false;
  }
  return runs >= kFewestKernelRuns;
}

}  // namespace

RandomProgram random_program(uint64_t seed) {
  std::mt19937_64 random(seed);
  while (true)
    if (RandomProgram program = ProgramWriter(random).write(); is_of_moderate_size(program))
      return program;
}

}  // namespace troupe::core
