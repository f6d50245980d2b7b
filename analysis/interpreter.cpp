#include "analysis/interpreter.hpp"

#include <algorithm>

#include "analysis/call_targets.hpp"
#include "analysis/evaluate_node.hpp"
#include "analysis/local_symbols.hpp"
#include "base/error.hpp"
#include "graph/emit.hpp"
#include "graph/join.hpp"

namespace troupe::core {
namespace {

// Past this many, a function's new contexts are joined with the one before.
constexpr size_t kMostContextsPerFunction = 256;
constexpr int32_t kNowhere = -1;

Facts join_each(Facts a, const Facts& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = join(a[i], b[i]);
  return a;
}

bool any_clash(const Facts& a, const Facts& b) {
  return !std::ranges::equal(a, b, [](const Fact& x, const Fact& y) { return !clash(x, y); });
}

class Interpreter {
 public:
  Interpreter(const Program& program, SizeBounds& bounds)
      : program_(program),
        call_targets_(program),
        evaluator_(bounds),
        functions_(program.functions.size()) {}

  Contexts run(const Facts& inputs) && {
    jump(context_for(Program::kEntry, inputs));
    while (!frames_.empty()) {
      Frame& frame = frames_.back();
      const Context& context = contexts_[frame.context];
      if (context.stop || frame.node == program_.functions[context.function].nodes.size())
        back();
      else
        step(frame);
    }
    return std::move(contexts_);
  }

 private:
  // Contexts that call each other settle together: they stay `open_` until the first of them has
  // been through its body without its results changing.
  struct Progress {
    bool settled = false;
    int32_t open_at = kNowhere;
    ContextId widened_to = kNowhere;
  };
  struct PerFunction {
    std::vector<ContextId> contexts;
    std::vector<size_t> frames;
  };
  struct Frame {
    ContextId context;
    int32_t lowest_open;  // the earliest open context whose results this one has used
    size_t node = 0;
    std::optional<CallTargets::Found> call;
    size_t next_target = 0;
  };

  // Enters a context whose results are not known.
  void jump(ContextId id) {
    Context& context = contexts_[id];
    const Function& function = program_.functions[context.function];
    context.calls.clear();
    context.stop.reset();
    context.reentered = false;
    context.variables.assign(function.variables.size(), Fact::never());
    for (VariableId v = 0; v < std::ssize(function.variables); ++v) {
      if (v < function.parameter_count) define(context, v, context.arguments[v]);
      if (function.is_constant(v)) context.variables[v] = function.fact(v);
    }
    progress_[id].open_at = static_cast<int32_t>(open_.size());
    open_.push_back(id);
    functions_[context.function].frames.push_back(frames_.size());
    frames_.push_back({id, progress_[id].open_at});
  }

  // Evaluates one node, or one arm of a call.
  void step(Frame& frame) {
    Context& context = contexts_[frame.context];
    const Node& node = program_.functions[context.function].nodes[frame.node];
    try {
      if (node.is_call()) return step_call(frame, context, node);
      if (!is_emit(node))
        define_outputs(context, node, evaluator_.evaluate(node, context.variables));
      ++frame.node;
    } catch (const Error& error) {
      context.stop = {frame.node, Stop::Cause::kFailure, error.what()};
    }
  }

  // Returns to the caller, which finds the results when it looks at the same arm again.
  void back() {
    const Frame frame = std::move(frames_.back());
    Context& context = contexts_[frame.context];
    pop_frame();
    Facts results = context.results;
    if (!context.stop) {
      const std::vector<VariableId>& ids = program_.functions[context.function].results;
      for (size_t i = 0; i < ids.size(); ++i)
        results[i] = join(results[i], without_local_symbols(fact_of(context.variables, ids[i])));
    }
    const bool changed = std::exchange(context.results, results) != results;
    const int32_t open_at = progress_[frame.context].open_at;
    if (changed && context.reentered) {
      close_from(open_at, false);
      jump(frame.context);
    } else if (frame.lowest_open == open_at) {
      close_from(open_at, true);
    } else {
      frames_.back().lowest_open = std::min(frames_.back().lowest_open, frame.lowest_open);
    }
  }

  void step_call(Frame& frame, Context& context, const Node& node) {
    if (!frame.call) frame.call = call_targets_.find(node, context.variables);
    if (frame.call->malformed) {
      context.stop = {frame.node, Stop::Cause::kMalformed, *frame.call->malformed};
      return;
    }
    if (frame.next_target == frame.call->targets.size()) return finish_call(frame, context, node);

    const CallTarget& target = frame.call->targets[frame.next_target];
    const std::optional<ContextId> callee = callee_for(target);
    if (!callee) return;
    const Progress& progress = progress_[*callee];
    if (!progress.settled && progress.open_at == kNowhere) return jump(*callee);
    if (!progress.settled) frame.lowest_open = std::min(frame.lowest_open, progress.open_at);
    ResolvedCall& resolved = context.calls[frame.node];
    resolved.kind = frame.call->kind;
    resolved.arms.emplace_back(target.arm).function = *callee;
    ++frame.next_target;
  }

  void finish_call(Frame& frame, Context& context, const Node& node) {
    const ResolvedCall& call = context.calls.at(frame.node);
    if (call.kind != CallKind::kClosure) {
      if (auto reason = clash_between(call.arms)) {
        context.stop = {frame.node, Stop::Cause::kMalformed, std::move(*reason)};
        return;
      }
    }
    Facts results(node.outputs.size(), Fact::never());
    for (const Arm& arm : call.arms) results = join_each(results, contexts_[arm.function].results);
    if (!results.empty() && results[0].kind == FactKind::kNever) {
      context.stop = {frame.node, Stop::Cause::kCalleeNeverReturns};
      return;
    }
    // Folding the readers would leave the call dead, though choosing an arm may fail.
    if (call.kind != CallKind::kDirect)
      for (Fact& result : results) result = result.without_elements();
    define_outputs(context, node, std::move(results));
    frame = {frame.context, frame.lowest_open, frame.node + 1};
  }

  std::optional<std::string> clash_between(const std::vector<Arm>& arms) const {
    const Context* first = nullptr;
    for (const Arm& arm : arms) {
      const Context& other = contexts_[arm.function];
      if (other.results.empty() || other.results[0].kind == FactKind::kNever) continue;
      if (first == nullptr) first = &other;
      for (size_t i = 0; i < other.results.size(); ++i)
        if (clash(first->results[i], other.results[i]))
          return fmt::format("result {} is {} in {}, but {} in {}", i, first->results[i],
                             program_.functions[first->function].name, other.results[i],
                             program_.functions[other.function].name);
    }
    return std::nullopt;
  }

  // A recursive call shares the context that it comes from, so a loop's body is not copied for its
  // first trips. Where that context is too narrow, it is widened and begun again: then nothing is
  // returned, and the frames from it upwards are gone.
  std::optional<ContextId> callee_for(const CallTarget& target) {
    for (const size_t depth : functions_[target.arm.function].frames) {
      const ContextId active = frames_[depth].context;
      Context& context = contexts_[active];
      if (any_clash(context.arguments, target.arguments)) continue;
      const Facts wider = join_each(context.arguments, target.arguments);
      if (wider == context.arguments) {
        context.reentered = true;
        return active;
      }
      const ContextId widened = context_for(context.function, wider);
      progress_[active].widened_to = widened;
      while (frames_.size() > depth) pop_frame();
      close_from(progress_[active].open_at, false);
      return std::nullopt;
    }
    return context_for(target.arm.function, target.arguments);
  }

  ContextId context_for(FunctionId function, Facts arguments) {
    std::vector<ContextId>& known = functions_[function].contexts;
    const auto arguments_of = [&](ContextId id) -> const Facts& { return contexts_[id].arguments; };
    auto found = std::ranges::find(known, arguments, arguments_of);
    if (found == known.end() && known.size() >= kMostContextsPerFunction) {
      const auto similar = std::find_if(known.rbegin(), known.rend(), [&](ContextId id) {
        return !any_clash(arguments_of(id), arguments);
      });
      if (similar != known.rend()) arguments = join_each(arguments, arguments_of(*similar));
      found = std::ranges::find(known, arguments, arguments_of);
    }
    if (found != known.end()) {
      ContextId id = *found;
      while (progress_[id].widened_to != kNowhere) id = progress_[id].widened_to;
      return id;
    }
    const size_t result_count = program_.functions[function].results.size();
    known.push_back(static_cast<ContextId>(contexts_.size()));
    contexts_.push_back({function, std::move(arguments), Facts(result_count, Fact::never())});
    progress_.emplace_back();
    return known.back();
  }

  void pop_frame() {
    functions_[contexts_[frames_.back().context].function].frames.pop_back();
    frames_.pop_back();
  }

  // A context that is closed unsettled keeps its results, as the start of its next round.
  void close_from(int32_t first, bool settled) {
    for (size_t i = first; i < open_.size(); ++i) {
      progress_[open_[i]].open_at = kNowhere;
      progress_[open_[i]].settled = settled;
    }
    open_.resize(first);
  }

  static void define(Context& context, VariableId id, Fact fact) {
    name_unknown_sizes(fact, id);
    context.variables[id] = std::move(fact);
  }

  static void define_outputs(Context& context, const Node& node, Facts facts) {
    for (size_t i = 0; i < facts.size(); ++i) define(context, node.outputs[i], std::move(facts[i]));
  }

  const Program& program_;
  CallTargets call_targets_;
  NodeEvaluator evaluator_;
  Contexts contexts_;
  std::deque<Progress> progress_;
  std::vector<PerFunction> functions_;
  std::vector<Frame> frames_;
  std::vector<ContextId> open_;
};

}  // namespace

Contexts interpret(const Program& program, const Facts& inputs, SizePromises* promises) {
  SizeBounds bounds(promises != nullptr ? inputs : Facts());
  Contexts contexts = Interpreter(program, bounds).run(inputs);
  if (promises != nullptr) *promises = bounds.promises();
  return contexts;
}

}  // namespace troupe::core
