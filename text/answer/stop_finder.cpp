#include "text/answer/stop_finder.hpp"

#include <algorithm>
#include <utility>

namespace troupe::core::answer {

StopFinder::Search::Search(const std::string& stop_string) : sought(stop_string), fallbacks(2, 0) {
  for (const char byte : std::string_view(sought).substr(1)) {
    advance(byte);
    fallbacks.push_back(matched);
  }
  matched = 0;
}

void StopFinder::Search::advance(char byte) {
  while (matched > 0 && sought[matched] != byte) matched = fallbacks[matched];
  if (sought[matched] == byte) ++matched;
}

StopFinder::StopFinder(const std::vector<std::string>& stop_strings) {
  for (const std::string& stop_string : stop_strings)
    if (!stop_string.empty()) searches_.emplace_back(stop_string);
}

std::string StopFinder::push(std::string_view text) {
  std::string passed;
  for (const char byte : text) {
    if (found()) break;
    const std::string_view was_held = held();
    for (Search& search : searches_) search.advance(byte);
    passed += was_held.substr(0, was_held.size() + 1 - held().size());
    if (held().empty()) passed += byte;
  }
  return passed;
}

std::string StopFinder::release() {
  if (found()) return "";
  std::string text(held());
  for (Search& search : searches_) search.matched = 0;
  return text;
}

const std::string* StopFinder::found() const {
  return !searches_.empty() && leader().is_done() ? &leader().sought : nullptr;
}

bool StopFinder::looks_for(std::string_view text) const {
  return std::ranges::find(searches_, text, &Search::sought) != searches_.end();
}

const StopFinder::Search& StopFinder::leader() const {
  return *std::ranges::max_element(searches_, {}, [](const Search& search) {
    return std::pair(search.is_done(), search.matched);
  });
}

std::string_view StopFinder::held() const {
  if (searches_.empty()) return "";
  return std::string_view(leader().sought).substr(0, leader().matched);
}

}  // namespace troupe::core::answer
