#include "text/grammar/string_formats.hpp"

#include <map>

#include <fmt/core.h>

#include "text/tokenizer/characters.hpp"

namespace troupe::core::masking {
namespace {

std::string date_pattern() {
  const std::string year = R"((000[1-9]|00[1-9]\d|0[1-9]\d\d|[1-9]\d{3}))";
  const std::string by_four = "(0[48]|[2468][048]|[13579][26])";
  const std::string day =
      R"(((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))";
  return fmt::format(R"(({0}-{1}|(\d\d{2}|{2}00)-02-29))", year, day, by_four);
}

// As RFC 3339 has it, which skips no unit between two others.
std::string duration_pattern() {
  const std::string time = "T(#H(#M(#S)?)?|#M(#S)?|#S)";
  const std::string whole = fmt::format("P((#Y(#M(#D)?)?|#M(#D)?|#D)({0})?|{0}|#W)", time);
  return tokenization::replaced(whole, "#", R"(\d{1,5})");
}

std::string ipv6_pattern() {
  const auto groups = [](int least, int most) -> std::string {
    if (most == 0) return "";
    return fmt::format("({0}(:{0}){{{1},{2}}}){3}", "[0-9a-fA-F]{1,4}", std::max(least - 1, 0),
                       most - 1, least == 0 ? "?" : "");
  };
  std::string pattern = groups(8, 8);
  for (int before = 0; before < 8; ++before)
    pattern += "|" + groups(before, before) + "::" + groups(0, 7 - before);
  return pattern;
}

std::string uuid_pattern(std::string_view version, std::string_view variant) {
  return fmt::format("{0}{{8}}-{0}{{4}}-{1}{0}{{3}}-{2}{0}{{3}}-{0}{{12}}", "[0-9a-fA-F]", version,
                     variant);
}

std::map<std::string_view, std::string> format_patterns() {
  const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = clock + R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])" + clock + ")";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string ipv4 = octet + R"((\.)" + octet + "){3}";
  // Five labels of this length stay within the 253 characters of a name.
  const std::string rest_of_label = "([a-zA-Z0-9-]{0,46}[a-zA-Z0-9])?";
  const std::string subdomain = "([a-zA-Z0-9]" + rest_of_label + R"(\.))";
  const std::string host = subdomain + "{0,4}[a-zA-Z]" + rest_of_label;
  const std::string port = R"(([1-9]\d{0,3}|[1-5]\d{4}))";
  const std::string in_uri = R"(([\w.~!$&'()*+,;=:@/?-]|%[0-9a-fA-F]{2})*)";
  return {
      {"date", date_pattern()},
      {"time", time},
      {"date-time", date_pattern() + "T" + time},
      {"duration", duration_pattern()},
      {"email", R"([\w%'+-]+(\.[\w%'+-]+)*@)" + subdomain + "{1,4}[a-zA-Z]{2,24}"},
      {"hostname", host},
      {"ipv4", ipv4},
      {"ipv6", ipv6_pattern()},
      {"uri", fmt::format("[a-z][a-z0-9]{{1,11}}://({0}|{1})(:{2})?([/?]{3})?(#{3})?", host, ipv4,
                          port, in_uri)},
      {"uuid", uuid_pattern("[0-9a-fA-F]", "[0-9a-fA-F]")},
      {"uuid4", uuid_pattern("4", "[89abAB]")},
  };
}

}  // namespace

std::optional<std::string> pattern_of_format(std::string_view format) {
  static const std::map<std::string_view, std::string> patterns = format_patterns();
  const auto found = patterns.find(format);
  if (found == patterns.end()) return std::nullopt;
  return "^(" + found->second + ")$";
}

}  // namespace troupe::core::masking
