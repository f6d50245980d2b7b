#include "formats/npy.hpp"

#include <charconv>
#include <cstring>
#include <ostream>

#include "base/error.hpp"
#include "base/mapped_file.hpp"
#include "base/numbers.hpp"
#include "base/utf32.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyType {
  std::string_view code;
  ElementType type;
};

constexpr std::array<NpyType, 14> kNpyTypes = {{
    {"b1", kBool},
    {"i1", kInt8},
    {"i2", kInt16},
    {"i4", kInt32},
    {"i8", kInt64},
    {"u1", kUint8},
    {"u2", kUint16},
    {"u4", kUint32},
    {"u8", kUint64},
    {"f2", kFloat16},
    {"f4", kFloat32},
    {"f8", kFloat64},
    {"c8", kComplex64},
    {"c16", kComplex128},
}};

// How one element lies in the file.
struct NpyItem {
  ElementType type;
  size_t bytes;
  size_t word;  // the unit whose bytes a byte order arranges
  bool big_endian;
};

[[noreturn]] void refuse_npy_header() {
  throw InputError("its .npy header is damaged");
}

std::string_view without_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

// The header is a Python dictionary with three keys. This is its text from a key's value on.
std::string_view npy_entry(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) refuse_npy_header();
  return without_spaces(header.substr(colon + 1));
}

// Takes a number off the front of `text`.
int64_t take_npy_number(std::string_view& text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || number < 0) refuse_npy_header();
  text.remove_prefix(end - text.data());
  return number;
}

Shape parse_npy_shape(std::string_view text) {
  if (!text.starts_with('(')) refuse_npy_header();
  Shape shape;
  for (text = without_spaces(text.substr(1)); !text.starts_with(')');) {
    shape.push_back(take_npy_number(text));
    // Python 2 wrote an L after a long integer.
    text.remove_prefix(std::min(text.find_first_not_of("L, "), text.size()));
  }
  return shape;
}

NpyItem parse_npy_item(std::string_view text) {
  if (text.starts_with('[')) throw InputError("structured arrays are not supported");
  if (!text.starts_with('\'') && !text.starts_with('"')) refuse_npy_header();
  std::string_view code = text.substr(1, text.find(text[0], 1) - 1);
  const bool big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);

  if (code.starts_with('O'))
    throw InputError("it holds pickled Python objects; save strings with .astype(str)");
  if (code.starts_with('U') || code.starts_with('S')) {
    const size_t word = code.starts_with('U') ? sizeof(char32_t) : 1;
    code.remove_prefix(1);
    const int64_t length = take_npy_number(code);
    // NumPy gives even empty strings a width. Without one, a tiny file could hold any number.
    if (length < 1 || length > INT32_MAX) refuse_npy_header();
    return {kString, length * word, word, big_endian};
  }
  const auto* found = std::ranges::find(kNpyTypes, code, &NpyType::code);
  if (found == kNpyTypes.end())
    throw InputError("NumPy's type \"{}\" is not supported", code.substr(0, 16));
  const size_t bytes = size_of(found->type);
  return {found->type, bytes, code.starts_with('c') ? bytes / 2 : bytes, big_endian};
}

std::string read_npy_string(std::string_view bytes, const NpyItem& item) {
  std::string text(bytes);
  if (item.word > 1) {
    std::u32string characters(bytes.size() / item.word, 0);
    std::memcpy(characters.data(), bytes.data(), bytes.size());
    if (item.big_endian)
      for (char32_t& character : characters) character = __builtin_bswap32(character);
    text = to_utf8(characters);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

// Takes elements from the file in its order, in which the first axis varies fastest if `fortran`.
Tensor read_npy_elements(std::string_view data, const NpyItem& item, const Shape& shape,
                         bool fortran) {
  Tensor tensor(item.type, shape);
  if (item.type != kString && item.type != kBool && !item.big_endian && !fortran) {
    data.copy(tensor.mutable_data<char>(), tensor.byte_size());
    return tensor;
  }
  const Shape strides = shape.strides();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    int64_t target = fortran ? 0 : i;
    for (int64_t axis = 0, rest = i; fortran && axis < shape.rank(); rest /= shape[axis++])
      target += rest % shape[axis] * strides[axis];
    const std::string_view bytes = data.substr(i * item.bytes, item.bytes);
    if (item.type == kString) {
      tensor.mutable_data<std::string>()[target] = read_npy_string(bytes, item);
    } else if (item.type == kBool) {
      tensor.mutable_data<bool>()[target] = bytes[0] != 0;
    } else {
      const size_t flip = item.big_endian ? item.word - 1 : 0;
      char* element = tensor.mutable_data<char>() + target * item.bytes;
      for (size_t k = 0; k < item.bytes; ++k) element[k] = bytes[k ^ flip];
    }
  }
  return tensor;
}

void write_npy_header(std::ostream& out, std::string_view code, const Shape& shape) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kPreambleBytes = 10;
  std::string sizes;
  for (int64_t size : shape) sizes += fmt::format("{},", size);
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", code, sizes);
  header.append(kAlignment - 1 - (kPreambleBytes + header.size()) % kAlignment, ' ');
  header += '\n';
  out << kNpyMagic << '\1' << '\0' << static_cast<char>(header.size())
      << static_cast<char>(header.size() >> 8) << header;
}

void write_npy_strings(std::ostream& out, const Tensor& tensor) {
  size_t longest = 1;
  for (const std::string& text : tensor.elements<std::string>())
    longest = std::max(longest, to_utf32(text).size());
  write_npy_header(out, fmt::format("U{}", longest), tensor.shape());
  for (const std::string& text : tensor.elements<std::string>()) {
    std::u32string characters = to_utf32(text);
    characters.resize(longest);
    out.write(reinterpret_cast<const char*>(characters.data()), longest * sizeof(char32_t));
  }
}

Tensor widened_for_npy(const Tensor& tensor) {
  const ElementType integer = is_signed_integer(tensor.type()) ? kInt8 : kUint8;
  Tensor wide(is_float(tensor.type()) ? kFloat32 : integer, tensor.shape());
  const Tensor narrow = tensor.aligned();
  for (int64_t i = 0; i < wide.size(); ++i) set_number(wide, i, number_at(narrow, i));
  return wide;
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path) {
  const std::shared_ptr<MappedFile> file = MappedFile::open(path);
  try {
    return file->read_unchanged([&] { return parse_npy(file); });
  } catch (const Error& error) {
    throw error.within("cannot read " + path.string());
  }
}

Tensor parse_npy(const std::shared_ptr<Buffer>& bytes) {
  std::string_view rest = bytes->text();
  if (rest.empty()) throw InputError("it is empty");
  if (rest.starts_with("PK"))
    throw InputError("it is an .npz archive; save one array with np.save");
  if (!rest.starts_with(kNpyMagic)) throw InputError("it is not a .npy file");
  const auto take = [&](size_t count) {
    if (count > rest.size()) throw InputError("it is truncated");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  };

  take(kNpyMagic.size());
  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) throw InputError(".npy format {} is not supported", version);
  uint32_t header_size = 0;
  const std::string_view size_bytes = take(version == 1 ? 2 : 4);
  std::memcpy(&header_size, size_bytes.data(), size_bytes.size());
  const std::string_view header = take(header_size);

  const NpyItem item = parse_npy_item(npy_entry(header, "descr"));
  const Shape shape = parse_npy_shape(npy_entry(header, "shape"));
  const bool fortran = npy_entry(header, "fortran_order").starts_with("True");
  if (std::cmp_greater(shape.element_count(), rest.size() / item.bytes))
    throw InputError("it is truncated: {} bytes are too few for {}{}", rest.size(), item.type,
                     shape);
  return read_npy_elements(rest, item, shape, fortran);
}

void write_npy(std::ostream& out, const Tensor& tensor) {
  if (tensor.type() == kString) return write_npy_strings(out, tensor);
  const auto* found = std::ranges::find(kNpyTypes, tensor.type(), &NpyType::type);
  if (found == kNpyTypes.end()) return write_npy(out, widened_for_npy(tensor));
  write_npy_header(out, found->code, tensor.shape());
  out.write(tensor.data<char>(), tensor.byte_size());
}

}  // namespace troupe::core
