# messages.cpp by itself, so that a fuzzer's build need not compile all of shim/.
fuzz_targets = declare_dependency(
  sources: files('../../shim/runtime/messages.cpp', 'targets.cpp'),
  dependencies: [cgroups_dep, netns_dep],
)
fuzz_seeds = meson.current_source_dir() / 'seeds'

# Only clang can link it: see scripts/fuzz.
executable('fuzzer', 'fuzzer.cpp', dependencies: fuzz_targets, link_args: '-fsanitize=fuzzer', build_by_default: false)
