#include "formats/onnx/value_file.hpp"

#include <protozero/pbf_writer.hpp>

#include "formats/companion_file.hpp"
#include "formats/onnx/fields.hpp"
#include "formats/onnx/message.hpp"
#include "formats/onnx/tensor_proto.hpp"

namespace troupe::core::onnx {
namespace {

class ValueReader {
 public:
  ValueReader(TensorReader& tensors, ElementType declared)
      : tensors_(tensors), declared_(declared) {}

  Tensor read_tensor(std::string_view proto) {
    Tensor tensor = tensors_.read(proto).value;
    // From before NumPy could hold bfloat16, test data has its bits as uint16.
    const bool is_bits = declared_ == kBfloat16 && tensor.type() == kUint16;
    // Whoever gets an input may write a result over its file, so it must not stay mapped.
    const bool is_mapped = tensor.buffer() && !tensor.buffer()->writable();
    if (!is_bits && !is_mapped) return tensor;
    Tensor copy =
        Tensor(is_bits ? kBfloat16 : tensor.type(), tensor.shape(), tensor.data(), nullptr).clone();
    expect_unchanged(tensor);
    return copy;
  }

  Sequence read_sequence(std::string_view proto) {
    Sequence sequence{declared_, {}};
    for (Message fields(proto); fields.next();) {
      if (fields.field() == ContainerField::kKind &&
          fields.integer() > ContainerField::kHoldsTensors)
        throw InputError("only sequences of tensors are supported");
      if (fields.field() != ContainerField::kTensor) continue;
      items_.spend();
      const Tensor& item = sequence.items.emplace_back(read_tensor(fields.bytes()));
      sequence.type = sequence.items.front().type();
      if (item.type() != sequence.type)
        throw InputError("the sequence mixes {} and {}", sequence.type, item.type());
    }
    return sequence;
  }

  // A tensor may stand for the optional that holds it. Its name or its bytes tell it apart.
  Value read_optional(std::string_view proto) {
    for (Message fields(proto); fields.next();)
      if (fields.field() > ContainerField::kLast) return read_tensor(proto);
    Value value;
    for (Message fields(proto); fields.next();) {
      if (fields.field() == ContainerField::kTensor) value = read_tensor(fields.bytes());
      if (fields.field() == ContainerField::kSequence) value = read_sequence(fields.bytes());
      if (fields.field() > ContainerField::kSequence)
        throw InputError("it is not an OptionalProto that holds a tensor, a sequence or nothing");
    }
    return value;
  }

 private:
  TensorReader& tensors_;
  ElementType declared_;
  Allowance items_ = allowance_of_parts();
};

std::string encode_container(std::string_view name, int32_t kind, uint32_t field,
                             const std::vector<std::string>& contents) {
  std::string proto;
  protozero::pbf_writer writer(proto);
  if (!name.empty()) writer.add_string(ContainerField::kName, name.data(), name.size());
  writer.add_int32(ContainerField::kKind, kind);
  for (const std::string& content : contents) writer.add_message(field, content);
  return proto;
}

std::string encode_sequence(const Sequence& sequence, std::string_view name) {
  std::vector<std::string> items;
  items.reserve(sequence.items.size());
  for (const Tensor& item : sequence.items) items.push_back(encode_tensor(item, ""));
  return encode_container(name, ContainerField::kHoldsTensors, ContainerField::kTensor, items);
}

}  // namespace

Value read_value(const std::filesystem::path& path, const Fact& declared) {
  const std::shared_ptr<MappedFile> file = MappedFile::open(path);
  try {
    refuse_lfs_pointer(file->text());
    TensorReader tensors(file, ExternalData(path));
    ValueReader reader(tensors, declared.type);
    return file->read_unchanged([&]() -> Value {
      if (declared.may_be_none) return reader.read_optional(file->text());
      if (declared.is_sequence()) return reader.read_sequence(file->text());
      if (file->text().empty()) throw InputError("it is empty");
      return reader.read_tensor(file->text());
    });
  } catch (const Error& error) {
    throw Error(error.kind() == ErrorKind::kLimit ? ErrorKind::kLimit : ErrorKind::kInput,
                fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

std::string encode_value(const Value& value, const Fact& declared, std::string_view name) {
  if (value.is_none()) return encode_container(name, ContainerField::kHoldsNothing, 0, {});
  if (!declared.may_be_none)
    return value.is_tensor() ? encode_tensor(value.tensor(), name)
                             : encode_sequence(value.sequence(), name);
  if (value.is_tensor())
    return encode_container(name, ContainerField::kHoldsTensors, ContainerField::kTensor,
                            {encode_tensor(value.tensor(), "")});
  return encode_container(name, ContainerField::kHoldsSequences, ContainerField::kSequence,
                          {encode_sequence(value.sequence(), "")});
}

}  // namespace troupe::core::onnx
