#include <fmt/core.h>

#include <functional>
#include <map>
#include <string_view>

#include "deploy/generate/generate.h"

int main(int argc, char** argv) try {
  namespace deploy = ranchshim::deploy;
  const std::map<std::string_view, std::function<std::string()>> generators{{"man", deploy::man_page},
                                                                            {"bash", deploy::bash_completion},
                                                                            {"zsh", deploy::zsh_completion},
                                                                            {"schema", deploy::json_schema}};
  const auto chosen = generators.find(argc == 2 ? argv[1] : "");
  if (chosen == generators.end()) {
    fmt::print(stderr, "usage: generate man|bash|zsh|schema\n");
    return 2;
  }
  fmt::print("{}", chosen->second());
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "generate: {}\n", error.what());
  return 1;
}
