#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace troupe::core::answer {

// Passes text on up to the first stop string, and holds back what may be the start of one. Stop
// strings can be long, so this is Knuth, Morris and Pratt's search.
class StopFinder {
 public:
  // Empty strings stop nothing.
  explicit StopFinder(const std::vector<std::string>& stop_strings);

  // The text that is now known to come before any stop string.
  std::string push(std::string_view text);
  // What was held back. The search starts afresh.
  std::string release();

  const std::string* found() const;
  bool looks_for(std::string_view text) const;

 private:
  struct Search {
    explicit Search(const std::string& stop_string);
    void advance(char byte);
    bool is_done() const { return matched == sought.size(); }

    std::string sought;
    std::vector<size_t> fallbacks;  // for each length matched, the next shorter one that also is
    size_t matched = 0;
  };

  // The search that ended, or else the one that has come furthest.
  const Search& leader() const;
  std::string_view held() const;

  std::vector<Search> searches_;
};

}  // namespace troupe::core::answer
