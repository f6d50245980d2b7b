#include "launcher/survey.hpp"

#include <algorithm>
#include <numeric>

namespace troupe::core {
namespace {

using Answers = std::vector<message::Surveyed>;

// The workers that are left once those with most broken links are dropped, one at a time.
std::vector<size_t> connected_workers(const Answers& answers,
                                      const std::vector<std::string>& addresses,
                                      std::vector<std::string>& absences) {
  std::vector<size_t> kept(answers.size());
  std::iota(kept.begin(), kept.end(), 0);
  const auto broken_links = [&](size_t worker) {
    std::vector<std::string> reasons;
    for (const size_t other : kept)
      for (const auto& [from, to] : {std::pair(worker, other), std::pair(other, worker)})
        if (const std::string& failure = answers[from].failures[to]; !failure.empty())
          reasons.push_back(fmt::format("worker {} cannot connect to worker {}: {}",
                                        addresses[from], addresses[to], failure));
    return reasons;
  };
  while (!kept.empty()) {
    const auto worst =
        std::ranges::max_element(kept, {}, [&](size_t w) { return broken_links(w).size(); });
    const std::vector<std::string> reasons = broken_links(*worst);
    if (reasons.empty()) break;
    absences.push_back(reasons[0]);
    kept.erase(worst);
  }
  return kept;
}

Answers ask_all(Membership& membership, const std::vector<Membership::Member>& members,
                const std::vector<std::string>& addresses, bool measure) {
  const std::vector<Incarnation> incarnations = Membership::incarnations_of(members);
  Answers answers(members.size());
  in_parallel(members.size(), [&](size_t i) {
    const message::Survey question{static_cast<WorkerId>(i), addresses, measure, incarnations};
    answers[i] = membership.ask<message::Surveyed>(members[i], {Questions::new_topic(), question});
    if (answers[i].links.size() != members.size())
      throw ClusterError("worker {} answered for other workers", addresses[i]);
  });
  return answers;
}

bool has_one_sided_failure(const Answers& answers) {
  for (size_t from = 0; from < answers.size(); ++from)
    for (size_t to = 0; to < answers.size(); ++to)
      if (!answers[from].failures[to].empty() && answers[to].failures[from].empty()) return true;
  return false;
}

}  // namespace

AvailableWorkers survey_workers(Membership& membership, bool measure, bool all_or_none) {
  membership.redial_departed();
  AvailableWorkers available;
  const std::vector<Membership::Member> members = membership.present(available.absences);
  std::vector<std::string> addresses(members.size());
  std::ranges::transform(members, addresses.begin(), &Membership::Member::address);

  Answers answers = ask_all(membership, members, addresses, measure);
  // A link serves both ways, so a worker that cannot dial another, such as one on the launcher's
  // loopback, now finds the link that the other has made.
  if (has_one_sided_failure(answers)) answers = ask_all(membership, members, addresses, measure);

  const size_t lost = available.absences.size();
  const std::vector<size_t> kept = connected_workers(answers, addresses, available.absences);
  if (all_or_none && kept.size() < members.size()) {
    // A loss explains it better.
    for (const Membership::Member& member : members)
      if (membership.member(member.address).peer != member.peer)
        throw ClusterError("lost worker {} for a moment", member.address);
    throw BrokenLink("{}", available.absences[lost]);
  }
  ClusterProfile& profile = available.profile;
  for (const size_t worker : kept) {
    profile.addresses.push_back(addresses[worker]);
    profile.workers.push_back(answers[worker].profile);
    profile.launcher_links.push_back(measure ? membership.measure_link(members[worker])
                                             : LinkProfile());
    std::vector<LinkProfile>& links = profile.links.emplace_back();
    for (const size_t other : kept)
      links.push_back(answers[std::min(worker, other)].links[std::max(worker, other)]);
  }
  return available;
}

}  // namespace troupe::core
