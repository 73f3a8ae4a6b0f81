#include "tenants/backup/unpack.h"

#include <unistd.h>

#include "sys/text.h"
#include "tenants/backup/tree_builder.h"
#include "tenants/backup/zeros.h"

namespace ranchshim::tenants {
namespace {

BadArchive altered(std::string_view how) {
  return BadArchive(fmt::format("it has been altered: {}", how));
}

void compare_lists(std::string_view stored, std::string_view computed) {
  if (stored == computed) {
    return;
  }
  const auto stored_lines = sys::split(stored, "\n");
  const auto lines = sys::split(computed, "\n");
  const auto line = std::mismatch(lines.begin(), lines.end(), stored_lines.begin(), stored_lines.end()).first;
  throw altered(line == lines.end()
                    ? "a file of its manifest is missing"
                    : fmt::format("{} does not match the manifest", line->substr(line->find("  ") + 2)));
}

}  // namespace

Unpacker::Unpacker(int fd, std::string name)
    : tar_(fd, std::move(name)), label_text_(read_label()), label_(parse_label(label_text_)) {}

void Unpacker::unpack(const sys::Dir& into, const Listener& listener) {
  Entry entry = next_entry();
  if (entry.path != data_entry || !S_ISDIR(entry.mode)) {
    throw altered("the data directory does not follow the label");
  }
  Manifest manifest(label_text_);
  manifest.add(entry, {});
  TreeBuilder tree(into, entry);
  while ((entry = next_entry()).path != seal_entry) {
    if (entry.path == manifest.list_entry()) {
      compare_lists(read_text(entry), manifest.list());
      manifest.next_list();
      continue;
    }
    if (manifest.list().size() > max_manifest_entry) {
      throw altered(fmt::format("{} is missing", manifest.list_entry()));
    }
    std::string digest;
    tree.add(entry, [&](int fd) { digest = copy_content(entry, fd, listener); });
    manifest.add(entry, digest);
  }
  compare_lists({}, manifest.list());
  if (read_text(entry) != manifest.seal()) {
    throw altered("its names, owners, modes or contents do not match its seal");
  }
  if (const auto extra = tar_.next()) {
    throw altered(fmt::format("{} comes after its seal", extra->path));
  }
  tree.finish();
}

Entry Unpacker::next_entry() {
  auto entry = tar_.next();
  if (!entry) {
    throw BadArchive("it is truncated: it ends before its seal");
  }
  return std::move(*entry);
}

std::string Unpacker::read_text(const Entry& entry) {
  if (entry.size > max_manifest_entry) {
    throw altered(fmt::format("{} is too long", entry.path));
  }
  std::string text;
  while (const auto block = tar_.read()) {
    text += block->bytes;
    if (text.size() > entry.size) {
      throw altered(fmt::format("{} is too long", entry.path));
    }
  }
  return text;
}

std::string Unpacker::read_label() {
  const auto entry = tar_.next();
  if (!entry || entry->path != label_entry) {
    throw BadArchive(fmt::format("it is not a ranchshim backup: it does not begin with {}", label_entry));
  }
  return read_text(*entry);
}

// Returns the content's digest.
std::string Unpacker::copy_content(const Entry& entry, int fd, const Listener& listener) {
  sys::check(::ftruncate(fd, static_cast<off_t>(entry.size)), "write {}", entry.path);
  sys::Digest digest;
  std::uint64_t position = 0;
  const auto pass_hole = [&](std::uint64_t end) {
    if (end < position || end > entry.size) {
      throw altered(fmt::format("the parts of {} are out of order", entry.path));
    }
    for_zeros(end - position, [&](std::string_view zeros) { digest.add(zeros); });
    position = end;
  };
  while (const auto block = tar_.read()) {
    if (block->offset != position) {
      pass_hole(block->offset);
      sys::check(::lseek(fd, static_cast<off_t>(position), SEEK_SET), "write {}", entry.path);
    }
    sys::write_all(fd, block->bytes, entry.path);
    digest.add(block->bytes);
    position += block->bytes.size();
    listener(tar_.bytes_read());
  }
  pass_hole(entry.size);
  return digest.finish();
}

}  // namespace ranchshim::tenants
