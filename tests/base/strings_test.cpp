#include "base/strings.hpp"

#include <cstdint>

#include <gtest/gtest.h>

#include "base/parse_number.hpp"

namespace troupe::core {
namespace {

TEST(ParseNumber, TakesAllOfTheTextOrNothing) {
  EXPECT_EQ(parse_number<uint16_t>("65535"), 65535);
  EXPECT_EQ(parse_number<int>("-7"), -7);
  EXPECT_EQ(parse_number<uint8_t>("fF", 16), 255);
  EXPECT_EQ(parse_number<double>("1.5e3"), 1500);
  for (const char* text : {"", "65536", "-1", "+1", " 1", "1 ", "1x", "1.0"})
    EXPECT_EQ(parse_number<uint16_t>(text), std::nullopt) << text;
}

TEST(Strings, LoseTheirPadding) {
  EXPECT_EQ(trimmed(without_byte_order_mark("\xEF\xBB\xBF\t a b \r\n")), "a b");
  EXPECT_EQ(trimmed(" \n"), "");
  EXPECT_EQ(without_byte_order_mark("\xEF\xBB"), "\xEF\xBB");
}

TEST(Strings, LowerOnlyAscii) {
  EXPECT_EQ(ascii_lower_case("@AZ[É"), "@az[É");
}

TEST(Strings, DecodeOnlyWholeEscapes) {
  EXPECT_EQ(percent_decoded("a%20%c3%A9%2541"), "a é%41");
  EXPECT_EQ(percent_decoded("%%4g%-1%4"), "%%4g%-1%4");
}

}  // namespace
}  // namespace troupe::core
