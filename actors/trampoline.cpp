#include "actors/trampoline.hpp"

#include <algorithm>

#include "base/numbers.hpp"
#include "base/trace/recorder.hpp"
#include "compute/stage/bound_segment.hpp"
#include "graph/selector.hpp"

namespace troupe::core {
namespace {

// In arithmetic operations: a turn is about a millisecond of small kernels.
constexpr double kTurn = 4e6;
constexpr double kCallCost = 200;
// Forks that did less than this between them cost more than they gained.
constexpr double kWorthwhileFork = 2e5;
constexpr int32_t kForksPerThread = 32;
// A slot, and a share of the small tensor that it may hold.
constexpr size_t kBytesPerSlot = 64;

const Value& read(const Source& source, const Value* slots) {
  return source.constant != nullptr ? *source.constant : slots[source.slot];
}

Value take(const Source& source, Value* slots) {
  if (source.is_last_use) return std::move(slots[source.slot]);
  return read(source, slots);
}

}  // namespace

Trampoline::Trampoline(std::shared_ptr<Outbox> outbox, const Tag& tag, UnitId stage,
                       OnReturn on_return)
    : outbox_(std::move(outbox)), tag_(tag), stage_(stage), on_return_(std::move(on_return)) {}

void Trampoline::start(std::shared_ptr<Outbox> outbox, const Tag& tag, UnitId stage,
                       const Routine& routine, std::vector<Value> arguments, OnReturn on_return) {
  const auto trampoline =
      std::make_shared<Trampoline>(std::move(outbox), tag, stage, std::move(on_return));
  const int threads = trampoline->outbox_->threads();
  trampoline->fork_budget_ = threads > 1 ? kForksPerThread * threads : 0;
  trampoline->begin(routine, std::move(arguments), tag.iteration);
  trampoline->outbox_->run_soon(trampoline->continuation());
}

void Trampoline::begin(const Routine& routine, std::vector<Value> arguments, int64_t iteration) {
  slots_ = std::move(arguments);
  slots_.resize(routine.slot_count);
  for (int32_t slot : routine.unread_parameters) slots_[slot] = {};
  frames_.push_back({&routine, routine.code.data(), 0, iteration});
}

Work Trampoline::continuation() {
  return [self = shared_from_this()](double allowance) { self->resume(allowance); };
}

// Once the trampoline has been handed on, another thread may be running it: nothing is touched
// after.
void Trampoline::resume(double allowance) {
  if (outbox_->is_over(tag_.request)) return;
  try {
    spent_ = 0;
    const Pause pause = run(allowance);
    spent_in_all_ += spent_;
    outbox_->count(std::exchange(tally_, {}));
    if (pause == Pause::kYield) return outbox_->run_in_pool(continuation());
    if (pause == Pause::kFork) return fork();
    if (pause == Pause::kEmit) return emit();
    std::vector<Value> results;
    results.reserve(frames_[0].routine->results.size());
    for (const Source& source : frames_[0].routine->results)
      results.push_back(take(source, slots_.data()));
    slots_ = {};
    charge_ = {};
    on_return_(std::move(results));
  } catch (const Error& error) {
    report(error);
  } catch (const std::bad_alloc&) {
    report(LimitError("out of memory"));
  } catch (const std::exception& error) {
    // A plan from the wire may break what kernels assume, and must not end the process.
    report(ModelError("{}", error.what()));
  }
}

Trampoline::Pause Trampoline::run(double allowance) {
  recorder_ = outbox_->recorder();
  const TraceSpan span(recorder_, {.kind = TraceEvent::Kind::kStage,
                                   .figures = {tag_.request, tag_.iteration, stage_}});
  const double turn = std::min(allowance, kTurn);
  for (;;) {
    Frame& frame = frames_.back();
    if (frame.next == frame.routine->code.data() + frame.routine->code.size()) {
      if (frames_.size() == 1) return Pause::kReturned;
      return_to_caller();
      continue;
    }
    const Instruction& instruction = *frame.next;
    if (instruction.segment) {
      if (!run_segment(instruction, slots_.data() + frame.base, allowance)) return Pause::kYield;
      ++frame.next;
      continue;
    }
    if (instruction.callees.empty()) return Pause::kEmit;
    if (instruction.fork_width > 1 && fork_budget_ > 1) return Pause::kFork;
    if (spent_ > turn) return Pause::kYield;
    spent_ += kCallCost;
    call(instruction);
  }
}

bool Trampoline::run_segment(const Instruction& instruction, Value* slots, double allowance) {
  const Segment& segment = *instruction.segment;
  Recent& recent = recent_[instruction.segment_number % recent_.size()];
  if (recent.segment != &segment || !recent.bound->fits(slots)) {
    if (spent_ + segment.invocations().size() * BoundSegment::kLaunchCost > allowance) return false;
    recent = {&segment, find_bound(segment, slots)};
  }
  const BoundSegment& bound = *recent.bound;
  if (spent_ + bound.cost() > allowance) return false;
  spent_ += bound.cost();
  tally_.kernels += bound.launches();
  const auto poll = [this] {
    if (outbox_->is_over(tag_.request)) throw Cancelled("the request is over");
  };
  bound.run(slots, poll, recorder_);
  return true;
}

std::shared_ptr<const BoundSegment> Trampoline::find_bound(const Segment& segment,
                                                           const Value* slots) {
  const Nanoseconds start = recorder_ != nullptr ? clock_now() : 0;
  const int64_t inferences_before = tally_.inferences;
  std::shared_ptr<const BoundSegment> bound = segment.bound_to(slots, tally_);
  if (recorder_ != nullptr && tally_.inferences != inferences_before)
    recorder_->add({TraceEvent::Kind::kSetUp, "infer shapes"}, start, clock_now());
  return bound;
}

// Moves the chosen arm's arguments to the slots from `top` on, and releases the other arms'.
const Instruction::Callee& Trampoline::pass_arguments(const Instruction& call, size_t base,
                                                      size_t top) {
  try {
    const Node& node = *call.node;
    const Value* selector = call.inputs.empty() ? nullptr : &read(call.inputs[0], &slots_[base]);
    const size_t arm = selector == nullptr ? 0 : select_arm(node.call, *selector, node.arms);
    const Instruction::Callee& callee = call.callees[arm];
    if (!call.is_tail_call && depth_below_ + std::ssize(frames_) > kMostNestedCalls)
      throw LimitError("calls are nested more than {} deep", kMostNestedCalls);
    if (top + callee.routine->slot_count > slots_.size())
      reserve_slots(top + callee.routine->slot_count);

    Value* slots = slots_.data() + base;
    Value* parameter = slots_.data() + top;
    if (node.call == CallKind::kClosure)
      parameter = std::ranges::copy(read(call.inputs[0], slots).closure().captures, parameter).out;
    for (const Source& source : callee.arguments) *parameter++ = take(source, slots);
    for (int32_t slot : call.releases) slots[slot] = {};
    for (int32_t slot : callee.routine->unread_parameters) slots_[top + slot] = {};
    return callee;
  } catch (...) {
    rethrow_at(*call.node);
  }
}

void Trampoline::call(const Instruction& instruction) {
  Frame& frame = frames_.back();
  const size_t top = frame.base + frame.routine->slot_count;
  const Instruction::Callee& callee = pass_arguments(instruction, frame.base, top);
  const Routine& routine = *callee.routine;
  if (!instruction.is_tail_call) {
    frames_.push_back({&routine, routine.code.data(), top, 0});
    return;
  }
  const size_t arm = &callee - instruction.callees.data();
  const size_t count = instruction.node->arms[arm].capture_count + callee.arguments.size();
  for (size_t i = 0; i < count; ++i) slots_[frame.base + i] = std::move(slots_[top + i]);
  frame = {&routine, routine.code.data(), frame.base, frame.iteration + 1};
}

void Trampoline::return_to_caller() {
  const Frame callee = frames_.back();
  frames_.pop_back();
  Frame& caller = frames_.back();
  const std::vector<int32_t>& outputs = caller.next++->outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    Value result = take(callee.routine->results[i], slots_.data() + callee.base);
    if (outputs[i] != Segment::kNoSlot) slots_[caller.base + outputs[i]] = std::move(result);
  }
}

void Trampoline::fork() {
  Frame& frame = frames_.back();
  const std::span<const Instruction> calls(frame.next, frame.next->fork_width);
  const size_t top = frame.base + frame.routine->slot_count;
  const double spent_before = spent_in_all_;
  std::vector<Work> children;
  for (const Instruction& call : calls) {
    const Routine& routine = *pass_arguments(call, frame.base, top).routine;
    const auto child = std::make_shared<Trampoline>(outbox_, tag_, stage_, nullptr);
    child->on_return_ = [self = shared_from_this(), child = child.get(), &call,
                         spent_before](std::vector<Value> results) {
      Value* slots = self->slots_.data() + self->frames_.back().base;
      for (size_t i = 0; i < results.size(); ++i)
        if (call.outputs[i] != Segment::kNoSlot) slots[call.outputs[i]] = std::move(results[i]);
      self->spent_in_all_ += child->spent_in_all_;
      if (--self->unfinished_forks_ > 0) return;
      if (self->spent_in_all_ - spent_before < kWorthwhileFork) self->fork_budget_ = 0;
      self->outbox_->run_soon(self->continuation());
    };
    child->depth_below_ = depth_below_ + std::ssize(frames_);
    child->fork_budget_ = fork_budget_ / std::ssize(calls);
    const auto arguments = std::make_move_iterator(slots_.begin() + top);
    child->begin(routine, {arguments, arguments + routine.slot_count}, 0);
    children.push_back(child->continuation());
  }
  frame.next += calls.size();
  unfinished_forks_ = std::ssize(calls);
  for (Work& child : children) outbox_->run_in_pool(std::move(child));
}

void Trampoline::emit() {
  const Instruction& instruction = *frames_.back().next++;
  Value* slots = slots_.data() + frames_.back().base;
  const int64_t index = to_integer(read(instruction.inputs[0], slots).tensor());
  Value value = read(instruction.inputs[1], slots);
  for (int32_t slot : instruction.releases) slots[slot] = {};
  outbox_->emit(tag_.request, index, std::move(value),
                [self = shared_from_this()] { self->outbox_->run_soon(self->continuation()); });
}

void Trampoline::reserve_slots(size_t count) {
  charge_.resize(2 * count * kBytesPerSlot);
  slots_.resize(2 * count);
}

void Trampoline::report(const Error& error) {
  outbox_->count(std::exchange(tally_, {}));
  std::string message = error.what();
  const auto loop = std::find_if(frames_.rbegin(), frames_.rend(),
                                 [](const Frame& frame) { return frame.routine->is_recursive; });
  if (loop != frames_.rend()) message += fmt::format(", step {}", loop->iteration);
  slots_ = {};
  charge_ = {};
  outbox_->fail(tag_.request, Error(error.kind(), message));
}

}  // namespace troupe::core
