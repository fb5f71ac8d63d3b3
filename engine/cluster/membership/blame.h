// Finds the cause of a session's end. When one worker goes, the others fail too, so there are many reports.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace bramble {

// What the root knows of one rank once a session has failed.
struct Testimony {
  // From the least telling to the most.
  enum class Kind {
    bystander,
    lost_peer,     // a link to another rank broke, perhaps only because that one had given up
    cannot_reach,  // other ranks do not answer it
    gave_up,       // for a reason of its own
    vanished,      // it died, froze or was cut off
  };

  Kind kind = Kind::bystander;
  std::string message;
  std::vector<size_t> others;  // the ranks that it lost or cannot reach
};

struct Blame {
  Testimony::Kind kind = Testimony::Kind::bystander;
  std::string message;
  // Workers that cannot work together, as caller and callee. One that fails by itself, or with the root, is
  // given as both. Empty if the cause is unknown.
  std::vector<std::pair<size_t, size_t>> ranks;
};

// `testimonies` is in rank order, from the root's.
Blame assign_blame(std::span<const Testimony> testimonies);

}  // namespace bramble
