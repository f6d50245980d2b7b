#include "base/printable.hpp"

#include <gtest/gtest.h>

namespace troupe::core {
namespace {

TEST(Printable, EscapesControlsAndWhatIsNotUtf8) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"", ""},
      {"a/b \"c\" <d>", "a/b \"c\" <d>"},
      {"\u00e9\u20ac\U0001F600", "\u00e9\u20ac\U0001F600"},
      {{"\0\n\x1b\x7f", 4}, R"(\x00\x0a\x1b\x7f)"},
      {"\xc2\x9b", R"(\xc2\x9b)"},                  // a control of the second set
      {"\xff\x80z", R"(\xff\x80z)"},                // no character starts so
      {"\xe2\x82", R"(\xe2\x82)"},                  // cut short
      {"\xe2zz", R"(\xe2zz)"},                      // not continued
      {"\xe0\x80\xaf", R"(\xe0\x80\xaf)"},          // longer than it need be
      {"\xed\xa0\x80", R"(\xed\xa0\x80)"},          // a surrogate
      {"\xf4\x90\x80\x80", R"(\xf4\x90\x80\x80)"},  // past the last
  };
  for (const auto& [name, shown] : cases) EXPECT_EQ(printable(name), shown);
}

}  // namespace
}  // namespace troupe::core
