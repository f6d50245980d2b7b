#include "formats/npy.hpp"

#include <sstream>

#include <gmock/gmock.h>

#include "tests/support/files.hpp"
#include "tests/support/literals.hpp"

namespace troupe::core {
namespace {

using namespace std::string_literals;

std::string npy_file(std::string_view type, std::string_view shape, const std::string& data) {
  const std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}\n", type, shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

std::string parsed_npy(const std::string& bytes) {
  return outcome_of([&] { return show(Value(parse_npy(buffer_of(bytes)))); });
}

TEST(Npy, ReadsWhatNumPyWrites) {
  const std::pair<const char*, const char*> cases[] = {
      {"scalar", "f64[]{2.5}"},
      {"empty", "f32[0,3]{}"},
      {"bool", "bool[2]{1,0}"},
      {"fortran", "i16[2,3,2]{0,1,2,3,4,5,6,7,8,9,10,11}"},
      {"big_endian", "f32[2]{1.5,-2}"},
      {"format_2", "i64[2]{1,-2}"},
      {"format_3", "f16[2]{0.5,3}"},
      {"unicode", "str[2]{é😀,a}"},
      {"unicode_big_endian_fortran", "str[2,2]{a,bb,ç,d}"},
      {"bytes", "str[2]{abc,d}"},
  };
  for (const auto& [name, want] : cases)
    EXPECT_EQ(show(Value(read_npy(TROUPE_TEST_DATA "/arrays/"s + name + ".npy"))), want);
}

TEST(Npy, SwapsEachHalfOfAComplexNumber) {
  const Tensor number = read_npy(TROUPE_TEST_DATA "/arrays/complex_big_endian.npy");
  ASSERT_EQ(to_string(number), "complex64[1]");
  EXPECT_THAT(std::vector(number.data<float>(), number.data<float>() + 2),
              testing::ElementsAre(1, 2));
}

TEST(Npy, ReadsOddFilesAndNamesTheFaultOfBadOnes) {
  const std::pair<std::string, const char*> cases[] = {
      {npy_file("'|b1'", "(2,)", "\7\0"s), "bool[2]{1,0}"},
      {npy_file("'|u1'", "(1L, 2L)", "\1\2"), "u8[1,2]{1,2}"},
      {npy_file("'<U1'", "()", "\xff\xff\xff\xff"), "str[]{\uFFFD}"},
      {npy_file("'<U0'", "(2000000000,)", ""), "header is damaged"},
      {"", "it is empty"},
      {"1,2,3", "it is not a .npy file"},
      {"PK\3\4", "it is an .npz archive"},
      {"\x93NUMPY\1\0\xff\xff"s, "it is truncated"},
      {"\x93NUMPY\4\0\0\0"s, ".npy format 4 is not supported"},
      {npy_file("'<f4'", "(2,)", "1234567"), "7 bytes are too few for float32[2]"},
      {npy_file("'<f4'", "(-1,)", ""), "header is damaged"},
      {npy_file("'<f4'", "(4294967296, 4294967296)", ""), "overflows"},
      {npy_file("'|O'", "(1,)", ""), "pickled Python objects"},
      {npy_file("'<M8[s]'", "(1,)", ""), "type \"M8[s]\" is not supported"},
      {npy_file("[('a', '<i4')]", "(1,)", ""), "structured arrays are not supported"},
  };
  for (const auto& [bytes, want] : cases) EXPECT_THAT(parsed_npy(bytes), testing::HasSubstr(want));
}

TEST(Npy, WritesEveryTypeWithoutLoss) {
  const std::pair<const char*, const char*> cases[] = {
      {"f32[2,1]{1,2.5}", "f32[2,1]{1,2.5}"},
      {"i64[]{-3}", "i64[]{-3}"},
      {"bool[0]{}", "bool[0]{}"},
      {"f16[1]{0.5}", "f16[1]{0.5}"},
      {"str[2]{日本語,a}", "str[2]{日本語,a}"},
      {"bf16[2]{1.5,-3}", "f32[2]{1.5,-3}"},
      {"float8_e5m2[1]{6}", "f32[1]{6}"},
      {"int4[2]{-8,7}", "i8[2]{-8,7}"},
      {"uint2[1]{3}", "u8[1]{3}"},
  };
  for (const auto& [value, want] : cases) {
    std::ostringstream out;
    write_npy(out, parse_value(value).tensor());
    EXPECT_EQ(parsed_npy(out.str()), want);
    EXPECT_EQ(out.str().find('\n') % 64, 63) << "the elements are aligned";
  }
}

}  // namespace
}  // namespace troupe::core
