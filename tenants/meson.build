json_dep = dependency('nlohmann_json')

tenants_lib = static_library(
  'tenants',
  'config/document.cpp',
  'config/files.cpp',
  'config/keys.cpp',
  'config/load.cpp',
  'config/origins.cpp',
  'config/value.cpp',
  'plan/command.cpp',
  'plan/conflicts.cpp',
  'plan/fleet.cpp',
  'plan/generated.cpp',
  'plan/mounts.cpp',
  'plan/plan.cpp',
  'plan/surroundings.cpp',
  'storage/data_dir.cpp',
  'storage/identity.cpp',
  'storage/vetting.cpp',
  implicit_include_directories: false,
  dependencies: [cgroups_dep, netns_dep, json_dep, dependency('tomlplusplus')],
)
tenants_dep = declare_dependency(link_with: tenants_lib, dependencies: [cgroups_dep, netns_dep])
