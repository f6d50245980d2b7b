#include "codec/fields.hpp"

#include <cstring>

#include <capnp/serialize.h>
#include <kj/io.h>

#include "base/error.hpp"

namespace troupe::core::schema {

capnp::Data::Reader data_of(std::span<const std::byte> bytes) {
  // Cap'n Proto would wrap a larger size silently.
  constexpr size_t kLargestField = size_t{255} << 20;
  if (bytes.size() > kLargestField)
    throw LimitError("a string or attribute of {} bytes is too large to send", bytes.size());
  return {reinterpret_cast<const capnp::byte*>(bytes.data()), bytes.size()};
}

capnp::Data::Reader data_of(const std::string& text) {
  return data_of(std::as_bytes(std::span(text)));
}

std::string text_of(capnp::Data::Reader data) {
  return {data.begin(), data.end()};
}

Shape shape_of(capnp::List<int64_t>::Reader list) {
  Shape shape;
  for (int64_t dim : list) shape.push_back(dim);
  shape.element_count();
  return shape;
}

void write_texts(capnp::List<capnp::Data>::Builder list, std::span<const std::string> texts) {
  for (size_t i = 0; i < texts.size(); ++i) list.set(i, data_of(texts[i]));
}

std::vector<std::string> read_texts(capnp::List<capnp::Data>::Reader list) {
  std::vector<std::string> texts;
  texts.reserve(list.size());
  for (capnp::Data::Reader text : list) texts.push_back(text_of(text));
  return texts;
}

void write_tensor(Tensor::Builder out, const core::Tensor& tensor, bool in_frames) {
  out.setType(static_cast<uint8_t>(tensor.type()));
  out.setShape(array_of(tensor.shape()));
  if (in_frames)
    out.setInFrames();
  else if (tensor.type() == kString)
    write_texts(out.initStrings(tensor.size()), tensor.elements<std::string>());
  else
    out.setBytes(data_of(tensor.bytes()));
}

core::Tensor read_tensor(Tensor::Reader in,
                         FunctionRef<core::Tensor(ElementType, const Shape&)> from_frames) {
  const ElementType type = element_type_numbered(in.getType());
  const Shape shape = shape_of(in.getShape());
  const size_t count = shape.element_count();
  core::Tensor tensor;
  if (type == kString && in.isStrings() && in.getStrings().size() == count) {
    tensor = core::Tensor::of(shape, read_texts(in.getStrings()));
  } else if (type != kString && in.isInFrames()) {
    tensor = from_frames(type, shape);
  } else if (type != kString && in.isBytes() && in.getBytes().size() == count * size_of(type)) {
    tensor = core::Tensor(type, shape);
    if (count > 0) std::memcpy(tensor.mutable_data(), in.getBytes().begin(), tensor.byte_size());
  } else {
    throw ClusterError("a tensor's elements do not fit {}{}", type, shape);
  }
  if (type == kBool)
    for (uint8_t& element : tensor.mutable_elements<uint8_t>())
      element = std::min<uint8_t>(element, 1);
  return tensor;
}

core::Tensor read_tensor(Tensor::Reader in) {
  return read_tensor(in, [](ElementType, const Shape&) -> core::Tensor {
    throw ClusterError("a tensor's elements are missing");
  });
}

core::Tensor flatten(capnp::MessageBuilder& message) {
  const size_t bytes = capnp::computeSerializedSizeInWords(message) * sizeof(capnp::word);
  core::Tensor flat(kUint8, {static_cast<int64_t>(bytes)});
  kj::ArrayOutputStream stream({flat.mutable_data<capnp::byte>(), bytes});
  capnp::writeMessage(stream, message);
  return flat;
}

void read_flat(std::span<const std::byte> bytes, FunctionRef<void(capnp::MessageReader&)> read) {
  // The limit counts each field every time that it is read.
  constexpr uint64_t kReadsPerWord = 16;
  auto words = kj::heapArray<capnp::word>(bytes.size() / sizeof(capnp::word));
  if (words.size() == 0) throw ClusterError("a message is empty");
  std::memcpy(words.asBytes().begin(), bytes.data(), words.asBytes().size());
  try {
    capnp::FlatArrayMessageReader reader(words,
                                         {.traversalLimitInWords = kReadsPerWord * words.size()});
    read(reader);
  } catch (const kj::Exception& error) {
    throw ClusterError("a message is malformed: {}", error.getDescription().cStr());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kModel) throw;
    throw ClusterError("a message is malformed: {}", error.what());
  }
}

}  // namespace troupe::core::schema
