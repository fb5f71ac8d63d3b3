#include "engine/formats/llamafile.h"

#include <algorithm>
#include <optional>

#include "engine/io/parsing.h"

namespace bramble {
namespace {

constexpr std::string_view entry_magic = "PK\1\2";
constexpr std::string_view local_magic = "PK\3\4";
constexpr std::string_view end_magic = "PK\5\6";
constexpr std::string_view end64_magic = "PK\6\6";
constexpr std::string_view locator_magic = "PK\6\7";

struct ZipEntry {
  std::string_view name;
  uint16_t method = 0;
  uint64_t size = 0;
  uint64_t header_offset = 0;
};

ByteReader open_record(std::string_view bytes, std::string_view magic) {
  ByteReader reader(bytes);
  if (reader.take(magic.size()) != magic) refuse("its ZIP directory is damaged; download or copy it again");
  return reader;
}

std::string read_directory(uint64_t file_size, const ReadBytes& read) {
  constexpr size_t locator_bytes = 20;
  constexpr size_t longest_tail = locator_bytes + 22 + 65535;  // the end record may carry a comment
  const std::string tail = read(file_size - std::min<uint64_t>(file_size, longest_tail), longest_tail);
  const size_t end = tail.rfind(end_magic);
  if (end == std::string::npos) {
    refuse("expected a llamafile, found no ZIP directory at its end; it may be cut short");
  }
  ByteReader record = open_record(std::string_view(tail).substr(end), end_magic);
  record.take(8);  // disk numbers and counts
  uint64_t size = record.read<uint32_t>();
  uint64_t offset = record.read<uint32_t>();

  if (end >= locator_bytes && tail.compare(end - locator_bytes, locator_magic.size(), locator_magic) == 0) {
    const std::string end64 = read(ByteReader(std::string_view(tail).substr(end - 12)).read<uint64_t>(), 56);
    ByteReader record64 = open_record(end64, end64_magic);
    record64.take(36);  // size, versions, disk numbers and counts
    size = record64.read<uint64_t>();
    offset = record64.read<uint64_t>();
  }
  return read(offset, std::min<uint64_t>(size, 16 << 20));
}

ZipEntry read_entry(ByteReader& directory) {
  ByteReader fixed = open_record(directory.take(46), entry_magic);
  ZipEntry entry;
  fixed.take(6);  // versions and flags
  entry.method = fixed.read<uint16_t>();
  fixed.take(8);  // time and CRC
  uint64_t packed_size = fixed.read<uint32_t>();
  entry.size = fixed.read<uint32_t>();
  entry.name = directory.take(fixed.read<uint16_t>());
  ByteReader extras(directory.take(fixed.read<uint16_t>()));
  directory.take(fixed.read<uint16_t>());  // comment
  fixed.take(8);                           // disk number and attributes
  entry.header_offset = fixed.read<uint32_t>();

  // ZIP64: the fields that did not fit follow in extra field 1.
  while (extras.rest().size() >= 4) {
    const auto id = extras.read<uint16_t>();
    ByteReader extra(extras.take(extras.read<uint16_t>()));
    for (uint64_t* field : {&entry.size, &packed_size, &entry.header_offset}) {
      if (id == 1 && *field == UINT32_MAX) *field = extra.read<uint64_t>();
    }
  }
  return entry;
}

}  // namespace

bool may_be_llamafile(std::string_view head) {
  return head.starts_with("MZ") || head.starts_with("jartsr") || head.starts_with("\177ELF") ||
         head.starts_with(local_magic);
}

uint64_t find_gguf_in_llamafile(uint64_t file_size, const ReadBytes& read) {
  const std::string directory = read_directory(file_size, read);
  std::optional<ZipEntry> model;
  for (ByteReader reader(directory); !reader.rest().empty();) {
    const ZipEntry entry = read_entry(reader);
    if (!entry.name.ends_with(".gguf") || entry.name.find("mmproj") != std::string_view::npos) continue;
    if (!model || entry.size > model->size) model = entry;
  }
  if (!model) {
    refuse("expected a llamafile, found a ZIP archive without a GGUF (PyTorch's files are not supported)");
  }
  if (model->method != 0) {
    refuse("the GGUF {} in it is compressed; take it out with unzip", quote(model->name));
  }

  constexpr size_t local_bytes = 30;
  const std::string header = read(model->header_offset, local_bytes);
  ByteReader local = open_record(header, local_magic);
  local.take(22);  // what the directory has said already
  const uint64_t name_bytes = local.read<uint16_t>();
  const uint64_t start = model->header_offset + local_bytes + name_bytes + local.read<uint16_t>();
  require_bytes(start, model->size, file_size);
  return start;
}

}  // namespace bramble
