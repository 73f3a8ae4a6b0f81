#include "sys/mountinfo.h"

#include "sys/error.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::sys {
namespace {

// The kernel writes blanks and backslashes in a path as \ooo.
Path unescape(std::string_view field) {
  std::string path;
  while (!field.empty()) {
    const auto byte = field[0] == '\\' && field.size() >= 4
                          ? parse_number<unsigned char>(field.substr(1, 3), 8)
                          : std::nullopt;
    path += byte ? static_cast<char>(*byte) : field[0];
    field.remove_prefix(byte ? 4 : 1);
  }
  return path;
}

MountEntry parse_line(std::string_view line) {
  constexpr std::ptrdiff_t fixed_fields = 6;
  const auto fields = split(line, " ");
  if (std::ssize(fields) > fixed_fields) {
    const auto dash = std::find(fields.begin() + fixed_fields, fields.end(), "-");
    const auto id = parse_number<int>(fields[0]);
    const auto parent_id = parse_number<int>(fields[1]);
    // The source, which stands between the type and the options, may be empty.
    if (id && parent_id && fields.end() - dash >= 3) {
      return {.id = *id,
              .parent_id = *parent_id,
              .root = unescape(fields[3]),
              .point = unescape(fields[4]),
              .options = std::string(fields[5]),
              .type = std::string(dash[1]),
              .super_options = std::string(fields.back())};
    }
  }
  throw Error(fmt::format("cannot read the mount table: \"{}\" is not a line of mountinfo", line));
}

}  // namespace

MountTable parse_mountinfo(std::string_view text) {
  MountTable mounts;
  for (const std::string_view line : split(text, "\n")) {
    mounts.push_back(parse_line(line));
  }
  return mounts;
}

MountTable read_mountinfo() {
  return parse_mountinfo(read_file("/proc/self/mountinfo"));
}

const MountEntry* mount_holding(const MountTable& mounts, const Path& path) {
  std::vector<const MountEntry*> on_the_way;
  for (const MountEntry& mount : mounts) {
    if (is_within(path, mount.point)) {
      on_the_way.push_back(&mount);
    }
  }
  std::stable_sort(on_the_way.begin(), on_the_way.end(), [](const MountEntry* left, const MountEntry* right) {
    return left->point.native().size() < right->point.native().size();
  });
  // Walk down as the kernel does: a mount whose parent is covered by another cannot be reached.
  const MountEntry* current = on_the_way.empty() ? nullptr : on_the_way.front();
  for (std::size_t step = 0; step < on_the_way.size(); ++step) {
    const auto child = std::find_if(on_the_way.begin(), on_the_way.end(), [&](const MountEntry* mount) {
      return mount != current && mount->parent_id == current->id;
    });
    if (child == on_the_way.end()) {
      break;
    }
    current = *child;
  }
  return current;
}

std::vector<Path> outermost_mounts(const MountTable& mounts, const Path& top) {
  std::vector<Path> points;
  for (const MountEntry& mount : mounts) {
    if (is_within(mount.point, top)) {
      points.push_back(mount.point);
    }
  }
  std::sort(points.begin(), points.end());
  std::vector<Path> outermost;
  for (Path& point : points) {
    if (outermost.empty() || !is_within(point, outermost.back())) {
      outermost.push_back(std::move(point));
    }
  }
  return outermost;
}

}  // namespace ranchshim::sys
