#include "net/discovery.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <openssl/crypto.h>

#include <optional>
#include <set>
#include <system_error>
#include <utility>

namespace bramble::net {
namespace {

constexpr size_t questions = 3;  // a datagram may be lost
constexpr size_t max_answers = 1024;

// A question and its answer have one size, so a forged sender gains nothing from a worker.
struct Datagram {
  std::array<std::byte, 16> nonce{};
  uint32_t host = 0;  // in an answer, as in in_addr; 0 for the sender's own
  uint32_t port = 0;
  ClusterKey::Signature signature{};

  ClusterKey::Signature signed_as(std::string_view purpose, const ClusterKey& key) const {
    return key.sign(purpose, std::as_bytes(std::span(this, 1)).first(offsetof(Datagram, signature)));
  }

  bool is_signed_as(std::string_view purpose, const ClusterKey& key) const {
    return CRYPTO_memcmp(signed_as(purpose, key).data(), signature.data(), signature.size()) == 0;
  }
};

Link open_socket(int option) {
  Link link(socket(AF_INET, SOCK_DGRAM, 0), "the LAN");
  const int on = 1;
  if (setsockopt(link.descriptor(), SOL_SOCKET, option, &on, sizeof on) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot open a socket for discovery");
  }
  return link;
}

void send_to(const Link& link, const sockaddr_in& target, Datagram datagram, std::string_view purpose,
             const ClusterKey& key) {
  datagram.signature = datagram.signed_as(purpose, key);
  sendto(link.descriptor(), &datagram, sizeof datagram, MSG_DONTWAIT,
         reinterpret_cast<const sockaddr*>(&target), sizeof target);
}

std::optional<Datagram> receive_from(const Link& link, sockaddr_in& sender, Milliseconds timeout) {
  link.wait_until_readable(timeout);
  Datagram datagram;
  socklen_t size = sizeof sender;
  if (recvfrom(link.descriptor(), &datagram, sizeof datagram, MSG_DONTWAIT | MSG_TRUNC,
               reinterpret_cast<sockaddr*>(&sender), &size) != sizeof datagram) {
    return std::nullopt;
  }
  return datagram;
}

std::string host_of(const sockaddr_in& sender) {
  char host[INET_ADDRSTRLEN];
  return inet_ntop(AF_INET, &sender.sin_addr, host, sizeof host);
}

std::vector<sockaddr_in> broadcast_addresses() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, freeifaddrs);
  std::vector<sockaddr_in> targets;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    constexpr unsigned wanted = IFF_UP | IFF_BROADCAST;
    if ((entry->ifa_flags & wanted) != wanted || entry->ifa_addr == nullptr ||
        entry->ifa_addr->sa_family != AF_INET) {
      continue;
    }
    // From the mask, since `ip address add` leaves the broadcast address unset.
    sockaddr_in target = *reinterpret_cast<const sockaddr_in*>(entry->ifa_addr);
    target.sin_addr.s_addr |= ~reinterpret_cast<const sockaddr_in*>(entry->ifa_netmask)->sin_addr.s_addr;
    target.sin_port = htons(discovery_port);
    targets.push_back(target);
  }
  return targets;
}

}  // namespace

std::vector<Address> discover(const ClusterKey& key, Milliseconds time) {
  const Link link = open_socket(SO_BROADCAST);
  const std::vector<sockaddr_in> targets = broadcast_addresses();
  Datagram question;
  fill_with_random_bytes(question.nonce);
  std::set<Address> found;
  for (size_t i = 0; i < questions; ++i) {
    for (const sockaddr_in& target : targets) send_to(link, target, question, "question", key);
    const auto end = Clock::now() + time / questions;
    for (auto now = Clock::now(); now < end && found.size() < max_answers; now = Clock::now()) {
      sockaddr_in sender{};
      const auto answer = receive_from(link, sender, std::chrono::ceil<Milliseconds>(end - now));
      if (!answer || !answer->is_signed_as("answer", key) || answer->nonce != question.nonce) continue;
      if (answer->host != 0) sender.sin_addr.s_addr = answer->host;
      found.insert({host_of(sender), static_cast<uint16_t>(answer->port)});
    }
  }
  return {found.begin(), found.end()};
}

Beacon::Beacon(ClusterKey key, const Address& service)
    : key_(std::move(key)), service_(service), socket_(open_socket(SO_REUSEADDR)) {
  const sockaddr_in any{.sin_family = AF_INET, .sin_port = htons(discovery_port)};
  if (bind(socket_.descriptor(), reinterpret_cast<const sockaddr*>(&any), sizeof any) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot listen for discovery on UDP port 9999");
  }
}

std::optional<std::string> Beacon::answer(Milliseconds timeout) const {
  sockaddr_in sender{};
  const auto question = receive_from(socket_, sender, timeout);
  if (!question) return std::nullopt;
  if (!question->is_signed_as("question", key_)) return host_of(sender);
  Datagram answer{.nonce = question->nonce, .port = service_.port};
  inet_pton(AF_INET, service_.host.c_str(), &answer.host);
  send_to(socket_, sender, answer, "answer", key_);
  return std::nullopt;
}

}  // namespace bramble::net
