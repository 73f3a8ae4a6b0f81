// A stand-in that extracts programs as a recent k3s does, and then sleeps. Its release is its file's size.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <string_view>

namespace {

namespace fs = std::filesystem;

void extract(const fs::path& data) {
  const std::string release = std::to_string(fs::file_size("/proc/self/exe"));
  const fs::path folder = data / (std::string(64 - release.size(), 'a') + release);
  // So an empty folder of that name is a trap.
  if (fs::exists(folder)) {
    return;
  }
  fs::create_directories(folder / "bin");
  fs::create_directories(data / "cni");
  std::ofstream(folder / "bin/cni") << release << " by " << ::getuid() << '\n';
  for (const auto& [link, target] :
       {std::pair(data / "current", folder), {data / "cni/bridge", folder / "bin/cni"}}) {
    fs::remove(link);
    fs::create_symlink(target, link);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view verb = argc > 1 ? argv[1] : "";
  if (verb == "--version") {
    std::cout << "k3s version v1.31.2+k3s1\n";
    return 0;
  }
  const char* const home = std::getenv("HOME");
  extract((::getuid() == 0 || home == nullptr ? fs::path("/var/lib/rancher") : fs::path(home) / ".rancher") /
          "k3s/data");
  if (verb == "server") {
    std::cout << "serving\n" << std::flush;
    ::pause();
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
