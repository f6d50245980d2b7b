#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/mindir/memory.hpp"
#include "formats/mindir/model.hpp"

namespace troupe::core::mindir {

// A graph with all that a call fixes at load. Each becomes one function of the program.
struct Instance {
  static constexpr StorageId kNoStorage = -1;

  const Graph* graph;
  const Type* result;  // as the caller wants it
  // Of each parameter, numbered from 0. Any parameters beyond the graph's are only handed back.
  std::vector<StorageId> storages;
  // For each storage, the earlier ones that it may overlap.
  std::vector<std::vector<StorageId>> overlaps;
  // The function returns the last values of these storages, after its results.
  std::vector<StorageId> handed_back;
};

// The one whose callers are not known: the entry, or a closure's function.
Instance plain_instance(const Graph& graph, bool has_updates);

// What a function may do to the storages that it is given.
struct Effects {
  // Where one leaf of the result lies.
  struct Source {
    std::optional<StorageId> same_as_given;
    std::optional<size_t> same_as_result;  // an earlier one
    std::set<StorageId> overlapped_given;
    std::set<size_t> overlapped_results;

    friend bool operator==(const Source&, const Source&) = default;
  };

  std::set<StorageId> reads;
  std::set<StorageId> writes;
  std::set<StorageId> updated_parts;  // which only a result can show
  std::set<StorageId> replaced;
  std::optional<std::vector<Source>> sources;  // absent unless it is known to return

  // Makes this true of the other too.
  void join(const Effects& other);

  friend bool operator==(const Effects&, const Effects&) = default;
};

// The work list of instances. Their effects start from nothing and only grow, and a function is
// lowered again whenever those of a callee do.
class Instances {
 public:
  explicit Instances(Program& program) : program_(program) {}

  // A new one is reserved in the program, and pending.
  FunctionId find_or_add(Instance instance);
  const Instance& operator[](FunctionId id) const { return entries_[id].instance; }
  std::optional<FunctionId> take_pending();

  // As far as they are known.
  const Effects& effects_of(FunctionId callee, FunctionId caller);
  void add_effects(FunctionId id, const Effects& effects);

 private:
  struct Entry {
    Instance instance;
    Effects effects;
    std::set<FunctionId> callers;
  };

  Program& program_;
  std::map<std::pair<const Graph*, std::string>, FunctionId> ids_;
  std::deque<Entry> entries_;
  std::set<FunctionId> pending_;
};

}  // namespace troupe::core::mindir
