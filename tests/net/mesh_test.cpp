#include "net/mesh.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <future>

#include "tests/net/link_pair.h"

using namespace bramble::net;

namespace {

std::vector<Mesh> connected(size_t ranks, const std::stop_token& stop = {}, const ClusterKey& key = {},
                            Emulation emulated = {}) {
  std::vector<std::vector<Link>> links(ranks);
  for (auto& own : links) own.resize(ranks);
  for (size_t a = 0; a < ranks; ++a) {
    for (size_t b = a + 1; b < ranks; ++b) {
      std::tie(links[a][b], links[b][a]) =
          link_pair("rank " + std::to_string(a), "rank " + std::to_string(b), key);
    }
  }
  std::vector<Mesh> meshes;
  meshes.reserve(ranks);
  for (size_t rank = 0; rank < ranks; ++rank) {
    meshes.emplace_back(rank, std::move(links[rank]), stop, emulated);
  }
  return meshes;
}

// Each rank starts with every part filled with its own letter. Returns, per rank, the letters it ends with.
std::vector<std::string> letters_after(const std::function<void(Mesh&, Mesh::Parts)>& collective,
                                       const std::vector<size_t>& sizes, const ClusterKey& key = {},
                                       Emulation emulated = {}) {
  std::vector<Mesh> meshes = connected(sizes.size(), {}, key, emulated);
  const auto run = [&](Mesh& mesh) {
    std::vector<std::string> buffers;
    std::vector<std::span<std::byte>> parts;
    buffers.reserve(sizes.size());
    parts.reserve(sizes.size());
    for (const size_t size : sizes) {
      parts.push_back(std::as_writable_bytes(
          std::span(buffers.emplace_back(size, static_cast<char>('a' + mesh.rank())))));
    }
    collective(mesh, parts);
    std::string letters;
    for (const std::string& buffer : buffers) {
      letters += buffer.empty()                                             ? '-'
                 : buffer.find_first_not_of(buffer[0]) == std::string::npos ? buffer[0]
                                                                            : '?';
    }
    return letters;
  };
  std::vector<std::future<std::string>> running(meshes.size());
  std::ranges::transform(meshes, running.begin(),
                         [&](Mesh& mesh) { return std::async(std::launch::async, run, std::ref(mesh)); });
  std::vector<std::string> results(meshes.size());
  std::ranges::transform(running, results.begin(), [](auto& result) { return result.get(); });
  return results;
}

void all_gather(Mesh& mesh, Mesh::Parts parts) {
  // The second half is computed after the first is offered.
  const std::span<std::byte> own = parts[mesh.rank()];
  const std::span<std::byte> late = own.subspan(own.size() / 2);
  std::ranges::fill(late, std::byte{'!'});
  mesh.begin_all_gather(parts, std::array<size_t, 3>{0, 1, 2});
  mesh.offer(own.size() / 2);
  std::ranges::fill(late, static_cast<std::byte>('a' + mesh.rank()));
  mesh.finish();
}

using Letters = std::vector<std::string>;

}  // namespace

TEST_CASE("collectives move unequal and empty parts to the right ranks") {
  CHECK(letters_after(all_gather, {5}) == Letters{"a"});
  CHECK(letters_after(all_gather, {5, 0, 70'000}) == Letters{"a-c", "a-c", "a-c"});
  CHECK(letters_after(&Mesh::gather, {1, 2, 3}) == Letters{"abc", "bbb", "ccc"});
}

TEST_CASE("parts larger than the sockets' buffers do not deadlock") {
  CHECK(letters_after(all_gather, {20'000'000, 20'000'000}) == Letters{"ab", "ab"});
  CHECK(letters_after(all_gather, {20'000'000, 20'000'000}, ClusterKey(ClusterKey::generate())) ==
        Letters{"ab", "ab"});
}

TEST_CASE("an emulated link holds bytes back for its delay and their time on the wire") {
  const auto start = Clock::now();
  CHECK(letters_after(all_gather, {5, 0, 100'000}, {}, {{1e6, 0.1}}) == Letters{"a-c", "a-c", "a-c"});
  CHECK(Clock::now() - start >= Milliseconds(100 + 2 * 100));  // one wire carries the part to both peers
}

TEST_CASE("a wait ends when the peer goes or the alarm is raised") {
  std::stop_source alarm;
  std::vector<Mesh> meshes = connected(3, alarm.get_token());
  std::byte byte[1];
  meshes.pop_back();
  CHECK_THROWS_WITH_AS(meshes[0].receive(2, byte), "lost rank 2: it closed the connection", LinkError);
  auto waiting = std::async(std::launch::async, [&] { meshes[1].broadcast(byte); });
  alarm.request_stop();
  CHECK_THROWS_AS(waiting.get(), LinkError);
}

TEST_CASE("a sender does not wait for what it has posted, which arrives in order") {
  std::vector<Mesh> meshes = connected(2);
  std::vector<std::byte> large(20'000'000), small(3), reply(1);
  std::ranges::fill(meshes[1].post(0, large.size()), std::byte{1});
  std::ranges::fill(meshes[1].post(0, small.size()), std::byte{2});
  meshes[1].flush();
  auto waiting = std::async(std::launch::async, [&] { meshes[1].broadcast(reply); });
  meshes[0].collect(1, large);
  meshes[0].collect(1, small);
  CHECK(std::ranges::count(large, std::byte{1}) == std::ssize(large));
  CHECK(small == std::vector(3, std::byte{2}));
  meshes[0].broadcast(small = {std::byte{9}});
  waiting.get();
  CHECK(reply[0] == std::byte{9});
}

TEST_CASE("a rank with its own clock is told of an emulated delay, and does not sit it out") {
  std::vector<Mesh> meshes = connected(2, {}, {}, {{1e3, 3600}, true});
  std::vector<std::byte> bytes(2000);
  const auto start = meshes[0].clock().now();
  meshes[0].broadcast(bytes);
  meshes[1].broadcast(bytes);
  CHECK(std::chrono::duration<double>(meshes[1].clock().now() - start).count() ==
        doctest::Approx(3602).epsilon(1e-4));
}
