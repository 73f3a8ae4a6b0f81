# libarchive brings ICU with it, so only ranchshim-backup links this.
backup_deps = [tenants_dep, dependency('libarchive'), dependency('libzstd')]

backup_lib = static_library(
  'backup',
  'compression.cpp',
  'datastore_copy.cpp',
  'manifest.cpp',
  'pack.cpp',
  'selection.cpp',
  'tar.cpp',
  'tree_builder.cpp',
  'unpack.cpp',
  'walk.cpp',
  implicit_include_directories: false,
  dependencies: [backup_deps, json_dep],
)
backup_dep = declare_dependency(link_with: backup_lib, dependencies: backup_deps)
