#include "net/mesh.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <future>

#include "tests/net/link_pair.h"

using namespace bramble::net;

namespace {

std::vector<Mesh> connected(size_t ranks, const std::stop_token& stop = {}) {
  std::vector<std::vector<Link>> links(ranks);
  for (auto& own : links) own.resize(ranks);
  for (size_t a = 0; a < ranks; ++a) {
    for (size_t b = a + 1; b < ranks; ++b) {
      std::tie(links[a][b], links[b][a]) =
          link_pair("rank " + std::to_string(a), "rank " + std::to_string(b));
    }
  }
  std::vector<Mesh> meshes;
  meshes.reserve(ranks);
  for (size_t rank = 0; rank < ranks; ++rank) meshes.emplace_back(rank, std::move(links[rank]), stop);
  return meshes;
}

// Each rank starts with every part filled with its own letter. Returns, per rank, the letters it ends with.
std::vector<std::string> letters_after(void (Mesh::*collective)(Mesh::Parts),
                                       const std::vector<size_t>& sizes) {
  std::vector<Mesh> meshes = connected(sizes.size());
  const auto run = [&](Mesh& mesh) {
    std::vector<std::string> buffers;
    std::vector<std::span<std::byte>> parts;
    buffers.reserve(sizes.size());
    parts.reserve(sizes.size());
    for (const size_t size : sizes) {
      parts.push_back(std::as_writable_bytes(
          std::span(buffers.emplace_back(size, static_cast<char>('a' + mesh.rank())))));
    }
    (mesh.*collective)(parts);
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

using Letters = std::vector<std::string>;

}  // namespace

TEST_CASE("collectives move unequal and empty parts to the right ranks") {
  CHECK(letters_after(&Mesh::all_gather, {5}) == Letters{"a"});
  CHECK(letters_after(&Mesh::all_gather, {5, 0, 70'000}) == Letters{"a-c", "a-c", "a-c"});
  CHECK(letters_after(&Mesh::gather, {1, 2, 3}) == Letters{"abc", "bbb", "ccc"});
  CHECK(letters_after(&Mesh::scatter, {1, 2, 3}) == Letters{"aaa", "bab", "cca"});
}

TEST_CASE("parts larger than the sockets' buffers do not deadlock") {
  CHECK(letters_after(&Mesh::all_gather, {20'000'000, 20'000'000}) == Letters{"ab", "ab"});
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
