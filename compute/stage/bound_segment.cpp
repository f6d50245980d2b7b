#include "compute/stage/bound_segment.hpp"

#include <array>

#include "compute/stage/arena.hpp"
#include "compute/stage/kernel_log.hpp"

namespace troupe::core {
namespace {

// A tensor that is carried round a loop and grows keeps room, so appending is amortised O(1).
Tensor grown(const Tensor& old, ElementType type, const Shape& shape) {
  const size_t bytes = shape.element_count() * size_of(type);
  if (old.capacity() >= bytes) return {type, shape, old.data(), old.buffer()};
  std::shared_ptr<Buffer> buffer = Buffer::allocate(bytes + old.byte_size() / 2);
  const std::byte* data = buffer->bytes().data();
  return {type, shape, data, std::move(buffer)};
}

}  // namespace

bool BoundSegment::Expected::fits_otherwise(const Value& value) const {
  switch (kind) {
    case FactKind::kTensor:
      return value.tensor() == elements;
    case FactKind::kSequence:
      return value.is_sequence() && value.sequence().type == type;
    case FactKind::kClosure:
      return value.is_closure();
    default:
      return value.is_none();
  }
}

// A kernel that streams large constants first asks for the small things that are read up to the
// next such kernel. Each would otherwise cost a wait for memory, and any earlier it would be lost.
void BoundSegment::plan_prefetches() {
  constexpr size_t kFewestBytesToEmptyCaches = 8 << 20;
  constexpr size_t kLargestSmall = 32 << 10;
  constexpr size_t kLargestPrefetched = 8 << 10;
  constexpr size_t kLineBytes = 64;

  size_t constant_bytes = 0;
  for (const Input& input : inputs_)
    if (input.constant != nullptr) constant_bytes += byte_size(*input.constant);
  if (constant_bytes < kFewestBytesToEmptyCaches) return;

  Action* streaming = &actions_.front();
  for (Action& action : actions_) {
    Stretch& wanted = streaming->wanted_soon;
    const auto prefetch = [&](const void* address) { wanted.append(wanted_soon_, address); };
    if (action.invocation->kernel.has(kKeepsState)) prefetch(action.op);
    for (const Input& input : action.inputs.of(inputs_)) {
      if (input.constant == nullptr) continue;
      prefetch(input.constant);
      const Tensor& tensor = input.constant->tensor();
      if (!tensor) continue;
      prefetch(&tensor.buffer());
      prefetch(tensor.shape().end());
      if (tensor.byte_size() > kLargestSmall) streaming = &action;
      if (tensor.byte_size() > kLargestPrefetched) continue;
      for (size_t at = 0; at < tensor.byte_size(); at += kLineBytes) prefetch(tensor.data() + at);
    }
  }
}

void BoundSegment::run(Value* frame, FunctionRef<void()> poll, Recorder* recorder) const {
  constexpr size_t kFewOperands = 32;
  std::array<Value*, kFewOperands> few;
  std::vector<Value*> many(most_operands_ > kFewOperands ? most_operands_ : 0);
  Value** pointers = many.empty() ? few.data() : many.data();

  KernelLog log(recorder, launches_);
  const Action* current = actions_.data();
  try {
    const Arena arena(arena_bytes_);
    for (const Action& action : actions_) {
      current = &action;
      if (action.is_long) poll();
      for (const void* address : action.wanted_soon.of(wanted_soon_))
        __builtin_prefetch(address, 0, 2);
      const bool launches = action.kind >= Action::Kind::kLaunch;
      const Nanoseconds start = launches ? log.now() : 0;
      perform(action, frame, arena.data(), pointers);
      if (launches) log.add(action.invocation, start);
      for (int32_t slot : action.releases.of(releases_)) frame[slot] = {};
    }
  } catch (...) {
    log.hand_over();
    rethrow_at(*current->invocation->node);
  }
  log.hand_over();
}

void BoundSegment::perform(const Action& action, Value* frame, std::byte* arena,
                           Value** pointers) const {
  const std::span<Value*> in(pointers, action.inputs.count);
  const std::span<Value*> out(pointers + in.size(), action.outputs.count);
  for (size_t i = 0; i < in.size(); ++i) {
    const Input& input = action.inputs.of(inputs_)[i];
    in[i] = input.constant != nullptr ? input.constant : frame + input.slot;
  }

  const bool reuses = action.reuse != Action::Reuse::kNothing && in[0]->tensor().is_exclusive();
  for (size_t i = 0; i < out.size(); ++i) {
    const Output& output = action.outputs.of(outputs_)[i];
    out[i] = frame + output.slot;
    Tensor& tensor = out[i]->tensor();
    if (action.kind == Action::Kind::kLaunchToMake) continue;
    if (action.kind == Action::Kind::kCopy) {
      *out[i] = *in[i];
    } else if (action.kind == Action::Kind::kView) {
      tensor = in[0]->tensor().reshaped(*output.shape);
    } else if (i == 0 && reuses && action.reuse == Action::Reuse::kTensor) {
      tensor = std::move(in[0]->tensor());
      in[0] = out[0];
    } else if (i == 0 && reuses) {
      tensor = grown(in[0]->tensor(), output.type, *output.shape);
    } else if (output.offset == kOwnBuffer) {
      tensor = Tensor(output.type, *output.shape);
    } else {
      tensor = Tensor(output.type, *output.shape, arena + output.offset, nullptr);
    }
  }

  if (action.kind < Action::Kind::kLaunch) return;
  if (action.widens)
    action.invocation->kernel.run_widened(Inputs(in), Outputs(out));
  else
    action.op->run(Inputs(in, action.dying), Outputs(out));
}

}  // namespace troupe::core
