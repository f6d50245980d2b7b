#include "analysis/analyse.hpp"

#include <algorithm>
#include <exception>

#include "analysis/diagnose.hpp"
#include "analysis/grow_in_place.hpp"
#include "analysis/interpreter.hpp"
#include "analysis/local_symbols.hpp"
#include "analysis/passes.hpp"
#include "analysis/rewrites/compress_weights.hpp"
#include "analysis/specialise.hpp"
#include "base/error.hpp"
#include "graph/join.hpp"
#include "graph/model_file.hpp"

namespace troupe::core {
namespace {

Facts input_facts(const Program& program, bool share_symbols) {
  Facts facts;
  for (const Port& port : program.inputs) {
    // The items of a sequence may each have their own size.
    const bool believes_symbols = share_symbols && port.declared.is_tensor();
    Fact& fact =
        facts.emplace_back(map_dims(without_local_symbols(port.declared), [&](const Dim& dim) {
          return dim.is_constant() || believes_symbols ? dim : Dim::unknown();
        }));
    if (fact.is_sequence() && !share_symbols) fact.shape = {};
  }
  return facts;
}

bool calls_closures(const Program& program) {
  return std::ranges::any_of(program.functions, [](const Function& function) {
    return std::ranges::count(function.nodes, CallKind::kClosure, &Node::call) > 0;
  });
}

Analysis specialised(const Program& program, bool share_symbols) {
  SizePromises promises;
  Contexts contexts = interpret(program, input_facts(program, share_symbols), &promises);
  Analysis analysis{.outputs = contexts[0].results,
                    .shares_symbols = share_symbols,
                    .promises = std::move(promises),
                    .warnings = diagnose(program, contexts)};
  analysis.program = specialise(program, std::move(contexts));
  return analysis;
}

// A model may work once its inputs' sizes are free to differ. If it does not, the first error,
// which has their names in it, is the more helpful.
Analysis specialised_as_far_as_possible(const Program& program, bool share_symbols) {
  if (!share_symbols) return specialised(program, false);
  std::exception_ptr first_error;
  try {
    return specialised(program, true);
  } catch (const Error&) {
    first_error = std::current_exception();
  }
  try {
    return specialised(program, false);
  } catch (const Error&) {
    std::rethrow_exception(first_error);
  }
}

Analysis after_all_passes(const Program& imported, const AnalysisOptions& options) {
  std::optional<Program> resolved;
  if (calls_closures(imported)) resolve_closures(resolved.emplace(imported));
  Analysis analysis =
      specialised_as_far_as_possible(resolved ? *resolved : imported, options.share_symbols);

  Program& program = analysis.program;
  prune(program);
  if (options.rewrites && program.functions.size() > 1) inline_calls(program);
  merge_duplicates(program);
  prune(program);
  if (options.rewrites) {
    analysis.rewrites = rewrite(program);
    if (!options.weights.empty())
      analysis.rewrites["compress_weights"] = compress_weights(program, options.weights);
    merge_duplicates(program);
    prune(program);
    if (const int64_t caches = grow_in_place(program)) {
      analysis.rewrites["grow_in_place"] = caches;
      prune(program);
    }
  }
  order_calls(program);
  return analysis;
}

}  // namespace

// It reads small weights where they lie. If those have changed, that is the failure to report.
Analysis analyse(const Program& imported, const AnalysisOptions& options) {
  Analysis analysis;
  try {
    analysis = after_all_passes(imported, options);
  } catch (const Error&) {
    expect_same_outlines(imported);
    throw;
  }
  expect_same_outlines(imported);
  return analysis;
}

}  // namespace troupe::core
