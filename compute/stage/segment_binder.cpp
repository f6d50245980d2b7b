// Binds a segment to a signature: runs the shape rules, folds what the signature decides, plans the
// arena.

#include <algorithm>
#include <numeric>

#include "compute/stage/arena_planner.hpp"
#include "compute/stage/bound_segment.hpp"

namespace troupe::core {
namespace {

// Past these, what the signature decides is still computed on each run rather than kept.
constexpr double kLargestKeptBytes = 64 << 10;
constexpr double kCostliestKept = 1e6;
constexpr double kLongKernelCost = 1e6;

bool is_narrow(const Fact& fact) {
  return fact.is_tensor() && is_narrow_float(fact.type);
}

// Whether the elements of `part` would be the first ones of `whole`.
bool is_prefix(const Shape& part, const Shape& whole) {
  if (part.rank() != whole.rank()) return false;
  int64_t axis = 0;
  while (axis < part.rank() && part[axis] == 1 && whole[axis] == 1) ++axis;
  return axis < part.rank() && part[axis] < whole[axis] &&
         std::equal(part.begin() + axis + 1, part.end(), whole.begin() + axis + 1);
}

}  // namespace

class BoundSegment::Binder {
 public:
  Binder(BoundSegment& bound, const Segment& segment, Tally& tally)
      : bound_(bound),
        segment_(segment),
        tally_(tally),
        facts_(segment.operands().size()),
        constants_(facts_.size()),
        in_frame_(facts_.size()),
        storages_(facts_.size()),
        storage_of_(facts_.size()) {
    std::iota(storage_of_.begin(), storage_of_.end(), 0);
  }

  void build(const Value* frame) {
    take_signature(frame);
    bound_.actions_.reserve(segment_.invocations().size());
    for_each_invocation([&](int32_t index) { bound_.actions_.push_back(decide(index)); });
    for_each_invocation([&](int32_t index) { place_outputs(index); });
    bound_.arena_bytes_ = arena_.size();
    drop_idle_actions();
    bound_.plan_prefetches();
  }

 private:
  // The memory that a tensor and its views share.
  struct Storage {
    int32_t last_invocation = -1;
    bool escapes = false;  // it may be kept beyond the segment
    size_t offset = kOwnBuffer;
    size_t bytes = 0;
  };

  template <class Body>
  void for_each_invocation(const Body& body) {
    for (int32_t index = 0; index < std::ssize(segment_.invocations()); ++index) {
      try {
        body(index);
      } catch (...) {
        rethrow_at(*segment_.invocations()[index].node);
      }
    }
  }

  void take_signature(const Value* frame) {
    for (size_t id = 0; id < facts_.size(); ++id) {
      const Segment::Operand& operand = segment_.operands()[id];
      if (operand.slot == Segment::kNoSlot) {
        const Tensor& tensor = operand.constant.tensor();
        facts_[id] = tensor ? Fact::constant(tensor) : Fact::none();
        constants_[id] = const_cast<Value*>(&operand.constant);
      }
      if (!operand.comes_in) continue;
      const Tensor& tensor = frame[operand.slot].tensor();
      const bool keyed = tensor && operand.is_keyed;
      facts_[id] = keyed ? Fact::constant(tensor.clone()) : Fact::outline(frame[operand.slot]);
      bound_.signature_.push_back({operand.slot, tensor && !keyed, facts_[id].kind, facts_[id].type,
                                   tensor ? tensor.shape() : Shape(), facts_[id].value});
      in_frame_[id] = true;
      note_use(id, id);
    }
  }

  Action decide(int32_t index) {
    const Segment::Invocation& invocation = segment_.invocations()[index];
    const Kernel& kernel = invocation.kernel;
    std::vector<const Fact*> in;
    in.reserve(invocation.inputs.size());
    for (int32_t id : invocation.inputs) in.push_back(&facts_[id]);
    ++tally_.inferences;
    Facts out = kernel.infer(InputFacts(in));

    Action action{&invocation, &kernel.op(), Action::Kind::kCopy};
    double cost = 0;
    if (kernel.has(kMakesOutputs)) {
      action.kind = Action::Kind::kLaunchToMake;
      cost = kernel.op().Op::cost(InputFacts(in), out);
    } else if (!all_known(out)) {
      for (size_t i = 0; i < out.size(); ++i)
        add_output(action, {slot_of(invocation.outputs[i]), out[i].type,
                            &*bound_.shapes_.insert(Kernel::shape_to_allocate(out[i])).first});
      cost = kernel.op().cost(InputFacts(in), out);
      action.kind = kind_for(invocation, out, cost);
      if (action.kind == Action::Kind::kCopy) fold(invocation, out);
    }
    for (size_t i = 0; i < out.size(); ++i) {
      // The kernel's result counts, whatever inference said of it.
      if (action.kind != Action::Kind::kCopy) out[i].value = {};
      facts_[invocation.outputs[i]] = std::move(out[i]);
    }

    if (action.kind == Action::Kind::kCopy)
      publish_known_outputs(action);
    else
      wire(action, index, cost);
    note_releases(action, index);
    bound_.most_operands_ =
        std::max<size_t>(bound_.most_operands_, action.inputs.count + action.outputs.count);
    return action;
  }

  Action::Kind kind_for(const Segment::Invocation& invocation, const Facts& out,
                        double cost) const {
    const auto is_known = [&](int32_t id) { return facts_[id].value || facts_[id].is_none(); };
    const auto decides_shapes = [&](int32_t id) { return segment_.decides_shapes(id); };
    double bytes = 0;
    for (const Fact& fact : out) bytes += estimated_elements(fact) * size_of(fact.type);
    if (!invocation.kernel.has(kNeverFolded) && std::ranges::all_of(invocation.inputs, is_known) &&
        (std::ranges::any_of(invocation.outputs, decides_shapes) ||
         (bytes <= kLargestKeptBytes && cost <= kCostliestKept)))
      return Action::Kind::kCopy;
    if (invocation.kernel.has(kView)) return Action::Kind::kView;
    return bytes == 0 ? Action::Kind::kAllocate : Action::Kind::kLaunch;
  }

  void fold(const Segment::Invocation& invocation, Facts& out) {
    std::vector<Value> values;
    values.reserve(invocation.inputs.size());
    for (int32_t id : invocation.inputs) values.emplace_back(facts_[id].value);
    values = invocation.kernel.run(values, out);
    tally_.kernels += static_cast<int>(!invocation.kernel.has(kView));
    for (size_t i = 0; i < out.size(); ++i) out[i] = Fact::constant(values[i].tensor());
  }

  // Known values stay in the bound segment, and get a slot only if they are read after the segment.
  void publish_known_outputs(Action& action) {
    action.outputs = {};
    for (int32_t id : action.invocation->outputs) {
      if (!segment_.operands()[id].lives_on) continue;
      add_input(action, id);
      add_output(action, {slot_of(id)});
    }
  }

  void wire(Action& action, int32_t index, double cost) {
    const Segment::Invocation& invocation = *action.invocation;
    for (size_t i = 0; i < invocation.inputs.size(); ++i) {
      const int32_t id = invocation.inputs[i];
      add_input(action, id);
      action.widens |= is_narrow(facts_[id]);
      if (i < 64 && dies_at(id, index) && std::ranges::count(invocation.inputs, id) == 1)
        action.dying |= uint64_t{1} << i;
      if (action.kind == Action::Kind::kLaunchToMake) storages_[storage_of_[id]].escapes = true;
    }
    for (int32_t id : invocation.outputs) {
      if (action.kind == Action::Kind::kLaunchToMake) add_output(action, {slot_of(id)});
      action.widens |= is_narrow(facts_[id]);
      in_frame_[id] = true;
      note_use(id, action.kind == Action::Kind::kView ? storage_of_[invocation.inputs[0]] : id);
    }
    action.widens &= invocation.kernel.has(kWidens) && action.kind == Action::Kind::kLaunch;
    action.is_long = cost >= kLongKernelCost;
    bound_.cost_ += cost + kLaunchCost;
    bound_.launches_ += static_cast<int>(action.kind >= Action::Kind::kLaunch);
  }

  void note_use(int32_t id, int32_t storage) {
    storage_of_[id] = storage;
    storages_[storage].last_invocation =
        std::max(storages_[storage].last_invocation, segment_.last_invocation(id));
    storages_[storage].escapes |= segment_.operands()[id].lives_on;
  }

  void note_releases(Action& action, int32_t index) {
    for (const auto* ids : {&action.invocation->inputs, &action.invocation->outputs}) {
      for (int32_t id : *ids) {
        if (!dies_at(id, index)) continue;
        action.releases.append(bound_.releases_, slot_of(id));
        in_frame_[id] = false;
      }
    }
  }

  void place_outputs(int32_t index) {
    Action& action = bound_.actions_[index];
    const Segment::Invocation& invocation = *action.invocation;
    for (size_t i = 0; action.kind == Action::Kind::kLaunch && i < invocation.outputs.size(); ++i) {
      Output& output = action.outputs.of(bound_.outputs_)[i];
      Storage& storage = storages_[invocation.outputs[i]];
      storage.bytes = output.shape->element_count() * size_of(output.type);
      const Action::Reuse reuse = i == 0 ? possible_reuse(action) : Action::Reuse::kNothing;
      if (storage.escapes || output.type == kString || storage.bytes <= Tensor::kInlineBytes) {
        if (i == 0) action.reuse = reuse;
        continue;
      }
      if (reuse == Action::Reuse::kTensor && may_overwrite_input(invocation, index))
        storage.offset =
            std::exchange(storages_[storage_of_[invocation.inputs[0]]].offset, kOwnBuffer);
      else
        storage.offset = arena_.take(storage.bytes);
      output.offset = storage.offset;
    }
    for (const auto* ids : {&invocation.inputs, &invocation.outputs})
      for (int32_t id : *ids)
        if (Storage& storage = storages_[storage_of_[id]];
            storage.last_invocation == index && storage.offset != kOwnBuffer)
          arena_.give_back(std::exchange(storage.offset, kOwnBuffer), storage.bytes);
  }

  Action::Reuse possible_reuse(const Action& action) const {
    if ((action.dying & 1) == 0) return Action::Reuse::kNothing;
    const Fact& input = facts_[action.invocation->inputs[0]];
    const Output& output = action.outputs.of(bound_.outputs_)[0];
    if (!input.is_tensor() || input.type != output.type || input.type == kString)
      return Action::Reuse::kNothing;
    const Shape shape = *input.shape.concrete();
    if (action.invocation->kernel.has(kInPlace) && shape == *output.shape)
      return Action::Reuse::kTensor;
    const bool has_buffer = shape.element_count() * size_of(input.type) > Tensor::kInlineBytes;
    return action.invocation->kernel.has(kAppends) && has_buffer && is_prefix(shape, *output.shape)
               ? Action::Reuse::kRoomAfter
               : Action::Reuse::kNothing;
  }

  // In the arena nothing counts references, so no view of the input may have a later reader.
  bool may_overwrite_input(const Segment::Invocation& invocation, int32_t index) const {
    const int32_t storage = storage_of_[invocation.inputs[0]];
    const auto shares_it = [&](int32_t id) { return storage_of_[id] == storage; };
    return storages_[storage].offset != kOwnBuffer && storages_[storage].last_invocation == index &&
           std::ranges::count_if(invocation.inputs, shares_it) == 1;
  }

  void drop_idle_actions() {
    std::erase_if(bound_.actions_, [](const Action& action) {
      return action.kind == Action::Kind::kCopy && action.outputs.count == 0 &&
             action.releases.count == 0;
    });
    bound_.actions_.shrink_to_fit();
  }

  void add_input(Action& action, int32_t id) {
    action.inputs.append(bound_.inputs_, input_for(id));
  }
  void add_output(Action& action, const Output& output) {
    action.outputs.append(bound_.outputs_, output);
  }

  Input input_for(int32_t id) {
    if (in_frame_[id]) return {nullptr, slot_of(id)};
    if (constants_[id] == nullptr)
      constants_[id] = &bound_.constants_.emplace_back(facts_[id].value);
    return {constants_[id]};
  }

  int32_t slot_of(int32_t id) const { return segment_.operands()[id].slot; }

  bool dies_at(int32_t id, int32_t index) const {
    return in_frame_[id] && segment_.last_invocation(id) == index &&
           !segment_.operands()[id].lives_on;
  }

  BoundSegment& bound_;
  const Segment& segment_;
  Tally& tally_;
  Facts facts_;
  std::vector<Value*> constants_;
  std::vector<bool> in_frame_;
  std::vector<Storage> storages_;
  std::vector<int32_t> storage_of_;
  ArenaPlanner arena_;
};

BoundSegment::BoundSegment(const Segment& segment, const Value* frame, Tally& tally) {
  Binder(*this, segment, tally).build(frame);
}

}  // namespace troupe::core
