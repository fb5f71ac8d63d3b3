#include "engine/cluster/membership/blame.h"

#include <algorithm>

namespace bramble {
namespace {

void add_pair(Blame& blame, size_t caller, size_t callee) {
  const std::pair pair(caller > 0 ? caller : callee, callee > 0 ? callee : caller);
  if (pair.first > 0 && std::ranges::count(blame.ranks, pair) == 0) blame.ranks.push_back(pair);
}

// Each rank that gives up breaks its other links. So the reports lead from the root to the first link that
// broke, whose ends name each other, or to a rank that names nobody.
Blame follow_losses(std::span<const Testimony> testimonies) {
  const auto first = std::ranges::find(testimonies, Testimony::Kind::lost_peer, &Testimony::kind);
  size_t caller = first - testimonies.begin();
  Blame blame{Testimony::Kind::lost_peer, first->message};
  if (first->others.empty() || first->others[0] >= testimonies.size()) return blame;
  size_t callee = first->others[0];
  for (size_t hops = 0; hops < testimonies.size(); ++hops) {
    const std::vector<size_t>& next = testimonies[callee].others;
    if (next.empty() || next[0] == caller || next[0] >= testimonies.size()) break;
    caller = std::exchange(callee, next[0]);
  }
  blame.message = testimonies[caller].message;
  add_pair(blame, caller, callee);
  return blame;
}

}  // namespace

Blame assign_blame(std::span<const Testimony> testimonies) {
  using enum Testimony::Kind;
  const Testimony& best = *std::ranges::max_element(testimonies, {}, &Testimony::kind);
  if (best.kind == lost_peer) return follow_losses(testimonies);
  Blame blame{best.kind, best.message};
  for (size_t rank = 0; rank < testimonies.size() && best.kind != bystander; ++rank) {
    const Testimony& own = testimonies[rank];
    if (own.kind != best.kind) continue;
    if (own.kind == cannot_reach) {
      for (const size_t other : own.others) {
        if (other < testimonies.size()) add_pair(blame, rank, other);
      }
    } else {
      add_pair(blame, rank, rank);
      if (&own != &best) blame.message += "; " + own.message;
    }
  }
  return blame;
}

}  // namespace bramble
